"""einsum, as batched matrix products from left to right."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from mindspore import Tensor, ops

from .blocks import matmul, total
from .common import constexpr, like, movable
from .indexing import gather
from .table import supplies

#: Each axis has a label: a letter, or for an axis under "..." its place counted from the end.
Labels = list[Any]
#: How to turn an operand into a factor: the shape without broadcast axes, the axes to sum, the
#: order of the rest, and their shape as a batch of matrices.
Recipe = tuple[tuple[int, ...], ...]


@supplies("mint.einsum", "ops.einsum")
def einsum(equation: str, *operands: Any) -> Tensor:
    tensors = operands[0] if isinstance(operands[0], (tuple, list)) else operands
    diagonals, steps, last = _plan(equation, tuple([each.shape for each in tensors]))
    factors = [_diagonal(movable(x), positions) for x, positions in zip(tensors, diagonals)]
    result = factors[0]
    for factor, (left, right, is_elementwise) in zip(factors[1:], steps):
        multiply = ops.mul if is_elementwise else matmul
        result = multiply(_arrange(result, left), _arrange(factor, right))
    return like(_arrange(result, last), tensors[0])


def _diagonal(x: Tensor, positions: Tensor | None) -> Tensor:
    return x if positions is None else gather(x.reshape(x.size), 0, positions)


def _arrange(x: Tensor, recipe: Recipe) -> Tensor:
    shape, summed, order, final_shape = recipe
    x = x.reshape(shape)
    if summed:
        x = total(x, summed, dtype=x.dtype)
    return (ops.permute(x, order) if len(order) > 1 else x).reshape(final_shape)


@constexpr
def _plan(equation: str, shapes: Sequence[tuple[int, ...]]) -> tuple[Any, ...]:
    terms, output = _parse(equation, [len(shape) for shape in shapes])
    sizes = _sizes(equation, terms, shapes)
    diagonals = tuple(map(_diagonal_positions, terms, shapes))
    # Axes of size 1 are left out, which also takes care of broadcasting.
    operands = [
        list(dict.fromkeys(label for label, size in zip(term, shape) if size != 1))
        for term, shape in zip(terms, shapes)
    ]

    def recipe(labels: Labels, *groups: Labels) -> Recipe:
        wanted = [label for group in groups for label in group]
        kept = [label for label in labels if label in wanted]
        return (
            tuple(sizes[label] for label in labels),
            tuple(axis for axis, label in enumerate(labels) if label not in wanted),
            tuple(map(kept.index, wanted)),
            tuple(math.prod(sizes[label] for label in group) for group in groups),
        )

    left, steps = operands[0], []
    for number, right in enumerate(operands[1:], 1):
        needed = set(output).union(*operands[number + 1 :])
        batch = [x for x in left if x in right and x in needed]
        inner = [x for x in left if x in right and x not in needed]
        rows = [x for x in left if x not in right and x in needed]
        columns = [x for x in right if x not in left and x in needed]
        factors = recipe(left, batch, rows, inner), recipe(right, batch, inner, columns)
        steps.append((*factors, not inner))
        left = batch + rows + columns
    last = recipe(left, *([label] if label in left else [] for label in output))
    return diagonals, tuple(steps), last


def _parse(equation: str, ranks: Sequence[int]) -> tuple[list[Labels], Labels]:
    inputs, arrow, result = equation.replace(" ", "").partition("->")
    texts = inputs.split(",")
    if len(texts) != len(ranks):
        raise ValueError(f"einsum: {equation!r} has {len(texts)} operands, got {len(ranks)}")

    def labels(text: str, hidden: int) -> Labels:
        before, dots, after = text.partition("...")
        if not all(letter.isalpha() for letter in before + after):
            raise ValueError(f"einsum: {equation!r} may hold only letters, ',', '...' and '->'")
        return [*before, *range(-hidden if dots else 0, 0), *after]

    hidden = [rank - len(text) + 3 if "..." in text else 0 for text, rank in zip(texts, ranks)]
    terms = list(map(labels, texts, hidden))
    if list(map(len, terms)) != list(ranks):
        raise ValueError(f"einsum: {equation!r} does not fit operands of {list(ranks)} axes")
    if not arrow:
        result = "..." + "".join(sorted(x for x in inputs if x.isalpha() and inputs.count(x) == 1))
    output = labels(result, max(hidden))
    if len(set(output)) != len(output) or not set(output) <= set().union(*terms):
        raise ValueError(f"einsum: the result of {equation!r} repeats a letter or has a new one")
    return terms, output


def _sizes(equation: str, terms: list[Labels], shapes: Sequence[tuple[int, ...]]) -> dict[Any, int]:
    sizes: dict[Any, int] = {}
    for term, shape in zip(terms, shapes):
        for label, size in zip(term, shape):
            known = sizes.get(label, 1)
            if size != shape[term.index(label)] or (1 not in (size, known) and size != known):
                raise ValueError(f"einsum: {equation!r} does not fit the shapes {list(shapes)}")
            sizes[label] = size if known == 1 else known
    return sizes


def _diagonal_positions(term: Labels, shape: tuple[int, ...]) -> Tensor | None:
    """For an operand that repeats a label, where its diagonal is among its elements."""
    distinct = list(dict.fromkeys(term))
    if len(distinct) == len(term):
        return None
    positions = np.arange(math.prod(shape)).reshape(shape)
    axes = list(map(distinct.index, term))
    return Tensor(np.einsum(positions, axes, range(len(distinct))).copy())
