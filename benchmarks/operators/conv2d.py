"""A row's shape is the input's. "outputs" is the number of filters, and "window" their size along
each axis, which is padded by half of it unless the stride is as large. A shape of three sizes is a
signal."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..workload import Drawn, Function, Row, Shape, Shapes, Source, Workload


def _layer(outputs: int, window: int, stride: int = 1, groups: int = 1) -> dict[str, int]:
    return {"outputs": outputs, "window": window, "stride": stride, "groups": groups}


def _options(row: Row) -> tuple[int, int, int, int]:
    """The stride, padding, dilation and groups."""
    window, stride = row.options["window"], row.options["stride"]
    return stride, window // 2 if stride < window else 0, 1, row.options["groups"]


def _from(library: Any, row: Row) -> Function:
    convolve, options = getattr(library, f"conv{len(row.shape) - 2}d"), _options(row)

    def call(x: Any, weight: Any, bias: Any) -> Any:
        return convolve(x, weight, bias, *options)

    return call


class Conv2d(Workload):
    name = "conv2d"
    has_cuda_kernels = False
    torch_types = ("float32", "float64")
    table: Sequence[tuple[Any, ...]] = (
        # ResNet's
        ("main", (8, 64, 56, 56), _layer(64, 3)),
        ("main", (8, 256, 14, 14), _layer(256, 3)),
        ("main", (8, 128, 56, 56), _layer(128, 3, 2)),
        ("main", (8, 64, 56, 56), _layer(256, 1)),
        ("main", (8, 3, 224, 224), _layer(64, 7, 2)),
        # ViT's, ConvNeXt's and MobileNet's
        ("main", (8, 3, 224, 224), _layer(768, 16, 16)),
        ("main", (8, 96, 56, 56), _layer(96, 7, groups=96)),
        ("main", (8, 144, 56, 56), _layer(144, 3, groups=144)),
        ("neighbour", (8, 96, 112, 112), _layer(96, 3, 2, 96)),
        ("neighbour", (8, 768, 7, 7), _layer(768, 7, groups=768)),
        ("neighbour", (8, 3, 224, 224), _layer(96, 4, 4)),
        ("neighbour", (8, 512, 7, 7), _layer(512, 3)),
        ("neighbour", (8, 2048, 7, 7), _layer(512, 1)),
        ("neighbour", (8, 256, 28, 28), _layer(256, 3, groups=32)),
        ("neighbour", (1, 128, 100, 150), _layer(128, 3)),
        # Whisper's and wav2vec 2.0's
        ("neighbour", (1, 384, 3000), _layer(384, 3, 2)),
        ("neighbour", (2, 1, 80_000), _layer(512, 10, 5)),
        ("cached", (1, 256, 14, 14), _layer(256, 3)),
    )

    def random_row(self, rng: np.random.Generator, shapes: Shapes) -> Drawn:
        batch, channels, outputs, side = (
            round(2 ** rng.uniform(*span)) for span in ((0, 4), (4, 8), (4, 8), (3, 6))
        )
        window, stride = int(rng.choice([1, 3, 3, 5])), int(rng.choice([1, 1, 2]))
        is_depthwise = window > 1 and rng.random() < 0.4
        outputs, groups = (channels, channels) if is_depthwise else (outputs, 1)
        return (batch, channels, side, side), _layer(outputs, window, stride, groups)

    def weight_shape(self, row: Row) -> Shape:
        window = (row.options["window"],) * (len(row.shape) - 2)
        return (row.options["outputs"], row.shape[1] // row.options["groups"], *window)

    def inputs(self, row: Row, source: Source) -> list[Any]:
        shapes = row.shape, self.weight_shape(row), (row.options["outputs"],)
        return [source.normal(shape) for shape in shapes]

    def output_shape(self, row: Row) -> Shape:
        stride, padding, *_ = _options(row)
        sizes = ((x + 2 * padding - row.options["window"]) // stride + 1 for x in row.shape[2:])
        return (row.shape[0], row.options["outputs"], *sizes)

    def elements_moved(self, row: Row, both: bool) -> int:
        inputs = math.prod(row.shape) + math.prod(self.weight_shape(row))
        output = math.prod(self.output_shape(row))
        return inputs + output + both * (2 * inputs + output)

    def operations(self, row: Row, both: bool) -> int:
        terms = math.prod(self.weight_shape(row)[1:])
        return 2 * math.prod(self.output_shape(row)) * terms * (3 if both else 1)

    def ours(self, row: Row) -> Function:
        import ms_ops

        return _from(ms_ops, row)

    def torch(self, row: Row) -> Function:
        from torch.nn import functional

        return _from(functional, row)

    def onnx_nodes(self, row: Row) -> list[Any]:
        from onnx.helper import make_node

        (stride, padding, _, groups), axes = _options(row), len(row.shape) - 2
        options = {"strides": [stride] * axes, "pads": [padding] * 2 * axes, "group": groups}
        return [make_node("Conv", ["x0", "x1", "x2"], ["y"], **options)]


WORKLOAD = Conv2d()
