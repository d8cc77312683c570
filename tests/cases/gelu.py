from typing import ClassVar

from tests.harness.arrays import normal
from tests.harness.operator import Case, KernelCall, Operator
from tests.reference import gelu as reference


def _case(shape, approximate, **marks):
    name = f"{'x'.join(map(str, shape))}-{approximate}"
    return Case(name, (shape,), {"approximate": approximate}, **marks)


class Gelu(Operator):
    name = "gelu"
    reference = reference
    wide_accesses: ClassVar = {"gelu_kernel": ("LDG", "STG")}
    cases = (
        _case((3, 5, 4), "none", quick=True, framework=True),
        _case((67,), "tanh", quick=True, framework=True),
        _case((), "none", quick=True),
        _case((0, 3), "tanh", quick=True),
        _case((3, 2777), "none"),
        _case((8200,), "tanh"),
    )

    def function(self, ms_ops, options):
        approximate = options["approximate"]

        def call(x):
            return ms_ops.gelu(x, approximate)

        return call

    def kernel_calls(self, case, inputs, rng):
        yield KernelCall("Gelu", case.options, inputs, [self.forward(case, inputs)])
        dout = normal(rng, inputs[0].shape, inputs[0].dtype)
        options = {**case.options, "order": 1}
        yield KernelCall("GeluGrad", options, [*inputs, dout], self.backward(case, inputs, dout))


OPERATOR = Gelu()
