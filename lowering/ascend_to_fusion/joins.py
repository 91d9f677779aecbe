"""Spells boxes that lie anywhere in a tensor as joins along one axis at a time."""

from collections.abc import Sequence
from itertools import pairwise
from math import prod
from typing import NamedTuple

from xdsl.dialects.builtin import LocationAttr

from ...dialects.layout import replaced
from .affine import Access, Extents
from .nodes import Node, joined, strided


class Piece(NamedTuple):
    node: Node
    corner: Extents
    shape: Extents


def assembled(pieces: Sequence[Piece], gathers: bool, location: LocationAttr, axis: int = 0) -> Node:
    """The pieces must fill a box, and all have the same extents before `axis`. None may be empty."""
    if len(pieces) == 1:
        return pieces[0].node
    seams = sorted({piece.corner[axis] + end for piece in pieces for end in (0, piece.shape[axis])})
    numbers = {seam: number for number, seam in enumerate(seams)}
    slabs: list[list[Piece]] = [[] for _ in seams[1:]]
    for piece in pieces:
        first, last = (numbers[piece.corner[axis] + end] for end in (0, piece.shape[axis]))
        for number, (start, stop) in enumerate(pairwise(seams[first : last + 1]), first):
            slabs[number].append(piece if last == first + 1 else _sliced(piece, axis, start, stop))
    members = [assembled(slab, gathers, location, axis + 1) for slab in slabs]
    return joined(members, prod(pieces[0].shape[:axis]), gathers, location)


def _sliced(piece: Piece, axis: int, start: int, stop: int) -> Piece:
    shape = replaced(piece.shape, axis, stop - start)
    window = Access.dense(piece.shape).advanced(axis, start - piece.corner[axis])
    return Piece(strided(piece.node, shape, window), replaced(piece.corner, axis, start), shape)
