"""A row's shape is the input's. "k" and "axis" are kthvalue's."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..workload import Drawn, Function, Row, Shapes
from .median import Median, axis_options


def _k_and_axis(row: Row) -> tuple[int, int]:
    """A tiny row has a shorter axis."""
    return min(row.options["k"], row.shape[row.options["axis"]]), row.options["axis"]


class KthValue(Median):
    name = "kthvalue"
    table = (
        ("main", (4096, 1024), {"axis": 1, "k": 100}),
        ("neighbour", (8, 1_000_000), {"axis": 1, "k": 990_000}),
        ("neighbour", (49, 100_000), {"axis": 0, "k": 5}),
    )

    def random_row(self, rng: np.random.Generator, shapes: Shapes) -> Drawn:
        shape, options = super().random_row(rng, shapes)
        return shape, {**options, "k": 1 + int(rng.integers(shape[options["axis"]]))}

    def ours(self, row: Row) -> Function:
        import ms_ops

        k, axis = _k_and_axis(row)

        def call(x: Any) -> Any:
            return ms_ops.kthvalue(x, k, axis)[0]

        return call

    def mindspore(self, row: Row) -> None:
        return None

    def torch(self, row: Row) -> Function:
        return lambda x: x.kthvalue(*_k_and_axis(row))[0]

    def oracle(self, row: Row) -> Function:
        """Among ties, PyTorch's gradient goes to any element, and ours follows a stable sort."""
        k, axis = _k_and_axis(row)
        return lambda x: x.sort(dim=axis, stable=True)[0].select(axis, k - 1)

    def numpy(self, row: Row) -> Function:
        k, axis = _k_and_axis(row)
        return lambda x: np.partition(x, k - 1, axis).take(k - 1, axis)

    def kernels(self, row: Row, launch: Function, inputs: list[Any], dout: Any) -> list[Any]:
        options = {**axis_options(row), "k": _k_and_axis(row)[0]}
        values, indices = launch("KthValue", options, *inputs)
        if dout is None:
            return [values]
        return [values, *launch("MedianScatter", options, *inputs, dout, indices)]


WORKLOAD = KthValue()
