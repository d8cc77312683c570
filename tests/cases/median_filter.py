from typing import ClassVar

from tests.harness.arrays import FLOATS, Array, normal
from tests.harness.operator import Case, KernelCall, Operator
from tests.reference import median_filter as reference

from .median import SIZES, TYPES

PADDINGS = ("replicate", "reflect", "symmetric", "circular", "zeros")


def kernel_options(kernel_size, padding_mode="replicate"):
    sizes = kernel_size if isinstance(kernel_size, tuple) else (kernel_size,)
    named = {f"size{axis}": size for axis, size in enumerate(sizes)}
    return {"sizes": len(sizes) * (sizes == kernel_size), **named, "padding_mode": padding_mode}


def calls(x, rng, **options):
    """The KernelCalls of one filter and, for floats, its derivatives."""
    encoded, found = kernel_options(**options), reference.sources(x.values, **options)
    y, sources = Array(reference.gather(x.values, found), x.dtype), Array(found, "int64")
    yield KernelCall("MedianFilter", encoded, [x], [y.values])
    if x.dtype not in FLOATS:
        return
    yield KernelCall("MedianFilterSources", encoded, [x, y], [found], is_coupled=True)
    dy = normal(rng, x.shape, x.dtype)
    dx = [reference.scatter(dy.values, found)]
    yield KernelCall("MedianFilterScatter", encoded, [dy, sources], dx, False)
    yield KernelCall("MedianFilterScatter", {**encoded, "deterministic": True}, [dy, sources], dx)
    yield KernelCall(
        "MedianFilterGather", encoded, [dy, sources], [reference.gather(dy.values, found)]
    )


def _case(shape, kernel_size, padding_mode, dtypes=SIZES, **marks):
    name = f"{'x'.join(map(str, shape))}-{kernel_size}-{padding_mode}".replace(" ", "")
    options = {"kernel_size": kernel_size, "padding_mode": padding_mode}
    return Case(name, (shape,), options, dtypes, **marks)


class MedianFilter(Operator):
    name = "median_filter"
    reference = reference
    costly_options: ClassVar = {"size0": 11, "size1": 11, "size2": 11}
    cases = (
        _case((2, 2, 4, 5), 3, "reflect", TYPES, quick=True, framework=True),
        _case((2, 1, 9), 5, "zeros", quick=True, framework=True),
        _case((1, 1, 3, 4, 3), 3, "circular", quick=True),
        _case((0, 2, 4, 5), 3, "replicate", ("float32",), quick=True),
        _case((1, 2, 0, 5), 3, "reflect", ("float32",)),
        _case((1, 2, 7), 1, "replicate"),
        _case((1, 2, 70), 3, "symmetric"),
        _case((1, 1, 70), 7, "circular"),
        _case((1, 1, 6, 9), 5, "symmetric"),
        _case((1, 1, 5, 8), 7, "zeros"),
        _case((1, 1, 3, 2), (11, 9), "reflect"),
        _case((1, 1, 12, 2, 3), (5, 1, 3), "replicate", ("float32",)),
        _case((2, 1, 1300), 31, "replicate", ("float32",)),
        _case((1, 1, 35, 560), 3, "circular", ("uint8", "float32")),
        _case((1, 1, 150, 33), 5, "reflect", ("int8", "float16")),
        _case((1, 1, 3, 4200), (5, 3), "replicate", ("int8",)),
        _case((1, 1, 40, 45), (17, 19), "zeros", ("uint8", "float32")),
    )

    def function(self, ms_ops, options):
        kernel_size, padding_mode = options["kernel_size"], options["padding_mode"]

        def call(x):
            return ms_ops.median_filter(x, kernel_size, padding_mode)

        return call

    def kernel_calls(self, case, inputs, rng):
        return calls(inputs[0], rng, **case.options)


OPERATOR = MedianFilter()
