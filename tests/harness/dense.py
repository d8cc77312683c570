"""dense as an Operator, for the shared tests that need no kernel. It has none of its own."""

from tests.reference import dense as reference

from .operator import Case, Operator


class Dense(Operator):
    name = "dense"
    reference = reference
    cases = (Case("2x3x4-gelu", ((2, 3, 4), (5, 4), (5,)), {"activation": "gelu"}),)

    def function(self, ms_ops, options):
        activation = options["activation"]

        def call(x, weight, bias):
            return ms_ops.dense(x, weight, bias, activation)

        return call


DENSE = Dense()
