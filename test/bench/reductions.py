"""The modelled time of reductions, beside that of a plain copy of as many bytes."""

from sketch import sketch
from xdsl_ascend import api
from xdsl_ascend.api.source import load_module
from xdsl_ascend.dialects.signature import entry_function

ROWS = ("f16", 8192, 4096)
CASES = {
    "softmax, 8192 x 4096 f16": (lambda x: x.softmax(1), ROWS),
    "softmax, 8192 x 4096 f32": (lambda x: x.softmax(1), ("f32", 8192, 4096)),
    "RMSNorm, 8192 x 4096 f16": (lambda x, weight: x.rms_norm(weight), ROWS, ("f16", 4096)),
    "sum of columns, 8192 x 4096 f16": (lambda x: x.reduce("add", 0), ROWS),
    "sum of all, 8192 x 4096 f16": (lambda x: x.reduce("add", 0, 1), ROWS),
    "max of rows, 4,000,000 x 3 f32": (lambda x: x.reduce("max", 1), ("f32", 4_000_000, 3)),
    "softmax, 2 x 151,936 f32": (lambda x: x.softmax(1), ("f32", 2, 151_936)),
    "argmax, 8192 x 4096 f16": (lambda x: x.argmax(1), ROWS),
    "running sum, 8192 x 4096 f32": (lambda x: x.cumsum(1), ("f32", 8192, 4096)),
    "running sum, 2 x 151,936 f32": (lambda x: x.cumsum(1), ("f32", 2, 151_936)),
}


def main():
    for soc in ("Ascend910B2", "Ascend950PR_9589"):
        print(f"{soc:34}{'launches':>10}{'modelled us':>13}{'x copy':>8}")
        for name, case in CASES.items():
            text = sketch(*case)
            types = entry_function(load_module(text)).function_type
            size = sum(tensor.device_bytes for tensor in (*types.inputs, *types.outputs))
            report = api.compile(text, soc=soc).estimate()
            copy = api.compile(sketch(lambda x: x, ("f16", size // 4)), soc=soc).estimate()
            print(f"{name:34}{report.launches:10}{report.time_us:13.1f}{report.time_us / copy.time_us:8.2f}")


if __name__ == "__main__":
    main()
