"""A row's shape is that of the logits. The targets are classes, and the loss is their mean."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from ..workload import Drawn, Function, Row, Shape, Shapes, Source, Workload, constant


def _classes(shape: Shape) -> np.ndarray:
    return np.random.default_rng(0).integers(shape[1], size=shape[:1] + shape[2:])


@functools.cache
def _on_device(shape: Shape, device: Any) -> Any:
    import torch

    return torch.tensor(_classes(shape), device=device)


def _of_classes(loss: Function, target: Any, smoothing: float) -> Function:
    def call(x: Any) -> Any:
        return loss(x, target, label_smoothing=smoothing)

    return call


class CrossEntropy(Workload):
    name = "cross_entropy"
    table = (
        ("main", (1024, 32_000), {"smoothing": 0.0}),
        ("neighbour", (4096, 1000), {"smoothing": 0.1}),
        ("neighbour", (4, 21, 256, 256), {"smoothing": 0.0}),
        ("half", (1024, 32_000), {"smoothing": 0.0}, "bfloat16"),
    )

    def random_row(self, rng: np.random.Generator, shapes: Shapes) -> Drawn:
        return shapes(int(rng.integers(2, 4))), {"smoothing": float(rng.choice([0, 0.1]))}

    def inputs(self, row: Row, source: Source) -> list[Any]:
        return [source.normal(row.shape)]

    def output_shape(self, row: Row) -> Shape:
        return ()

    def elements_moved(self, row: Row, both: bool) -> int:
        return math.prod(row.shape) * (3 if both else 1)

    def ours(self, row: Row) -> Function:
        from mindspore import Tensor

        import ms_ops

        return _of_classes(
            ms_ops.cross_entropy, Tensor(_classes(row.shape)), row.options["smoothing"]
        )

    def mindspore(self, row: Row) -> Function:
        from mindspore import Tensor, ops

        classes = Tensor(_classes(row.shape).astype(np.int32))
        return _of_classes(ops.cross_entropy, classes, row.options["smoothing"])

    def torch(self, row: Row) -> Function:
        import torch

        classes = {"cpu": _on_device(row.shape, "cpu")}
        if torch.cuda.is_available():
            classes["cuda"] = _on_device(row.shape, "cuda")
        loss, smoothing = torch.nn.functional.cross_entropy, row.options["smoothing"]
        return lambda x: loss(x, classes[x.device.type], label_smoothing=smoothing)

    def kernels(self, row: Row, launch: Function, inputs: list[Any], dout: Any) -> list[Any]:
        import torch

        device = inputs[0].device
        numbers = (constant(x, torch.float64, device) for x in (row.options["smoothing"], -100))
        operands, options = (
            (*inputs, _on_device(row.shape, device), *numbers),
            {"reduction": "mean"},
        )
        results = launch("CrossEntropy", options, *operands)
        if dout is None:
            return results
        return results + launch("CrossEntropyGrad", options, *operands, dout.float())


WORKLOAD = CrossEntropy()
