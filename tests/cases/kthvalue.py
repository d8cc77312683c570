from tests.harness.operator import Case, KernelCall, Operator
from tests.reference import kthvalue as reference

from .median import SIZES, TYPES, kernel_options


def call(x, **options):
    expected = [
        reference.forward(x.values, None, **options),
        reference.indices(x.values, **options),
    ]
    return KernelCall("KthValue", kernel_options(**options), [x], expected)


def _case(shape, k, axis, keepdims=False, dtypes=SIZES, **marks):
    name = f"{'x'.join(map(str, shape))}-k{k}-axis{axis}"
    return Case(name, (shape,), {"k": k, "axis": axis, "keepdims": keepdims}, dtypes, **marks)


class KthValue(Operator):
    name = "kthvalue"
    reference = reference
    cases = (
        _case((3, 5, 4), 2, 1, dtypes=TYPES, quick=True, framework=True),
        _case((), 1, -1, quick=True),
        _case((0, 4), 4, 1, quick=True),
        _case((70, 3), 70, 0, keepdims=True, quick=True),
        _case((2, 3000), 7, -1),
    )

    def function(self, ms_ops, options):
        k, axis, keepdims = options["k"], options["axis"], options["keepdims"]

        def values(x):
            return ms_ops.kthvalue(x, k, axis, keepdims)[0]

        return values

    def kernel_calls(self, case, inputs, rng):
        yield call(inputs[0], **case.options)


OPERATOR = KthValue()
