"""Hand-written kernels that follow the schedules of Huawei's performance samples, with the vendor's times.

The times are from the samples in asc-devkit, on an Ascend910B1 and an Ascend950PR_9589. The kernels leave their
addresses and flags to `tiling-allocate` and `tiling-insert-sync`.
"""

from typing import NamedTuple

from hand_kernels import completed, device
from xdsl_ascend.hardware.units import ceil_div, round_up

ADDED = 8192 * 8192


class Schedule(NamedTuple):
    name: str
    text: str
    vendor_us: float
    is_ordered: bool = True
    """False where nothing reads the tiles, so that the loads need not wait for one another."""


def modelled_us(soc, schedule):
    return device(completed(schedule.text, soc, schedule.is_ordered)).estimate().time_us


def loop(index, trips, body):
    return f"""
        %{index}_trips = arith.constant {trips} : index
        scf.for %{index} = %zero to %{index}_trips step %one {{ {body} }}"""


def launch(cores, body):
    numbers = "%zero = arith.constant 0 : index\n%one = arith.constant 1 : index"
    return f'tiling.launch "sample" cores {cores} as %core {{\n{numbers}\n{body}\n}}'


def add(cores, tile, copies=1, bypass=False, elements=ADDED):
    """Each core adds one stretch of two `f16` vectors, a tile at a time."""
    tensor, share = f"!ascend.tensor<[{elements}], f16>", round_up(ceil_div(elements, cores), 256)
    at, hint = f"%core * {2 * share} + %i * {2 * tile}", "{bypass_l2}" if bypass else ""
    step = f"""
        %done = arith.muli %i, %tile : index
        %left = arith.subi %mine, %done : index
        %count = arith.minsi %left, %tile : index
        %a = tiling.slot %as[%i]
        %b = tiling.slot %bs[%i]
        %c = tiling.slot %cs[%i]
        tiling.copy %x[{at}] to %a length %count * 2 {hint}
        tiling.copy %y[{at}] to %b length %count * 2 {hint}
        tiling.vector add f16 %a, %b to %c count %count
        tiling.copy %c to %z[{at}] length %count * 2"""
    kernel = f"""
        %as = tiling.alloc ub {2 * tile} copies {copies}
        %bs = tiling.alloc ub {2 * tile} copies {copies}
        %cs = tiling.alloc ub {2 * tile} copies {copies}
        %tile = arith.constant {tile} : index
        %share = arith.constant {share} : index
        %all = arith.constant {elements} : index
        %first = arith.muli %core, %share : index
        %rest = arith.subi %all, %first : index
        %mine = arith.minsi %rest, %share : index
        %tiles = arith.ceildivsi %mine, %tile : index
        scf.for %i = %zero to %tiles step %one {{ {step} }}"""
    return f"""
        func.func @add(%x: {tensor}, %y: {tensor}) -> {tensor} {{
        %z = tiling.output : {tensor}
        {launch(cores, kernel)}
        func.return %z : {tensor}
        }}"""


def loads(cores, shape, body):
    tensor = f"!ascend.tensor<{list(shape)}, f16>"
    kernel = launch(cores, f"%a = tiling.alloc ub 131072\n{body}")
    return f"func.func @load(%x: {tensor}) {{\n{kernel}\nfunc.return\n}}"


def tiles(first, rows, columns, tile):
    """Loads `rows` rows from the byte `first` on, in row-major order of tiles."""
    (height, width), row = tile, 2 * columns

    def load(at, length):
        start = f"{first} + %i * {height * row} + {at}"
        return f"tiling.copy_pad %x[{start}] to %a bursts {height} length {length} gaps [{row - length}, 0]"

    whole, rest = divmod(row, 2 * width)
    band = loop("j", whole, load(f"%j * {2 * width}", 2 * width))
    return loop("i", rows // height, f"{band}\n{load(row - rest, rest) if rest else ''}")


def matrix(cores, tile, columns=12288, parts=1, times=1):
    """The cores share out the rows of each of `parts` parts, and read a part `times` times before the next."""
    rows = 12288 // cores // parts
    first = f"%part * {cores * rows * columns * 2} + %core * {rows * columns * 2}"
    body = tiles(first, rows, columns, (min(tile[0], rows), tile[1]))
    return loads(cores, (12288, columns), loop("part", parts, loop("time", times, body)))


def everything(cores, staggered):
    """Each core reads all of a matrix that has 128 rows a core, from the top or from its own rows on."""
    order = f"""
        %cores = arith.constant {cores} : index
        %ahead = arith.addi %k, {"%core" if staggered else "%zero"} : index
        %band = arith.remsi %ahead, %cores : index
        {tiles("%band * 131072", 128, 512, (128, 64))}"""
    return loads(cores, (128 * cores, 512), loop("k", cores, order))


def _adds(cores, tile, times):
    kernels = {
        "1 core": add(1, 4096),
        "small tiles": add(cores, 4096),
        "large tiles": add(cores, tile),
        "double buffer": add(cores, tile, copies=2),
        "L2 bypass": add(cores, tile, copies=2, bypass=True),
    }
    return [Schedule(*kernel, time) for kernel, time in zip(kernels.items(), times, strict=True)]


def _loads(cores, times):
    kernels = {
        "1x64 tiles": matrix(cores, (1, 64)),
        "64x64 tiles": matrix(cores, (64, 64)),
        "64x1024 tiles": matrix(cores, (64, 1024)),
        "unaligned rows": matrix(cores, (64, 1024), columns=12287),
        "read 4 times": matrix(cores, (64, 1024), times=4),
        "each quarter read 4 times": matrix(cores, (64, 1024), parts=4, times=4),
        "all cores read all, in step": everything(cores, staggered=False),
        "all cores read all, staggered": everything(cores, staggered=True),
    }
    return [Schedule(*kernel, time, False) for kernel, time in zip(kernels.items(), times, strict=True)]


SCHEDULES = {
    ("Ascend910B1", "add"): _adds(48, 16384, (6909.6, 306.58, 268.5, 264.02, 187.68)),
    # The vendor's six tiles of 21,760 elements need 255 KiB of UB, and the platform file gives 248.
    ("Ascend950PR_9589", "add"): _adds(64, 21120, (8924.0, 310.49, 251.68, 247.67, 182.04)),
    ("Ascend910B1", "load"): _loads(48, (564.84, 233.54, 215.82, 275.3, 828.06, 365.74, 539.42, 328.88)),
    ("Ascend950PR_9589", "load"): _loads(
        64, (884.06, 208.64, 188.52, 192.07, 741.58, 354.95, 342.29, 335.64)
    ),
}
