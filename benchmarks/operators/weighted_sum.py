"""A row's shape is each input's, and "count" says how many there are."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..workload import Drawn, Function, Row, Shapes, Source, Workload


def _composed(weights: Any, inputs: Any) -> Any:
    total = inputs[0] * weights[0]
    for index in range(1, len(inputs)):
        total = total + inputs[index] * weights[index]
    return total


def _call_composed(*operands: Any) -> Any:
    return _composed(operands[-1], operands[:-1])


class WeightedSum(Workload):
    name = "weighted_sum"
    composed_in = ("mindspore", "torch", "numpy", "onnx")
    table = (
        ("main", (16, 64, 64, 64), {"count": 3}),
        ("main", (16, 128, 768), {"count": 13}),
        ("neighbour", (1, 3, 1531, 1531), {"count": 2}),
        ("neighbour", (64, 251, 7, 7), {"count": 32}),
        ("cached", (16, 64, 28, 28), {"count": 2}),
        ("half", (16, 64, 64, 64), {"count": 3}, "float16"),
        ("half", (16, 64, 64, 64), {"count": 3}, "bfloat16"),
        ("large", (160, 64, 64, 64), {"count": 3}),
    )

    def random_row(self, rng: np.random.Generator, shapes: Shapes) -> Drawn:
        count = int(rng.choice([2, 3, 5, 12, 24, 64]))
        return shapes(2, count / 2), {"count": count}

    def inputs(self, row: Row, source: Source) -> list[Any]:
        count = row.options["count"]
        return [source.normal(row.shape) for _ in range(count)] + [source.normal((count,))]

    def elements_moved(self, row: Row, both: bool) -> int:
        count = row.options["count"]
        return math.prod(row.shape) * (count + 1 + both * (2 * count + 1))

    def ours(self, row: Row) -> Function:
        import ms_ops

        def call(*operands: Any) -> Any:
            return ms_ops.weighted_sum(operands[:-1], operands[-1])

        return call

    def mindspore(self, row: Row) -> Function:
        return _call_composed

    torch = numpy = mindspore

    def onnx_nodes(self, row: Row) -> list[Any]:
        from onnx.helper import make_node

        count = row.options["count"]
        weights, terms = [f"w{i}" for i in range(count)], [f"t{i}" for i in range(count)]
        return [
            make_node("Split", [f"x{count}"], weights, num_outputs=count),
            *(make_node("Mul", [f"x{i}", weights[i]], [terms[i]]) for i in range(count)),
            make_node("Sum", terms, ["y"]),
        ]

    def kernels(self, row: Row, launch: Function, inputs: list[Any], dout: Any) -> list[Any]:
        operands = (*inputs[:-1], inputs[-1].float())
        results = launch("WeightedSum", {}, *operands)
        if dout is None:
            return results
        return results + launch("WeightedSumGrad", {"grad_on_w": True}, *operands, dout)


WORKLOAD = WeightedSum()
