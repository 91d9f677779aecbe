"""Seeded random programs on awkward shapes, with every op of the `ascend` dialect but those on tiles of the cube."""

from collections.abc import Sequence
from random import Random

from layout_graphs import STEPS, Graph, random_values
from model_graphs import FAMILIES, ModelGraphBuilder
from xdsl_ascend.dialects.elements import Element

__all__ = ["COMMON", "FAMILIES", "STEPS", "random_graph", "random_values"]

COMMON = ("i8", "ui8", "i16", "i32", "f16", "f32")


def random_graph(
    seed: int,
    elements: Sequence[str] = COMMON,
    *,
    placed: bool | None = None,
    steps: int = 8,
    max_count: int = 40_000,
    without: Sequence[str] = (),
    families: Sequence[str] = (),
    products: Sequence[str] = ("f16", "i8"),
) -> Graph:
    """A valid program with static sizes, and inputs for it that include NaN, infinities and signed zeros.

    `elements` are spelled as in the IR, so a chip's `types` will do. `placed` says whether the program has its
    own loads and stores; by default the seed decides. Each of up to `steps` adds an op with whatever feeds it,
    and none but the storage behind a view grows past about `max_count` elements. `without` names the kinds
    of step to leave out, which are the keys of `STEPS` and of each family's table.

    `families` are keys of `FAMILIES`, and add the ops of whole models. `products` are the types that matmul, conv
    and attention multiply. A sum that other steps read adds small whole numbers, so that any order gives the same
    bits. An op that may really be off, such as softmax, only gives a result: compare that within its tolerance.
    """
    rng = Random(seed)
    placed = rng.random() < 0.5 if placed is None else placed
    weights = STEPS | {name: weight for family in families for name, weight in FAMILIES[family].items()}
    kinds, factors = ([Element.from_spelling(name) for name in names] for names in (elements, products))
    return ModelGraphBuilder(rng, kinds, placed, max_count, factors).build(
        rng.randint(1, steps), {name: weight for name, weight in weights.items() if name not in without}
    )
