"""A row's shape is the input's, whose sides the result has "stride" times. "outputs" is the number
of its channels, and "window" the filters' size along each axis."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..workload import Drawn, Function, Row, Shape, Shapes
from .conv2d import Conv2d


def _layer(outputs: int, window: int, stride: int = 2) -> dict[str, int]:
    return {"outputs": outputs, "window": window, "stride": stride}


def _padding(row: Row) -> int:
    return int(row.options["window"] - row.options["stride"]) // 2


def _from(library: Any, row: Row) -> Function:
    convolve, stride, padding = library.conv_transpose2d, row.options["stride"], _padding(row)

    def call(x: Any, weight: Any, bias: Any) -> Any:
        return convolve(x, weight, bias, stride, padding)

    return call


class ConvTranspose2d(Conv2d):
    name = "conv_transpose2d"
    table = (
        # U-Net's and DCGAN's
        ("main", (4, 256, 32, 32), _layer(128, 2)),
        ("main", (32, 256, 8, 8), _layer(128, 4)),
        ("neighbour", (32, 64, 32, 32), _layer(3, 4)),
        # DPT's
        ("neighbour", (1, 96, 37, 37), _layer(96, 4, 4)),
    )

    def random_row(self, rng: np.random.Generator, shapes: Shapes) -> Drawn:
        batch, channels, outputs, side = (
            round(2 ** rng.uniform(*span)) for span in ((0, 4), (4, 8), (4, 7), (3, 5))
        )
        return (batch, channels, side, side), _layer(outputs, int(rng.choice([2, 4])))

    def weight_shape(self, row: Row) -> Shape:
        return (row.shape[1], row.options["outputs"], row.options["window"], row.options["window"])

    def output_shape(self, row: Row) -> Shape:
        sizes = (side * row.options["stride"] for side in row.shape[2:])
        return (row.shape[0], row.options["outputs"], *sizes)

    def operations(self, row: Row, both: bool) -> int:
        return 2 * math.prod(row.shape) * math.prod(self.weight_shape(row)[1:]) * (3 if both else 1)

    def ours(self, row: Row) -> Function:
        import ms_ops

        return _from(ms_ops, row)

    def torch(self, row: Row) -> Function:
        from torch.nn import functional

        return _from(functional, row)

    def onnx_nodes(self, row: Row) -> list[Any]:
        from onnx.helper import make_node

        options = {"strides": [row.options["stride"]] * 2, "pads": [_padding(row)] * 4}
        return [make_node("ConvTranspose", ["x0", "x1", "x2"], ["y"], **options)]


WORKLOAD = ConvTranspose2d()
