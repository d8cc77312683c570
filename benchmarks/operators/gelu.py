"""A row's shape is the data's; its option is gelu's."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..workload import Drawn, Function, Row, Shapes, Source, Workload


class Gelu(Workload):
    name = "gelu"
    table = (
        ("main", (32, 197, 3072), {"approximate": "none"}),
        ("main", (32, 197, 3072), {"approximate": "tanh"}),
        ("cached", (8, 197, 768), {"approximate": "none"}),
        ("half", (32, 197, 3072), {"approximate": "none"}, "bfloat16"),
    )

    def random_row(self, rng: np.random.Generator, shapes: Shapes) -> Drawn:
        return shapes(2), {"approximate": str(rng.choice(["none", "tanh"]))}

    def inputs(self, row: Row, source: Source) -> list[Any]:
        return [source.normal(row.shape)]

    def elements_moved(self, row: Row, both: bool) -> int:
        return math.prod(row.shape) * (5 if both else 2)

    def ours(self, row: Row) -> Function:
        import ms_ops

        return _in_form(ms_ops.gelu, row.options["approximate"])

    def mindspore(self, row: Row) -> Function:
        from mindspore import ops

        return _in_form(ops.gelu, row.options["approximate"])

    def torch(self, row: Row) -> Function:
        from torch.nn import functional

        return _in_form(functional.gelu, row.options["approximate"])

    def onnx_nodes(self, row: Row) -> list[Any]:
        from onnx.helper import make_node

        return [make_node("Gelu", ["x0"], ["y"], approximate=row.options["approximate"])]

    def kernels(self, row: Row, launch: Function, inputs: list[Any], dout: Any) -> list[Any]:
        results = launch("Gelu", row.options, *inputs)
        if dout is None:
            return results
        return results + launch("GeluGrad", {**row.options, "order": 1}, *inputs, dout)


def _in_form(gelu: Function, approximate: str) -> Function:
    def call(x: Any) -> Any:
        return gelu(x, approximate=approximate)

    return call


WORKLOAD = Gelu()
