from typing import ClassVar

import numpy as np

from tests.harness.arrays import FLOATS, HALVES, compute_type, normal
from tests.harness.operator import Case, KernelCall, Operator
from tests.reference import weighted_sum as reference


def _case(count, shape, **marks):
    name = f"{count}-of-{'x'.join(map(str, shape)) or 'scalar'}"
    return Case(name, (*[shape] * count, (count,)), **marks)


class WeightedSum(Operator):
    name = "weighted_sum"
    reference = reference
    wide_accesses: ClassVar = {"(for|back)ward_kernel.*Mix": ("LDG", "STG")}
    parameters = (3,)
    batched = (0, 1, 2)
    cases = (
        _case(3, (4, 5, 7), quick=True, framework=True),
        _case(1, (9, 3), quick=True, framework=True),
        _case(7, (2, 70), dtypes=FLOATS[1:3], quick=True),
        _case(2, (4200,), quick=True),
        _case(2, (0, 3), quick=True, framework=True),
        _case(12, ()),
        _case(64, (3, 50), dtypes=FLOATS[::3]),
        _case(8, (3, 6007), dtypes=FLOATS[1:3]),
        _case(3, (5, 25013)),
    )

    def inputs(self, case, rng, dtype):
        *shapes, count = case.shapes
        return [*(normal(rng, s, dtype) for s in shapes), normal(rng, count, compute_type(dtype))]

    def function(self, ms_ops, options):
        def call(*operands):
            return ms_ops.weighted_sum(operands[:-1], operands[-1])

        return call

    def kernel_calls(self, case, inputs, rng):
        yield from self._calls(case, inputs, rng)
        first, *others, weights = inputs
        if first.dtype in HALVES and others and case.quick:
            wide = normal(rng, first.shape, "float32")
            yield from self._calls(case, [wide, *others, weights], rng)
            yield from self._calls(case, [first, *others[1:], wide, weights], rng)

    def _calls(self, case, inputs, rng):
        out = self.forward(case, inputs)
        yield KernelCall("WeightedSum", {}, inputs, [out])
        yield KernelCall("WeightedSumInPlace", {}, inputs, [out])
        dout = normal(rng, inputs[0].shape, inputs[0].dtype)
        *dinputs, dweights = self.backward(case, inputs, dout)
        for grad_on_w, expected in ((True, dweights), (False, np.zeros_like(dweights))):
            options = {"grad_on_w": grad_on_w}
            yield KernelCall("WeightedSumGrad", options, [*inputs, dout], [*dinputs, expected])


OPERATOR = WeightedSum()
