"""A row's shape is the input's, and "size" is the window's on every spatial axis."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..workload import Drawn, Function, Row, Shapes, Source, Workload

# PyTorch's composition holds every window. This many bytes of them are made at a time.
_MOST_UNFOLDED_BYTES = 2**30


class MedianFilter(Workload):
    name = "median_filter"
    composed_in = ("torch",)
    table = (
        ("main", (4, 3, 512, 512), {"size": 3}),
        ("main", (4, 3, 512, 512), {"size": 5}),
        ("main", (4, 3, 512, 512), {"size": 7}),
        ("main", (1, 1, 96, 96, 96), {"size": 3}),
        ("main", (64, 1, 16_000), {"size": 31}),
        ("neighbour", (1, 1, 1079, 1921), {"size": 3}, "uint16"),
        ("neighbour", (4, 3, 1080, 1920), {"size": 3}, "uint8"),
        ("neighbour", (1, 3, 1080, 1920), {"size": 5}, "uint8"),
        ("neighbour", (1, 1, 512, 512), {"size": 21}, "uint8"),
        ("neighbour", (1, 1, 384, 384), {"size": 51}, "uint8"),
        ("neighbour", (64, 64, 14, 14), {"size": 3}),
        ("neighbour", (1, 1, 256, 256), {"size": 31}),
    )

    def random_row(self, rng: np.random.Generator, shapes: Shapes) -> Drawn:
        axes = int(rng.integers(1, 4))
        sizes = {1: [3, 9, 51], 2: [3, 5, 9], 3: [3, 5]}[axes]
        size = int(rng.choice(sizes))
        return shapes(2 + axes, size**axes / 3), {"size": size}

    def inputs(self, row: Row, source: Source) -> list[Any]:
        if row.is_float:
            return [source.normal(row.shape)]
        return [(source.uniform(row.shape) + 1) * (np.iinfo(row.dtype).max / 2) // 1]

    def elements_moved(self, row: Row, both: bool) -> int:
        return math.prod(row.shape) * (5 if both else 2)

    def ours(self, row: Row) -> Function:
        import ms_ops

        size = row.options["size"]

        def call(x: Any) -> Any:
            return ms_ops.median_filter(x, size)

        return call

    def torch(self, row: Row) -> Function:
        import torch

        size, axes = row.options["size"], len(row.shape) - 2
        window_bytes = 4 * size**axes * math.prod(row.shape) // row.shape[2]

        def call(x: Any) -> Any:
            windows = torch.nn.functional.pad(x, [size // 2] * 2 * axes, "replicate")
            for axis in range(axes):
                windows = windows.unfold(2 + axis, size, 1)
            parts = windows.split(max(_MOST_UNFOLDED_BYTES // window_bytes, 1), 2)
            medians = [each.flatten(-axes).median(-1)[0] for each in parts]
            return torch.cat(medians, 2) if len(medians) > 1 else medians[0]

        return call

    def scipy(self, row: Row) -> Function | None:
        from scipy import ndimage

        if row.dtype == "float16":
            return None

        # One plane at a time, since SciPy has a faster method for a signal on its own.
        def call(x: Any) -> Any:
            out = np.empty_like(x)
            for plane in np.ndindex(x.shape[:2]):
                ndimage.median_filter(
                    x[plane], row.options["size"], output=out[plane], mode="nearest"
                )
            return out

        return call

    def opencv(self, row: Row) -> Function | None:
        import cv2

        size = row.options["size"]
        types = ("uint8", "uint16", "int16", "float32") if size <= 5 else ("uint8",)
        if len(row.shape) != 4 or row.dtype not in types:
            return None
        out = np.empty(row.shape, row.dtype)

        def call(x: Any) -> Any:
            for plane in np.ndindex(x.shape[:2]):
                cv2.medianBlur(x[plane], size, out[plane])
            return out

        return call

    def kernels(self, row: Row, launch: Function, inputs: list[Any], dout: Any) -> list[Any]:
        options = {"size0": row.options["size"]}
        results = launch("MedianFilter", options, *inputs)
        if dout is None:
            return results
        sources = launch("MedianFilterSources", options, *inputs, *results)
        return results + launch("MedianFilterScatter", options, dout, *sources)


WORKLOAD = MedianFilter()
