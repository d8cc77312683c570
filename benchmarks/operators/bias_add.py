"""A row's shape is the data's; its options are bias_add's."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..workload import Drawn, Function, Row, Shape, Shapes, Source, Workload


def _axis(row: Row) -> int:
    return len(row.shape) - 1 if row.options.get("data_format") == "NHWC" else 1


def _bias_shape(row: Row) -> Shape:
    return (-1,) + (1,) * (len(row.shape) - 1 - _axis(row))


class BiasAdd(Workload):
    name = "bias_add"
    table = (
        ("main", (32, 128, 56, 56), {}),
        ("main", (8192, 1024), {}),
        ("neighbour", (32, 128, 56, 56), {"activation": "relu"}),
        ("neighbour", (128, 2048, 7, 7), {}),
        ("neighbour", (1, 3, 2047, 2047), {}),
        ("neighbour", (16, 511, 511, 3), {"data_format": "NHWC"}),
        ("cached", (16, 64, 28, 28), {}),
        ("half", (32, 128, 56, 56), {}, "float16"),
        ("half", (32, 128, 56, 56), {}, "bfloat16"),
        ("large", (320, 128, 56, 56), {}),
    )

    def random_row(self, rng: np.random.Generator, shapes: Shapes) -> Drawn:
        activation = (None, None, "relu", "gelu", "silu")[rng.integers(5)]
        options = {"data_format": str(rng.choice(["NCHW", "NHWC"])), "activation": activation}
        return shapes(rng.integers(2, 5)), options

    def inputs(self, row: Row, source: Source) -> list[Any]:
        return [source.normal(row.shape), source.normal((row.shape[_axis(row)],))]

    def elements_moved(self, row: Row, both: bool) -> int:
        backward = 3 if row.options.get("activation") else 1
        return math.prod(row.shape) * (2 + both * backward)

    def ours(self, row: Row) -> Function:
        import ms_ops

        data_format = row.options.get("data_format", "NCHW")
        activation = row.options.get("activation")

        def call(x: Any, bias: Any) -> Any:
            return ms_ops.bias_add(x, bias, data_format, activation)

        return call

    def mindspore(self, row: Row) -> Function:
        from mindspore import ops

        activation, shape, is_first = (
            row.options.get("activation"),
            _bias_shape(row),
            _axis(row) == 1,
        )
        activate = getattr(ops, activation) if activation else None

        def call(x: Any, bias: Any) -> Any:
            z = ops.bias_add(x, bias) if is_first else x + bias.reshape(shape)
            return z if activate is None else activate(z)

        return call

    def torch(self, row: Row) -> Function:
        from torch.nn import functional

        activate = {
            None: lambda z: z,
            "relu": functional.relu,
            "gelu": lambda z: functional.gelu(z, approximate="tanh"),
            "gelu_erf": functional.gelu,
            "silu": functional.silu,
        }[row.options.get("activation")]
        shape = _bias_shape(row)
        return lambda x, bias: activate(x + bias.view(shape))

    def numpy(self, row: Row) -> Function | None:
        shape = _bias_shape(row)
        return None if row.options.get("activation") else lambda x, bias: x + bias.reshape(shape)

    def onnx_nodes(self, row: Row) -> list[Any] | None:
        from onnx.helper import make_node

        activation = row.options.get("activation")
        if activation not in (None, "relu"):
            return None
        return [
            make_node("Constant", [], ["shape"], value_ints=_bias_shape(row)),
            make_node("Reshape", ["x1", "shape"], ["bias"]),
            make_node("Add", ["x0", "bias"], ["z" if activation else "y"]),
            *([make_node("Relu", ["z"], ["y"])] if activation else []),
        ]

    def kernels(self, row: Row, launch: Function, inputs: list[Any], dout: Any) -> list[Any]:
        x, bias = inputs[0], inputs[1].float()
        results = launch("BiasAdd", row.options, x, bias)
        if dout is None:
            return results
        if row.options.get("activation"):
            return results + launch(
                "BiasActivationGrad", {**row.options, "order": 1}, x, bias, dout
            )
        return results + [dout] + launch("BiasAddGrad", row.options, dout)


WORKLOAD = BiasAdd()
