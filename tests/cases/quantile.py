from tests.harness.arrays import FLOATS, Array, compute_type, normal
from tests.harness.operator import Case, KernelCall, Operator
from tests.reference import quantile as reference

from .median import SIZES, TYPES, kernel_options

METHODS = ("linear", "midpoint", "lower", "higher", "nearest")


def calls(x, q, rng, **options):
    """The KernelCalls of one quantile and, for floats, its derivatives."""
    encoded, values = kernel_options(**options), (x.values, q.values)
    out = reference.forward(*values, None, **options)
    saved = [
        Array(reference.as_result(each, *values, **options), "int64")
        for each in reference.saved_indices(*values, **options)[:3]
    ]
    yield KernelCall("Quantile", encoded, [x, q], [out, *(each.values for each in saved)])
    if x.dtype not in FLOATS:
        return
    dy, direction = normal(rng, out.shape, x.dtype), normal(rng, q.shape, q.dtype)
    dx, dq = reference.backward(*values, dy.values, None, **options)
    yield KernelCall("QuantileScatter", encoded, [x, q, *saved, dy], [dx])
    yield KernelCall("QuantileSlope", encoded, [x, q, *saved, dy], [dq])
    yield KernelCall("QuantileGather", encoded, [x, q, *saved], [out])
    step = 2.0**-100
    moved = x.values, q.values + 1j * step * direction.values
    along = reference.backward(*moved, dy.values, None, **options)[0].imag / step
    yield KernelCall("QuantileScatter", encoded, [x, q, *saved, dy, direction], [along])
    along = reference.forward(*moved, None, **options).imag / step
    yield KernelCall("QuantileGather", encoded, [x, q, *saved, direction], [along])


def _case(shape, q_shape, axis, method, keepdims=False, ignore_nan=False, dtypes=TYPES, **marks):
    return Case(
        f"{'x'.join(map(str, shape))}-q{q_shape}-axis{axis}-{method}".replace(" ", ""),
        (shape, q_shape),
        {"axis": axis, "keepdims": keepdims, "method": method, "ignore_nan": ignore_nan},
        dtypes=tuple(each for each in dtypes if each in FLOATS or method in METHODS[2:]),
        **marks,
    )


class Quantile(Operator):
    name = "quantile"
    reference = reference
    parameters = (1,)
    cases = (
        _case((3, 5, 4), (2,), 1, "linear", quick=True, framework=True),
        _case((4, 6), (), None, "nearest", ignore_nan=True, quick=True, framework=True),
        _case((3, 4, 11), (3,), (0, -1), "midpoint", keepdims=True, quick=True),
        _case((), (2,), 0, "linear", quick=True),
        _case((0, 4), (2,), 1, "linear", dtypes=("float32",), quick=True),
        _case((3, 4), (0,), 1, "linear", dtypes=("float32",)),
        _case((3, 40), (11,), 0, "linear"),
        _case((2, 300), (9,), 1, "higher", dtypes=("float16", "int64"), quick=True),
        _case((2, 2100), (7,), 1, "nearest", dtypes=SIZES),
        _case((700, 19), (3,), 0, "linear", dtypes=SIZES),
        _case((300_000,), (3,), None, "linear", dtypes=("float32",)),
    )

    def inputs(self, case, rng, dtype):
        q_type = compute_type(dtype) if dtype in FLOATS else "float64"
        return [normal(rng, case.shapes[0], dtype), Array.of(rng.random(case.shapes[1]), q_type)]

    def case_with_batch_first(self):
        return _case((3, 5, 4), (), 1, "linear")

    def function(self, ms_ops, options):
        axis, keepdims, method = options["axis"], options["keepdims"], options["method"]
        quantile = ms_ops.nanquantile if options["ignore_nan"] else ms_ops.quantile

        def call(x, q):
            return quantile(x, q, axis, keepdims, method)

        return call

    def kernel_calls(self, case, inputs, rng):
        return calls(*inputs, rng, **case.options)


OPERATOR = Quantile()
