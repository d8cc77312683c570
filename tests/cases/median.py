from typing import ClassVar

import numpy as np

from tests.harness.arrays import FLOATS, Array, normal
from tests.harness.operator import Case, KernelCall, Operator
from tests.reference import median as reference

TYPES = (*FLOATS, "int8", "uint8", "int16", "uint16", "int32", "int64")
# One of each size, for the larger cases.
SIZES = ("uint8", "bfloat16", "float32", "float64")


def kernel_options(axis=-1, **others):
    named = () if axis is None else np.atleast_1d(axis).tolist()
    return {
        "axes": sum(1 << each for each in named if each >= 0),
        "negative_axes": sum(1 << ~each for each in named if each < 0),
        **others,
    }


def calls(x, rng, **options):
    """The KernelCalls of one median and its derivatives."""
    encoded, by_index = kernel_options(**options), isinstance(options.get("axis", -1), int)
    values, indices = reference.values_and_indices(x.values, **options)
    yield KernelCall("Median", encoded, [x], [values, indices])

    method = options.get("method", "lower")
    found = [
        reference.values_and_indices(x.values, **{**options, "method": side})
        for side in (("lower", "higher") if method == "midpoint" else (method,))
    ]
    saved = [Array(at, "int64") if by_index else Array(value, x.dtype) for value, at in found]
    gradient_type = x.dtype if x.dtype in FLOATS else "float32"
    dy, ddx = normal(rng, values.shape, gradient_type), normal(rng, x.shape, gradient_type)
    backward, transpose = ("Scatter", "Gather") if by_index else ("Spread", "Average")
    dx = reference.backward(x.values, dy.values, None, **options)
    yield KernelCall(f"Median{backward}", encoded, [x, dy, *saved], list(dx))
    ddy = reference.derivative(x.values, ddx.values, **options)
    yield KernelCall(f"Median{transpose}", encoded, [x, ddx, *saved], [ddy])


def _case(shape, axis, method="lower", keepdims=False, ignore_nan=False, dtypes=TYPES, **marks):
    return Case(
        f"{'x'.join(map(str, shape))}-axis{axis}-{method}".replace(" ", ""),
        (shape,),
        {"axis": axis, "keepdims": keepdims, "method": method, "ignore_nan": ignore_nan},
        dtypes=tuple(each for each in dtypes if each in FLOATS or method != "midpoint"),
        **marks,
    )


class Median(Operator):
    name = "median"
    reference = reference
    wide_accesses: ClassVar = {"count_kernel|team_kernel": ("LDG",)}
    cases = (
        _case((3, 5, 4), 1, quick=True, framework=True),
        _case((4, 6), None, "midpoint", quick=True, framework=True),
        _case((3, 4, 5), (0, -1), "higher", keepdims=True, quick=True),
        _case((3, 40), -1, "midpoint", ignore_nan=True, quick=True, framework=True),
        _case((), 0, dtypes=SIZES, quick=True),
        _case((0, 4, 3), 1, dtypes=SIZES, quick=True),
        _case((9, 37), 0, dtypes=SIZES, quick=True),
        _case((2, 3, 9, 5), (0, 2), dtypes=SIZES, quick=True),
        _case((300, 3), 0, "higher", dtypes=("float16", "int64"), quick=True),
        _case((2500,), None, dtypes=("float32",), quick=True),
        _case((74000,), None, dtypes=("float16",), quick=True),
        _case((5, 700, 19), 1, dtypes=SIZES),
        _case((7, 5, 1500), (0, 2), "midpoint", dtypes=SIZES),
        _case((9000, 18), (0,), dtypes=("float32", "int64")),
        _case((7, 130, 210), 0, dtypes=SIZES),
        _case((150, 1100), 1, dtypes=("float32",)),
        _case((600, 700), None, "midpoint", dtypes=("float32",)),
    )

    def function(self, ms_ops, options):
        axis, keepdims, method = options["axis"], options["keepdims"], options["method"]
        median = ms_ops.nanmedian if options["ignore_nan"] else ms_ops.median

        def call(x):
            return median(x, axis, keepdims, method)[0]

        return call

    def kernel_calls(self, case, inputs, rng):
        return calls(inputs[0], rng, **case.options)


OPERATOR = Median()
