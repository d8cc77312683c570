import numpy as np

from tests.harness.arrays import Array, compute_type, normal
from tests.harness.operator import Case, KernelCall, Operator
from tests.reference import cross_entropy as reference
from tests.reference.softmax import logs


def loss_case(shape, target, reduction, smoothing=0.0, weighted=False, **marks):
    """`target` is "probabilities", or the type of the classes."""
    axis = min(len(shape) - 1, 1)
    targets = shape if target == "probabilities" else shape[:axis] + shape[axis + 1 :]
    name = f"{target}-{'x'.join(map(str, shape))}-{reduction}-{smoothing}-{weighted}"
    shapes = (shape, targets, shape[axis : axis + 1])[: 2 + weighted]
    return Case(name, shapes, {"reduction": reduction, "smoothing": smoothing}, **marks)


class CrossEntropy(Operator):
    name = "cross_entropy"
    reference = reference
    parameters = (2,)
    batched = (0, 1)
    # The shared framework tests differentiate every input, so they take only probabilities.
    cases = (
        loss_case((3, 5, 4), "probabilities", "none", 0.25, True, quick=True, framework=True),
        loss_case((4, 19), "probabilities", "mean", quick=True, framework=True),
        loss_case((7,), "probabilities", "sum", 0.1, True, quick=True, framework=True),
        loss_case((9, 37), "int64", "mean", quick=True),
        loss_case((3, 4, 2, 11), "int32", "none", 0.2, True, quick=True),
        loss_case((6,), "int64", "sum", 0.5, quick=True),
        loss_case((0, 3), "int32", "sum", quick=True),
        # More samples than lanes, of few classes or in few columns.
        loss_case((37, 4, 3), "int64", "none", 0.1, True),
        loss_case((37, 10), "probabilities", "none"),
        loss_case((5, 70, 2), "int32", "none", 0.1, True),
        loss_case((40, 1100), "int32", "sum", 0.1, True),
        loss_case((3, 2, 7000), "int32", "mean", dtypes=("float32",)),
        loss_case((2, 3, 4500), "int64", "mean", dtypes=("float32",)),
        loss_case((2, 21, 700), "int64", "mean", dtypes=("float32",)),
    )

    def inputs(self, case, rng, dtype):
        x, target, *weight = super().inputs(case, rng, dtype)
        kind = case.name.partition("-")[0]
        if kind == "probabilities":
            target = Array.of(rng.random(target.shape), dtype)
        else:
            classes = rng.integers(x.shape[min(len(x.shape) - 1, 1)], size=target.shape)
            is_ignored = (rng.random(target.shape) < 0.2) & (classes.size > 1)
            target = Array.of(np.where(is_ignored, -100, classes), kind)
        return [x, target, *(Array.of(abs(each.values) + 0.5, each.dtype) for each in weight)]

    def function(self, ms_ops, options):
        reduction, smoothing = options["reduction"], options["smoothing"]

        def call(*operands):
            return ms_ops.cross_entropy(*operands, reduction=reduction, label_smoothing=smoothing)

        return call

    def kernel_calls(self, case, inputs, rng):
        x, target, *weight = inputs
        numbers = [Array.of(each, "float64") for each in (case.options["smoothing"], -100)]
        options = {
            "reduction": case.options["reduction"],
            "has_probabilities": target.dtype == x.dtype,
        }
        out = self.forward(case, inputs)
        yield KernelCall("CrossEntropy", options, [x, target, *numbers, *weight], [out])
        dout = normal(rng, np.shape(out), compute_type(x.dtype))
        operands = [x, target, *numbers, dout, *weight]
        yield KernelCall(
            "CrossEntropyGrad", options, operands, self.backward(case, inputs, dout)[:1]
        )
        if x.dtype == "float64":
            given = Array(logs(x.values, min(len(x.shape) - 1, 1)), x.dtype)
            linear = {**options, "holds": "logs"}
            yield KernelCall("CrossEntropy", linear, [given, target, *numbers, *weight], [out])


OPERATOR = CrossEntropy()
