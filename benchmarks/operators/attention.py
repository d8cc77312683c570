"""A row's shape is the query's, (N, heads, length, width). "keys" is their length if it is another,
and "causal" is `is_causal`.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..workload import Drawn, Function, Row, Shape, Shapes, Source, Workload


def _key_shape(row: Row) -> Shape:
    return (*row.shape[:2], row.options.get("keys", row.shape[2]), row.shape[3])


def _in(library: Any, row: Row) -> Function:
    attention, is_causal = library.scaled_dot_product_attention, row.options["causal"]

    def call(query: Any, key: Any, value: Any) -> Any:
        return attention(query, key, value, is_causal=is_causal)

    return call


class Attention(Workload):
    name = "attention"
    has_cuda_kernels = False
    table = (
        ("main", (8, 12, 197, 64), {"causal": False}),
        ("main", (2, 8, 1024, 64), {"causal": True}),
        ("neighbour", (64, 4, 49, 32), {"causal": False}),
        ("neighbour", (1, 32, 1, 128), {"causal": False, "keys": 2048}),
        ("neighbour", (1, 2, 8192, 64), {"causal": True}),
    )

    def random_row(self, rng: np.random.Generator, shapes: Shapes) -> Drawn:
        batch, heads, length = rng.integers([1, 1, 16], [5, 9, 700]).tolist()
        return (batch, heads, length, int(rng.choice([32, 40, 64, 128]))), {
            "causal": bool(rng.integers(2))
        }

    def inputs(self, row: Row, source: Source) -> list[Any]:
        return [source.normal(each) for each in (row.shape, _key_shape(row), _key_shape(row))]

    def elements_moved(self, row: Row, both: bool) -> int:
        return 2 * (math.prod(row.shape) + math.prod(_key_shape(row))) * (3 if both else 1)

    def operations(self, row: Row, both: bool) -> int:
        each_product = (
            math.prod(row.shape) * _key_shape(row)[2] * (1 if row.options["causal"] else 2)
        )
        return each_product * (7 if both else 2)

    def ours(self, row: Row) -> Function:
        import ms_ops

        return _in(ms_ops, row)

    def torch(self, row: Row) -> Function:
        from torch.nn import functional

        return _in(functional, row)


WORKLOAD = Attention()
