"""A row's shape is the input's. The grid is a smooth flow over it, or "points" random points, or
RAFT's lookup: the square of pixels within "radius" of one random point.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..workload import Drawn, Function, Row, Shape, Shapes, Source, Workload


def _points(row: Row) -> Shape:
    spatial = row.shape[2:]
    if "radius" in row.options:
        return (2 * row.options["radius"] + 1,) * len(spatial)
    count = row.options.get("points")
    return spatial if count is None else (1,) * (len(spatial) - 1) + (count,)


def _smooth_flow(source: Source, batch: int, size: Shape) -> Any:
    """The identity, displaced by waves of up to 4 pixels and a quarter of the image in length."""
    centres = [(np.arange(n, dtype=np.float32) * 2 + 1) / n - 1 for n in size]
    axes = np.meshgrid(*centres, indexing="ij", sparse=True)
    grid = source.empty((batch, *size, len(size)))
    for item, axis in np.ndindex(batch, len(size)):
        waves = [np.sin(4 * np.pi * each + source.rng.uniform(0, 2 * np.pi)) for each in axes]
        shift = sum(map(source.from_host, waves)) * (8 / len(size) / size[axis])
        grid[item, ..., -1 - axis] = source.from_host(axes[axis]) + shift
    return grid


class GridSample(Workload):
    name = "grid_sample"
    table = (
        ("main", (8, 32, 128, 128), {}),
        ("main", (4, 3, 512, 512), {}),
        ("main", (1, 4, 96, 96, 96), {}),
        ("main", (3, 32, 256, 256), {"points": 65_536}),
        ("neighbour", (8, 19, 127, 131), {}),
        ("neighbour", (64, 256, 7, 7), {}),
        ("neighbour", (1, 1, 720, 1280), {}),
        ("neighbour", (17112, 1, 46, 62), {"radius": 4}),
        ("half", (8, 32, 128, 128), {}, "float16"),
        ("half", (8, 32, 128, 128), {}, "bfloat16"),
        ("large", (80, 32, 128, 128), {}),
    )

    def random_row(self, rng: np.random.Generator, shapes: Shapes) -> Drawn:
        shape = shapes(rng.integers(4, 6), 2)
        points = math.ceil(math.prod(shape[2:]) * 10 ** rng.uniform(-2, 0.5))
        return shape, {"points": points} if rng.integers(2) else {}

    def inputs(self, row: Row, source: Source) -> list[Any]:
        batch, spatial = row.shape[0], row.shape[2:]
        if "points" in row.options:
            grid = source.uniform((batch, *_points(row), len(spatial)))
        elif "radius" in row.options:
            offsets = (np.indices(_points(row)).T - row.options["radius"]) * 2 / spatial[::-1]
            centres = source.uniform((batch, *[1] * len(spatial), len(spatial)))
            grid = centres + source.from_host(np.ascontiguousarray(offsets, np.float32))
        else:
            grid = _smooth_flow(source, batch, spatial)
        return [source.normal(row.shape), grid]

    def output_shape(self, row: Row) -> Shape:
        return row.shape[:2] + _points(row)

    def elements_moved(self, row: Row, both: bool) -> int:
        inputs = math.prod(row.shape) + row.shape[0] * math.prod(_points(row)) * len(row.shape[2:])
        output = math.prod(self.output_shape(row))
        return inputs + output + both * (2 * inputs + output)

    def ours(self, row: Row) -> Function:
        import ms_ops

        def call(x: Any, grid: Any) -> Any:
            return ms_ops.grid_sample(x, grid)

        return call

    def mindspore(self, row: Row) -> Function | None:
        from mindspore import ops

        # Its float16 kernel had not finished one call on 8x32x128x128 after eight minutes.
        if row.dtype == "float16":
            return None

        def call(x: Any, grid: Any) -> Any:
            return ops.grid_sample(x, grid)

        return call

    def torch(self, row: Row) -> Function:
        from torch.nn import functional

        return lambda x, grid: functional.grid_sample(x, grid, align_corners=False)

    def onnx_nodes(self, row: Row) -> list[Any]:
        from onnx.helper import make_node

        return [make_node("GridSample", ["x0", "x1"], ["y"])]

    def kernels(self, row: Row, launch: Function, inputs: list[Any], dout: Any) -> list[Any]:
        options = {"normalized": True}
        results = launch("GridSample", options, *inputs)
        return results + ([] if dout is None else launch("GridSampleGrad", options, *inputs, dout))


WORKLOAD = GridSample()
