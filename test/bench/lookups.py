"""The modelled time of gathers and scatters, beside that of a plain copy of the elements that they move."""

from math import prod

from lookup_programs import Lookup
from sketch import sketch
from xdsl_ascend import api
from xdsl_ascend.dialects.elements import Element

CASES = {
    "embed 4,096 tokens of 4,096 f16": Lookup("gather", (32_000, 4096), "f16", (4096,)),
    "4 million f32 from a table of 256": Lookup("gather", (256,), "f32", (4_000_000,), index_element="i32"),
    "65,536 f32 from a table of a million": Lookup("gather", (1_000_000,), "f32", (65_536,)),
    "one token into a cache of 8 heads": Lookup("replace", (8, 4096, 128), "f16", (1,), dim=1),
    "512 tokens into that cache": Lookup("replace", (8, 4096, 128), "f16", (512,), dim=1),
    "add 4,096 rows of 768 f32": Lookup("add", (1000, 768), "f32", (4096,)),
}


def main():
    for soc in ("Ascend910B2", "Ascend950PR_9589"):
        print(f"{soc:40}{'modelled us':>13}{'x copy':>8}")
        for name, lookup in CASES.items():
            time = api.compile(lookup.donating_text, soc=soc).estimate().time_us
            size = prod(lookup.picked) * Element.from_spelling(lookup.element).size
            copy = api.compile(sketch(lambda x: x, ("f16", size // 2)), soc=soc).estimate().time_us
            print(f"{name:40}{time:13.1f}{time / copy:8.2f}")


if __name__ == "__main__":
    main()
