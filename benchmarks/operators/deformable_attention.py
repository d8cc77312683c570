"""A row's shape is the value's, (N, S, heads, C), with S worked out from "side": the levels are
that many pixels square, and then half as many each. With "queries", those lie anywhere, as in a
decoder. Without, each pixel has one, as in an encoder. Samples lie some pixels from their query.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..workload import Drawn, Function, Row, Shape, Shapes, Source, Workload, constant

_POINTS = 4


def _levels(row: Row) -> list[tuple[int, int]]:
    """As many as fit."""
    levels: list[tuple[int, int]] = []
    side, left = min(row.options["side"], math.isqrt(row.shape[1])), row.shape[1]
    while 0 < side * side <= left:
        levels.append((side, side))
        side, left = side // 2, left - side * side
    return levels


def _sample_shape(row: Row) -> Shape:
    batch, rows, heads, _ = row.shape
    return batch, row.options.get("queries", rows), heads, len(_levels(row)), _POINTS


def _composed(row: Row) -> Function:
    """From grid sampling, transposes and sums, as models do without a kernel."""
    import torch
    from torch.nn.functional import grid_sample

    levels, (batch, _, heads, channels) = _levels(row), row.shape
    queries, starts = _sample_shape(row)[1], np.cumsum([0] + [h * w for h, w in levels]).tolist()

    def call(value: Any, locations: Any, weights: Any) -> Any:
        grids, samples = 2 * locations - 1, []
        for number in range(len(levels)):
            rows = value[:, starts[number] : starts[number + 1]]
            image = rows.permute(0, 2, 3, 1).reshape((batch * heads, channels) + levels[number])
            grid = grids[:, :, :, number].swapaxes(1, 2).reshape(batch * heads, queries, _POINTS, 2)
            samples.append(grid_sample(image, grid, "bilinear", "zeros", False))
        by_head = weights.swapaxes(1, 2).reshape(batch * heads, 1, queries, -1)
        out = (torch.cat(samples, -1) * by_head).sum(-1)
        return out.reshape(batch, heads * channels, queries).swapaxes(1, 2)

    return call


class DeformableAttention(Workload):
    name = "deformable_attention"
    torch_types = ("float32", "float64")
    table = (
        ("main", (2, 5440, 8, 32), {"side": 64}),
        ("main", (2, 5440, 8, 32), {"side": 64, "queries": 900}),
        ("neighbour", (1, 5376, 8, 32), {"side": 64}),
        ("neighbour", (4, 8400, 8, 32), {"side": 80, "queries": 300}),
        ("neighbour", (1, 3125, 1, 24), {"side": 50}),
        ("half", (2, 5440, 8, 32), {"side": 64}, "bfloat16"),
    )
    composed_in = ("torch",)

    def random_row(self, rng: np.random.Generator, shapes: Shapes) -> Drawn:
        side, (batch, heads) = int(rng.integers(8, 64)), rng.integers(1, [4, 9]).tolist()
        shape = (batch, side**2 + (side // 2) ** 2, heads, int(rng.choice([4, 16, 24, 32, 64])))
        return shape, {
            "side": side,
            **({"queries": int(rng.integers(1, 2000))} if rng.integers(2) else {}),
        }

    def inputs(self, row: Row, source: Source) -> list[Any]:
        samples, sides = _sample_shape(row), np.array(_levels(row), np.float32)
        if "queries" in row.options:
            centres = (source.uniform((*samples[:2], 2)) + 1) / 2
        else:
            pixels = np.concatenate(
                [(np.indices(each).T.reshape(-1, 2) + 0.5) / each for each in _levels(row)]
            )
            centres = source.from_host(np.resize(pixels, (1, samples[1], 2)).astype(np.float32))
        offsets = source.normal((*samples, 2)) * source.from_host(2 / sides[:, None])
        return [
            source.normal(row.shape),
            centres[:, :, None, None, None] + offsets,
            source.normal(samples),
        ]

    def output_shape(self, row: Row) -> Shape:
        return (*_sample_shape(row)[:2], row.shape[2] * row.shape[3])

    def elements_moved(self, row: Row, both: bool) -> int:
        inputs = math.prod(row.shape) + 3 * math.prod(_sample_shape(row))
        output = math.prod(self.output_shape(row))
        return inputs + output + both * (2 * inputs + output)

    def operations(self, row: Row, both: bool) -> int:
        return 8 * math.prod(_sample_shape(row)) * row.shape[3] * (3 if both else 1)

    def ours(self, row: Row) -> Function:
        import ms_ops

        levels = tuple(_levels(row))

        def call(value: Any, locations: Any, weights: Any) -> Any:
            return ms_ops.deformable_attention(value, levels, locations, weights)

        return call

    def torch(self, row: Row) -> Function:
        return _composed(row)

    def kernels(self, row: Row, launch: Function, inputs: list[Any], dout: Any) -> list[Any]:
        import torch

        shapes = constant(tuple(_levels(row)), torch.int64, inputs[0].device)
        operands = [*inputs, shapes, shapes]
        results = launch("DeformableAttention", {}, *operands)
        return results + (
            [] if dout is None else launch("DeformableAttentionGrad", {}, *operands, dout)
        )


WORKLOAD = DeformableAttention()
