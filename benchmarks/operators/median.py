"""A row's shape is the input's. "axis" is median's, and "data" names an arrangement of it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..workload import Drawn, Function, Row, Shape, Shapes, Source, Workload


def _arranged(values: np.ndarray, data: str) -> np.ndarray:
    """`values` made as `data` says along the last axis."""
    if data in ("constant", "two-valued"):
        return np.sign(values) if data == "two-valued" else np.ones_like(values)
    if data == "distinct":
        return np.tan(np.linspace(-1.5, 1.5, values.shape[-1], dtype=np.float32))[values.argsort()]
    ordered = np.sort(values)
    if data == "organ-pipe":
        return np.concatenate([ordered[..., ::2], ordered[..., 1::2][..., ::-1]], -1)
    return {"sorted": ordered, "reversed": ordered[..., ::-1]}[data]


def axis_options(row: Row) -> dict[str, Any]:
    axis = row.options["axis"]
    return {"axes": 0 if axis is None else 1 << axis}


class Median(Workload):
    name = "median"
    steers_by_results = True
    table: Sequence[tuple[Any, ...]] = (
        ("main", (4096, 1024), {"axis": 1}),
        ("main", (1024, 4096), {"axis": 0}),
        ("main", (9, 1080, 1920), {"axis": 0}),
        ("main", (16_000_000,), {"axis": None}),
        ("neighbour", (262_144, 15), {"axis": 1}),
        ("neighbour", (32_768, 101), {"axis": 1}),
        ("neighbour", (64, 255, 257), {"axis": 1}),
        ("neighbour", (3, 1_000_001), {"axis": 1}),
        ("neighbour", (8, 65_536), {"axis": 1}),
        ("neighbour", (70_000, 64), {"axis": 0}),
        ("half", (4096, 1024), {"axis": 1}, "float16"),
        ("half", (4096, 1024), {"axis": 1}, "bfloat16"),
        *(
            ("hard", (4096, 1024), {"axis": 1, "data": data})
            for data in ("sorted", "reversed", "constant", "two-valued", "organ-pipe")
        ),
        ("hard", (16_000_000,), {"axis": None, "data": "sorted"}),
        ("hard", (16_000_000,), {"axis": None, "data": "two-valued"}),
        ("large", (40960, 1024), {"axis": 1}),
    )

    def random_row(self, rng: np.random.Generator, shapes: Shapes) -> Drawn:
        rank = rng.integers(1, 4)
        return shapes(rank), {"axis": int(rng.integers(rank))}

    def inputs(self, row: Row, source: Source) -> list[Any]:
        values, data, axis = source.normal(row.shape), row.options.get("data"), row.options["axis"]
        if data:
            arranged = _arranged(values.swapaxes(axis or 0, -1), data).swapaxes(axis or 0, -1)
            return [np.ascontiguousarray(arranged)]
        return [values]

    def output_shape(self, row: Row) -> Shape:
        axis = row.options["axis"]
        return () if axis is None else tuple(np.delete(row.shape, axis).tolist())

    def elements_moved(self, row: Row, both: bool) -> int:
        index_elements = 8 // row.element_bytes
        results = math.prod(self.output_shape(row)) * (1 + index_elements)
        return (math.prod(row.shape) + results) * (1 + both)

    def ours(self, row: Row) -> Function:
        import ms_ops

        axis = row.options["axis"]

        def call(x: Any) -> Any:
            return ms_ops.median(x, axis)[0]

        return call

    def mindspore(self, row: Row) -> Function | None:
        from mindspore.ops.operations.math_ops import Median as BuiltIn

        axis = row.options["axis"]
        median = BuiltIn(global_median=axis is None, axis=axis or 0)

        def call(x: Any) -> Any:
            return median(x)[0]

        return call

    def torch(self, row: Row) -> Function:
        axis = row.options["axis"]
        return (lambda x: x.median()) if axis is None else lambda x: x.median(axis)[0]

    def numpy(self, row: Row) -> Function:
        axis = row.options["axis"]
        middle = ((math.prod(row.shape) if axis is None else row.shape[axis]) - 1) // 2
        return lambda x: np.partition(x, middle, axis).take(middle, axis)

    def kernels(self, row: Row, launch: Function, inputs: list[Any], dout: Any) -> list[Any]:
        axis, options = row.options["axis"], axis_options(row)
        values, indices = launch("Median", options, *inputs)
        if dout is None:
            return [values]
        kernel, saved = ("MedianSpread", values) if axis is None else ("MedianScatter", indices)
        return [values, *launch(kernel, options, *inputs, dout, saved)]


WORKLOAD = Median()
