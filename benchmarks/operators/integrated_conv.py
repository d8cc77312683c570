"""A row's shape is the output's, and "window" is the window's."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..workload import Drawn, Function, Row, Shapes, Source, Workload


def _composed(row: Row) -> Function:
    """A sum of shifted slices."""
    from torch.nn.functional import pad, relu

    margins = [size // 2 for size in reversed(row.options["window"]) for _ in range(2)]
    channels, size = row.shape[1], row.shape[2:]
    taps = tuple(np.ndindex(*row.options["window"]))
    weight_shape = (1, channels) + (1,) * len(size)
    is_2d = len(size) == 2

    def call(x: Any, pos_add: Any, pos_mul: Any) -> Any:
        src, dest = pad(x[:, :channels], margins), x[:, channels:]
        pos_add, pos_mul = pos_add.reshape((channels, -1)), pos_mul.reshape((channels, -1))
        out = None
        for index, tap in enumerate(taps):
            shifted = src[:, :, tap[0] : tap[0] + size[0]]
            if is_2d:
                shifted = shifted[:, :, :, tap[1] : tap[1] + size[1]]
            z = shifted + dest + pos_add[:, index].reshape(weight_shape)
            term = relu(z) * pos_mul[:, index].reshape(weight_shape)
            out = term if out is None else out + term
        return out

    return call


class IntegratedConv(Workload):
    name = "integrated_conv"
    composed_in = ("torch",)
    table = (
        ("main", (16, 64, 64, 64), {"window": (5, 5)}),
        ("main", (64, 128, 14, 14), {"window": (3, 3)}),
        ("main", (16, 256, 500), {"window": (31,)}),
        ("neighbour", (64, 512, 7, 7), {"window": (3, 3)}),
        ("neighbour", (1, 1, 1023, 1021), {"window": (3, 3)}),
        ("neighbour", (1, 96, 77, 93), {"window": (5, 5)}),
        ("half", (64, 128, 14, 14), {"window": (3, 3)}, "float16"),
        ("half", (64, 128, 14, 14), {"window": (3, 3)}, "bfloat16"),
        ("large", (160, 64, 64, 64), {"window": (5, 5)}),
    )

    def random_row(self, rng: np.random.Generator, shapes: Shapes) -> Drawn:
        sizes = [1, 3, 5, 7] if (axes := rng.integers(1, 3)) == 2 else [3, 9, 31]
        return shapes(2 + axes, 4), {"window": tuple(rng.choice(sizes, axes).tolist())}

    def inputs(self, row: Row, source: Source) -> list[Any]:
        batch, channels, *size = row.shape
        weights = (channels, *row.options["window"])
        return [source.normal(shape) for shape in ((batch, 2 * channels, *size), weights, weights)]

    def elements_moved(self, row: Row, both: bool) -> int:
        return math.prod(row.shape) * (3 + both * 5)

    def operations(self, row: Row, both: bool) -> int:
        # Forward: two additions, relu, and a multiply-add. Backward: the two additions, relu and
        # its mask, a multiply-add each for src, dest and pos_mul, and an addition for pos_add.
        return math.prod(row.shape) * math.prod(row.options["window"]) * (5 + both * 11)

    def ours(self, row: Row) -> Function:
        import ms_ops

        def call(x: Any, pos_add: Any, pos_mul: Any) -> Any:
            return ms_ops.integrated_conv(x, pos_add, pos_mul)

        return call

    def torch(self, row: Row) -> Function:
        return _composed(row)

    def kernels(self, row: Row, launch: Function, inputs: list[Any], dout: Any) -> list[Any]:
        operands = (inputs[0], inputs[1].float(), inputs[2].float())
        results = launch("IntegratedConv", {}, *operands)
        if dout is None:
            return results
        return results + launch("IntegratedConvGrad", {}, *operands, dout)


WORKLOAD = IntegratedConv()
