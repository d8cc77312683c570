"""A row's shape is the input's. "q" and "axis" are quantile's, and "data" is as for median. A whole
number for "q" means so many, evenly spaced.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..workload import Drawn, Function, Row, Shape, Shapes, constant
from .median import Median, axis_options

_QUARTILES = (0.25, 0.5, 0.75)


def _q(row: Row) -> Any:
    q = row.options["q"]
    return np.linspace(0, 1, q) if isinstance(q, int) else q


class Quantile(Median):
    name = "quantile"
    torch_types = ("float32", "float64")
    table = (
        ("main", (16, 786_432), {"axis": 1, "q": (0.995,)}),
        ("main", (4096, 1024), {"axis": 1, "q": _QUARTILES}),
        ("neighbour", (1024, 2048), {"axis": 0, "q": (0.9,)}),
        ("neighbour", (65_536, 31), {"axis": 1, "q": (0.1, 0.9)}),
        ("neighbour", (4_000_000,), {"axis": 0, "q": (0.01, *_QUARTILES, 0.99)}),
        # So many ranks would meet ties, where PyTorch's gradient goes to either element.
        ("neighbour", (64, 50_000), {"axis": 1, "q": 101, "data": "distinct"}),
        ("hard", (100_000,), {"axis": 0, "q": 100_000}),
        ("hard", (16, 786_432), {"axis": 1, "q": (0.0, 1.0), "data": "sorted"}),
        ("hard", (4096, 1024), {"axis": 1, "q": _QUARTILES, "data": "constant"}),
    )

    def random_row(self, rng: np.random.Generator, shapes: Shapes) -> Drawn:
        shape, options = super().random_row(rng, shapes)
        return shape, {**options, "q": tuple(rng.random(rng.integers(1, 4)).round(2).tolist())}

    def output_shape(self, row: Row) -> Shape:
        return (len(_q(row)), *super().output_shape(row))

    def elements_moved(self, row: Row, both: bool) -> int:
        return (math.prod(row.shape) + math.prod(self.output_shape(row))) * (1 + both)

    def ours(self, row: Row) -> Function:
        from mindspore import Tensor

        import ms_ops

        q, axis = _q(row), row.options["axis"]
        q = Tensor(q) if isinstance(q, np.ndarray) else q

        def call(x: Any) -> Any:
            return ms_ops.quantile(x, q, axis)

        return call

    def mindspore(self, row: Row) -> None:
        return None

    def torch(self, row: Row) -> Function:
        q = tuple(map(float, _q(row)))
        return lambda x: x.quantile(constant(q, x.dtype, x.device), row.options["axis"])

    def oracle(self, row: Row) -> Function:
        """PyTorch works out the ranks in the input's type, which misplaces them in a long row."""
        return lambda x: self.torch(row)(x.double()).to(x.dtype)

    def numpy(self, row: Row) -> Function:
        return lambda x: np.quantile(x, _q(row), row.options["axis"])

    def kernels(self, row: Row, launch: Function, inputs: list[Any], dout: Any) -> list[Any]:
        import torch

        options = {**axis_options(row), "method": "linear"}
        operands = (inputs[0], constant(tuple(_q(row)), torch.float64, inputs[0].device))
        values, *saved = launch("Quantile", options, *operands)
        if dout is None:
            return [values]
        return [values, *launch("QuantileScatter", options, *operands, *saved, dout)]


WORKLOAD = Quantile()
