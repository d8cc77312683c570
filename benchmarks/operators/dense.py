"""A row's shape is the input's, and "outputs" is the layer's width."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..workload import Drawn, Function, Row, Shape, Shapes, Source, Workload


class Dense(Workload):
    name = "dense"
    has_cuda_kernels = False
    torch_types = ("float32", "float64")
    table = (
        ("main", (1576, 192), {"outputs": 768}),
        ("main", (1024, 2048), {"outputs": 2048}),
        ("neighbour", (128, 768), {"outputs": 3072}),
        ("neighbour", (32, 4096), {"outputs": 4096}),
        ("neighbour", (8, 2048), {"outputs": 5632}),
        ("neighbour", (1, 4096), {"outputs": 4096}),
        ("neighbour", (100_000, 3), {"outputs": 64}),
        ("cached", (64, 784), {"outputs": 128}),
    )

    def random_row(self, rng: np.random.Generator, shapes: Shapes) -> Drawn:
        rows, inputs, outputs = (round(2 ** rng.uniform(least, 12)) for least in (0, 6, 6))
        return (rows, inputs), {"outputs": outputs}

    def inputs(self, row: Row, source: Source) -> list[Any]:
        outputs = row.options["outputs"]
        return [source.normal(x) for x in (row.shape, (outputs, row.shape[-1]), (outputs,))]

    def output_shape(self, row: Row) -> Shape:
        return (*row.shape[:-1], row.options["outputs"])

    def elements_moved(self, row: Row, both: bool) -> int:
        weight = row.shape[-1] * row.options["outputs"]
        inputs, output = math.prod(row.shape) + weight, math.prod(self.output_shape(row))
        return inputs + output + both * (2 * inputs + output)

    def operations(self, row: Row, both: bool) -> int:
        return 2 * math.prod(row.shape) * int(row.options["outputs"]) * (3 if both else 1)

    def ours(self, row: Row) -> Function:
        import ms_ops

        return _with_bias(ms_ops.dense)

    def mindspore(self, row: Row) -> Function:
        from mindspore import ops

        return _with_bias(ops.dense)

    def torch(self, row: Row) -> Function:
        from torch.nn import functional

        return _with_bias(functional.linear)

    def numpy(self, row: Row) -> Function:
        return lambda x, weight, bias: x @ weight.T + bias

    def onnx_nodes(self, row: Row) -> list[Any]:
        from onnx.helper import make_node

        return [make_node("Gemm", ["x0", "x1", "x2"], ["y"], transB=1)]


def _with_bias(dense: Function) -> Function:
    def call(x: Any, weight: Any, bias: Any) -> Any:
        return dense(x, weight, bias)

    return call


WORKLOAD = Dense()
