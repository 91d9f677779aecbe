"""Programs of one gather or one scatter, with inputs for them."""

from dataclasses import dataclass

import numpy as np
from graphs import random_values
from xdsl_ascend.dialects.elements import Element


def tensor(shape, element):
    return f"!ascend.tensor<{list(shape)}, {element}>"


@dataclass(frozen=True)
class Lookup:
    """`kind` is `gather`, or what a scatter does."""

    kind: str
    table: tuple[int, ...]
    element: str
    indices: tuple[int, ...]
    dim: int = 0
    index_element: str = "i64"
    is_signed: bool = False

    @property
    def picked(self):
        return (*self.table[: self.dim], *self.indices, *self.table[self.dim + 1 :])

    @property
    def text(self):
        t, p = tensor(self.table, self.element), tensor(self.picked, self.element)
        i = tensor(self.indices, self.index_element)
        where = f"%t[%i] dim {self.dim}" + " {negative_indices}" * self.is_signed
        if self.kind == "gather":
            signature, op, result = "", f"gather {where} : ({t}, {i})", p
        else:
            signature, op, result = f", %u: {p}", f"scatter {self.kind} %u into {where} : ({p}, {t}, {i})", t
        return f"""func.func @f(%t: {t}, %i: {i}{signature}) -> {result} {{
          %r = ascend.{op} -> {result}
          func.return %r : {result}
        }}"""

    @property
    def donating_text(self):
        return self.text.replace(", %i:", " {ascend.donated}, %i:")

    def inputs(self):
        rng, element, extent = (
            np.random.default_rng(0),
            Element.from_spelling(self.element),
            self.table[self.dim],
        )
        indices = rng.integers(-extent * self.is_signed, extent, self.indices)
        updates = [] if self.kind == "gather" else [random_values(rng, self.picked, element)]
        dtype = Element.from_spelling(self.index_element).dtype
        return [random_values(rng, self.table, element), indices.astype(dtype), *updates]
