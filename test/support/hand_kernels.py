"""Hand-written `tiling` kernels, loaded straight onto the device."""

from xdsl_ascend.api.source import load_module, new_context
from xdsl_ascend.dialects.elements import Element
from xdsl_ascend.dialects.signature import entry_function
from xdsl_ascend.dialects.target import target
from xdsl_ascend.interpreter.device import Device
from xdsl_ascend.transforms.tiling.allocate import AllocatePass
from xdsl_ascend.transforms.tiling.insert_sync import InsertSyncPass


def program(body, x="[256], f32", y=None, cores=1, host="", kind=""):
    """A function from `%x` to `%y` with one launch, in which `%c0` to `%c8` are those numbers."""
    x, y = f"!ascend.tensor<{x}>", f"!ascend.tensor<{y or x}>"
    numbers = "\n".join(f"%c{n} = arith.constant {n} : index" for n in range(9))
    return (
        f"func.func @kernel(%x: {x}) -> {y} {{\n%y = tiling.output : {y}\n{host}\n"
        f'tiling.launch "kernel" {kind} cores {cores} as %core {{\n{numbers}\n{body}\n}}\nfunc.return %y : {y}\n}}\n'
    )


def completed(text, soc="Ascend910B2", sync=True, ub_reserve=None):
    """The module with the addresses, and the flags, that it leaves out."""
    module, context = load_module(text), new_context()
    AllocatePass(soc, ub_reserve).apply(context, module)
    if sync:
        InsertSyncPass().apply(context, module)
    return module


def device(module, **options):
    return Device(entry_function(module, None), target(module), **options)


def run(body, x, y=None, soc="Ascend910B2", sync=True, **layout):
    """The result of a kernel on the array `x`, which a second, unchecked run must repeat. `y` is its type."""
    loaded = device(completed(program(body, type_of(x), y, **layout), soc, sync))
    (result,), _ = loaded.run([x])
    (again,), _ = loaded.run([x], check=False)
    assert again.tobytes() == result.tobytes()
    return result


def type_of(array):
    return f"{list(array.shape)}, {Element.of(array)}"
