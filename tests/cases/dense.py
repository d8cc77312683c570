from dataclasses import replace

from tests.harness.arrays import Array, compute_type, normal
from tests.harness.operator import Case, KernelCall, Operator
from tests.reference import dense as reference


def _case(shape, width, activation=None, **marks):
    return Case(
        f"{'x'.join(map(str, shape))}-to-{width}-{activation}",
        (shape, (width, shape[-1]), (width,)),
        {"activation": activation},
        **{"dtypes": ("float32", "float64"), **marks},
    )


class Dense(Operator):
    name = "dense"
    reference = reference
    parameters = (2,)
    has_cuda_kernels = False
    cases = (
        _case((2, 3, 4), 5, "gelu", quick=True, framework=True),
        _case((2, 4, 19), 7, quick=True, framework=True),
        _case((70,), 9, quick=True, framework=True),
        _case((0, 4), 3, quick=True),
        _case((3, 0), 2, quick=True),
        _case((3, 4), 0),
        # Every count of rows and of vectors at the edge of a tile, on every instruction set.
        *(_case((rows, 5), width) for rows, width in enumerate((1, 8, 16, 17, 33, 49, 65), 1)),
        # Several slabs, blocks of rows and of columns, and groups of packed rows.
        _case((151, 263), 301, quick=True),
        _case((800, 40), 2100),
        # Few rows, which swap roles with the weight.
        _case((19, 140), 77, quick=True),
        # Segments of the depth, in each of the three products.
        _case((1100, 3), 5, quick=True),
        _case((5, 1030), 1100),
        # Spans within a segment, without and with other segments.
        _case((2, 4200), 2200, dtypes=("float32",)),
        _case((1, 140_000), 2, quick=True),
        _case((140_000, 2), 3),
    )

    def function(self, ms_ops, options):
        activation = options["activation"]

        def call(x, weight, bias):
            return ms_ops.dense(x, weight, bias, activation)

        return call

    def kernel_calls(self, case, inputs, rng):
        # The activation is bias_add's, and half types reach these kernels as float32.
        case = replace(case, options={})
        x, weight, bias = inputs = [Array(each.values, compute_type(each.dtype)) for each in inputs]
        out = self.forward(case, inputs)
        dout = normal(rng, out.shape, x.dtype)
        dx, dweight, _ = self.backward(case, inputs, dout)
        yield KernelCall("Dense", {}, [x, weight, bias], [out])
        yield KernelCall("Dense", {}, [x, weight], [x.values @ weight.values.T])
        yield KernelCall("DenseInputGrad", {}, [dout, weight], [dx])
        yield KernelCall("DenseWeightGrad", {}, [dout, x], [dweight])

    def case_with_batch_first(self):
        return _case((2, 3, 4), 4)


OPERATOR = Dense()
