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
        conv_case((2, 32, 14, 14), (7, 7), dtypes=WIDE),
        conv_case((5, 3, 1, 1), (1, 1)),
        # Several images in one vector, in several blocks of channels and ranges of samples.
        conv_case((2, 7, 2, 3), (3, 5), quick=True, dtypes=("float16", "float64")),
        conv_case((300, 70, 1), (31,), dtypes=WIDE),
        conv_case((3, 37, 2), (3,)),
        # Images that the CPU takes whole: a window wider and taller than one, each window width,
        # and more channels than one task holds.
        conv_case((2, 3, 8, 2), (3, 5), quick=True, dtypes=WIDE),
        conv_case((1, 3, 2, 8), (7, 3), dtypes=WIDE),
        conv_case((2, 3, 9, 5), (3, 1), dtypes=("float16", "float64")),
        conv_case((2, 45, 14, 14), (3, 3)),
        # Narrow images; a single column is taken as a row.
        conv_case((2, 2, 150, 3), (5, 3), dtypes=WIDE),
        conv_case((2, 3, 70, 1), (9, 1), dtypes=WIDE),
        # Several tiles, whose sources owe gradients to each other's outputs.
        conv_case((1, 1, 7, 301), (3, 5), dtypes=("float32",), quick=True),
        conv_case((1, 2, 45, 37), (5, 5)),
        conv_case((1, 9, 70, 61), (5, 5), dtypes=WIDE),
        conv_case((1, 1, 2500), (31,)),
        conv_case((1, 16, 40, 150), (3, 3), dtypes=("float16",)),
        conv_case((1, 1, 70, 300), (13, 11), dtypes=("float32",)),
        # Rows that the CPU takes as they lie: in one band, in several, and too long for one.
        conv_case((1, 1, 8, 47), (3, 3), quick=True),
        conv_case((3, 2, 131, 77), (7, 3)),
        conv_case((1, 1, 15, 4100), (3, 3), dtypes=("float32", "bfloat16")),
        # Windows of several tap blocks, and windows beyond the image.
        conv_case((1, 1, 3, 4), (11, 13), dtypes=("float32",), quick=True),
        conv_case((2, 2, 9, 12), (31, 31), dtypes=WIDE),
        conv_case((1, 1, 40, 36), (31, 31), dtypes=("float32",)),
        conv_case((2, 3, 50), (127,), dtypes=WIDE),
        conv_case((1, 1, 700), (301,), dtypes=WIDE),
        conv_case((20, 3, 3, 2), (47, 47), dtypes=("float32",)),
        # Enough for several threads.
        conv_case((9, 24, 17, 23), (5, 3), dtypes=("float32",)),
    )

    def function(self, ms_ops, options):
        return ms_ops.integrated_conv

    def kernel_calls(self, case, inputs, rng):
        yield from self._calls(inputs, rng, mask=[])
        yield from self._calls(inputs, rng, mask=self.inputs(case, rng, inputs[0].dtype)[:2])

    def unmasked_calls(self, inputs, rng):
        return self._calls(inputs, rng, mask=[])

    def _calls(self, inputs, rng, mask):
        dtype, values = inputs[0].dtype, [each.values for each in inputs]
        decisions = {"compute": compute_type(dtype), "mask": [each.values for each in mask]}
        out = reference.forward(*values, **decisions)
        yield KernelCall("IntegratedConv", {}, [*inputs, *mask], [out])
        dout = normal(rng, out.shape, dtype)
        gradients = reference.backward(*values, dout.values, **decisions)
        yield KernelCall("IntegratedConvGrad", {}, [*inputs, dout, *mask], gradients)


OPERATOR = IntegratedConv()
