"""A row's shape is the data's. "kind" is "layer" or "rms", over the last axis, "group", with
"num_groups", or "batch", in training. Each has a weight, and all but "rms" a bias.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..workload import Drawn, Function, Row, Shapes, Source, Workload, constant

_EPS = 1e-5


def _in(library: Any, row: Row) -> Function:
    """From a module that has PyTorch's three functions."""
    kind = row.options["kind"]
    norm, size = getattr(library, f"{kind}_norm"), row.options.get("num_groups", row.shape[-1:])

    def with_bias(x: Any, weight: Any, bias: Any) -> Any:
        return norm(x, size, weight, bias, _EPS)

    def without(x: Any, weight: Any) -> Any:
        return norm(x, size, weight, _EPS)

    return without if kind == "rms" else with_bias


class Norm(Workload):
    name = "norm"
    table = (
        ("main", (32, 197, 768), {"kind": "layer"}),
        ("main", (4, 1024, 2048), {"kind": "rms"}),
        ("main", (8, 128, 64, 64), {"kind": "group", "num_groups": 32}),
        ("main", (8, 256, 56, 56), {"kind": "batch"}),
        ("neighbour", (32, 2048, 7, 7), {"kind": "batch"}),
        ("neighbour", (8, 56, 56, 96), {"kind": "layer"}),
        ("neighbour", (16, 262_144), {"kind": "layer"}),
        ("cached", (8, 197, 768), {"kind": "layer"}),
        ("half", (32, 197, 768), {"kind": "layer"}, "bfloat16"),
    )

    def random_row(self, rng: np.random.Generator, shapes: Shapes) -> Drawn:
        kind = str(rng.choice(["layer", "rms", "group"]))
        if kind != "group":
            return shapes(2), {"kind": kind}
        shape = shapes(3)
        return shape, {"kind": kind, "num_groups": math.gcd(shape[1], 32)}

    def inputs(self, row: Row, source: Source) -> list[Any]:
        kind = row.options["kind"]
        size = row.shape[1] if kind in ("group", "batch") else row.shape[-1]
        return [
            source.normal(row.shape),
            *(source.normal((size,)) for _ in range(1 + (kind != "rms"))),
        ]

    def elements_moved(self, row: Row, both: bool) -> int:
        return math.prod(row.shape) * (5 if both else 2)

    def ours(self, row: Row) -> Function:
        import ms_ops
        from ms_ops._ops.batch_norm import over_batch

        def batch_norm(x: Any, weight: Any, bias: Any) -> Any:
            return over_batch(x, weight, bias, _EPS)[0]

        return batch_norm if row.options["kind"] == "batch" else _in(ms_ops, row)

    def mindspore(self, row: Row) -> Function | None:
        from mindspore import ops

        if row.options["kind"] != "layer":
            return _in(ops, row) if row.options["kind"] == "group" else None
        norm = ops.LayerNorm(-1, -1, _EPS)

        def call(x: Any, weight: Any, bias: Any) -> Any:
            return norm(x, weight, bias)[0]

        return call

    def torch(self, row: Row) -> Function:
        from torch.nn import functional

        def batch_norm(x: Any, weight: Any, bias: Any) -> Any:
            return functional.batch_norm(x, None, None, weight, bias, training=True, eps=_EPS)

        return batch_norm if row.options["kind"] == "batch" else _in(functional, row)

    def onnx_nodes(self, row: Row) -> list[Any] | None:
        from onnx.helper import make_node

        node = make_node("LayerNormalization", ["x0", "x1", "x2"], ["y"], epsilon=_EPS)
        return [node] if row.options["kind"] == "layer" else None

    def kernels(self, row: Row, launch: Function, inputs: list[Any], dout: Any) -> list[Any]:
        import torch

        kind = row.options["kind"]
        statistics = {"rms": "mean_square", "batch": "batch_variance"}.get(kind, "variance")
        groups = row.options.get("num_groups", 0)
        options = {"statistics": statistics, "groups": groups, "axes": 1, "has_weight": True}
        x, *parameters = inputs[0], *(each.float() for each in inputs[1:])
        eps = constant(_EPS, torch.float64, x.device)
        results = launch("Norm", options, x, eps, *parameters)
        if dout is None:
            return results
        return results + launch("NormGrad", options, x, eps, dout, parameters[0])[: len(inputs)]


WORKLOAD = Norm()
