import numpy as np

from tests.harness.arrays import compute_type, normal
from tests.harness.operator import Case, KernelCall, Operator
from tests.reference import integrated_conv as reference

WIDE = ("float32", "float64")


def conv_case(out_shape, window, **marks):
    batch, channels, *image = out_shape
    weights = (channels, *window)
    name = "-".join("x".join(map(str, shape)) for shape in (out_shape, window))
    return Case(name, ((batch, 2 * channels, *image), weights, weights), **marks)


class IntegratedConv(Operator):
    name = "integrated_conv"
    reference = reference
    parameters = (1, 2)
    cases = (
        conv_case((2, 2, 4, 5), (3, 3), quick=True, framework=True),
        conv_case((2, 3, 21), (5,), quick=True, framework=True),
        conv_case((1, 2, 3, 2), (7, 1), dtypes=WIDE, framework=True),
        conv_case((0, 3, 4, 4), (3, 3), quick=True),
        conv_case((2, 0, 5), (3,), dtypes=WIDE),
        conv_case((2, 3, 0, 4), (3, 5), dtypes=WIDE),
        # Small maps, and channels that do not fill the last vector.
        conv_case((3, 19, 7, 7), (3, 3)),
        conv_case((2, 32, 14, 14), (7, 7), dtypes=WIDE, simulate=False),
        conv_case((5, 3, 1, 1), (1, 1)),
        # Narrow images; a single column is taken as a row.
        conv_case((2, 2, 150, 3), (5, 3), dtypes=WIDE),
        conv_case((2, 3, 70, 1), (9, 1), dtypes=WIDE),
        # Several tiles, whose sources owe gradients to each other's outputs.
        conv_case((1, 1, 19, 141), (3, 5), dtypes=("float32",), quick=True),
        conv_case((1, 2, 45, 37), (5, 5)),
        conv_case((1, 1, 2500), (31,)),
        conv_case((2, 16, 40, 150), (3, 3), dtypes=("float32", "float16"), simulate=False),
        # Windows of several pieces, and windows beyond the image.
        conv_case((1, 1, 3, 4), (11, 13), dtypes=("float32",), quick=True),
        conv_case((2, 2, 9, 12), (31, 31), dtypes=WIDE),
        conv_case((1, 1, 40, 36), (31, 31), dtypes=("float32",), simulate=False),
        conv_case((2, 3, 50), (127,), dtypes=WIDE),
        conv_case((1, 1, 700), (301,), dtypes=WIDE),
        # Enough for several threads.
        conv_case((9, 24, 17, 23), (5, 3), dtypes=("float32",), simulate=False),
    )

    def function(self, ms_ops, options):
        return ms_ops.integrated_conv

    def kernel_calls(self, case, inputs, rng):
        dtype = inputs[0].dtype
        out = self.forward(case, inputs)
        dout = normal(rng, out.shape, dtype)
        yield KernelCall("IntegratedConv", {}, inputs, [out])
        yield KernelCall(
            "IntegratedConvGrad", {}, [*inputs, dout], self.backward(case, inputs, dout)
        )

        gate = self.inputs(case, rng, dtype)[:2]
        values = [each.values for each in inputs]
        gated = {"compute": np.dtype(compute_type(dtype)), "gate": [each.values for each in gate]}
        yield KernelCall(
            "IntegratedConv", {}, [*inputs, *gate], [reference.forward(*values, **gated)]
        )
        gradients = reference.backward(*values, dout.values, **gated)
        yield KernelCall("IntegratedConvGrad", {}, [*inputs, dout, *gate], gradients)


OPERATOR = IntegratedConv()
