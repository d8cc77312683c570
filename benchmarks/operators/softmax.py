"""A row's shape is the data's. "form" names the function, and "axis" is counted from the front."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..workload import Drawn, Function, Row, Shapes, Source, Workload


def _in(library: Any, row: Row) -> Function:
    function, axis = getattr(library, row.options["form"]), row.options["axis"]

    def call(x: Any) -> Any:
        return function(x, axis)

    return call


class Softmax(Workload):
    name = "softmax"
    table = (
        ("main", (8, 12, 256, 256), {"form": "softmax", "axis": 3}),
        ("main", (256, 30_000), {"form": "log_softmax", "axis": 1}),
        ("neighbour", (4, 21, 256, 256), {"form": "softmax", "axis": 1}),
        ("neighbour", (200_000, 16), {"form": "softmax", "axis": 1}),
        ("half", (8, 12, 256, 256), {"form": "softmax", "axis": 3}, "bfloat16"),
    )

    def random_row(self, rng: np.random.Generator, shapes: Shapes) -> Drawn:
        return shapes(3), {"form": "softmax", "axis": int(rng.integers(3))}

    def inputs(self, row: Row, source: Source) -> list[Any]:
        return [source.normal(row.shape)]

    def elements_moved(self, row: Row, both: bool) -> int:
        return math.prod(row.shape) * (5 if both else 2)

    def ours(self, row: Row) -> Function:
        import ms_ops

        return _in(ms_ops, row)

    def mindspore(self, row: Row) -> Function:
        from mindspore import ops

        return _in(ops, row)

    def torch(self, row: Row) -> Function:
        import torch

        return _in(torch, row)

    def onnx_nodes(self, row: Row) -> list[Any]:
        from onnx.helper import make_node

        name = "Softmax" if row.options["form"] == "softmax" else "LogSoftmax"
        return [make_node(name, ["x0"], ["y"], axis=row.options["axis"])]

    def kernels(self, row: Row, launch: Function, inputs: list[Any], dout: Any) -> list[Any]:
        results = launch("Softmax", row.options, *inputs)
        return results + ([] if dout is None else launch("SoftmaxGrad", row.options, *inputs, dout))


WORKLOAD = Softmax()
