from tests.harness.arrays import normal
from tests.harness.operator import Case, KernelCall, Operator
from tests.reference import softmax as reference


def _case(form, shape, axis, **marks):
    name = f"{form}-{'x'.join(map(str, shape))}-axis{axis}"
    return Case(name, (shape,), {"form": form, "axis": axis}, **marks)


def kernel_options(form, axis):
    counted = {"axis": -1 - axis, "counted": "from_last"} if axis < 0 else {"axis": axis}
    return {"form": form, **counted}


class Softmax(Operator):
    name = "softmax"
    reference = reference
    cases = (
        # First, since the shared tests differentiate a result's sum, which for softmax is constant.
        _case("log_softmax", (3, 2, 7), -1, quick=True, framework=True),
        _case("softmax", (2, 5, 19), 1, quick=True, framework=True),
        _case("softmax", (3, 37), -1, quick=True, framework=True),
        _case("log_softmax", (40, 3), 0, quick=True),
        _case("softmax", (), 0, quick=True),
        _case("softmax", (0, 4), 1, quick=True),
        _case("log_softmax", (3, 0, 2), 1),
        _case("softmax", (70, 600), 1),
        _case("softmax", (37, 21), 1, quick=True),
        _case("softmax", (37, 4, 3), 1),
        # Several bands of columns, and columns too long to copy.
        _case("softmax", (2, 5, 531), 1),
        _case("softmax", (5, 83, 2), 1),
        _case("softmax", (70_000, 3), 0, dtypes=("float32",)),
        _case("log_softmax", (3, 700, 35), -2, dtypes=("float32",)),
        # Too long to remember the exponentials.
        _case("softmax", (270_000,), 0, dtypes=("float32",)),
    )

    def function(self, ms_ops, options):
        apply = ms_ops.softmax if options["form"] == "softmax" else ms_ops.log_softmax
        axis = options["axis"]

        def call(x):
            return apply(x, axis)

        return call

    def kernel_calls(self, case, inputs, rng):
        (x,), axis = inputs, case.options["axis"]
        yield KernelCall(
            "Softmax", kernel_options(**case.options), inputs, [self.forward(case, inputs)]
        )
        dout = normal(rng, x.shape, x.dtype)
        for form in (case.options["form"], "centred"):
            expected = reference.backward(x.values, dout.values, None, form, axis)
            yield KernelCall("SoftmaxGrad", kernel_options(form, axis), [x, dout], expected)


OPERATOR = Softmax()
