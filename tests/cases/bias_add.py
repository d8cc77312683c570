from typing import ClassVar

from tests.harness.arrays import FLOATS, normal
from tests.harness.operator import Case, KernelCall, Operator
from tests.reference import bias_add as reference


def _case(shape, data_format="NCHW", activation=None, **marks):
    channels = shape[-1] if data_format == "NHWC" else shape[1]
    return Case(
        f"{'x'.join(map(str, shape))}-{data_format}-{activation}",
        (shape, (channels,)),
        {"data_format": data_format, "activation": activation},
        **{"dtypes": FLOATS if activation else (*FLOATS, "int32", "int64"), **marks},
    )


class BiasAdd(Operator):
    name = "bias_add"
    reference = reference
    parameters = (1,)
    wide_accesses: ClassVar = {
        "forward_kernel.*Activation": ("LDG", "STG"),
        "planes_kernel|rows_kernel": ("LDG",),
    }
    cases = (
        _case((3, 5, 4), activation="gelu", quick=True, framework=True),
        _case((2, 3, 4, 5), "NHWC", quick=True, framework=True),
        _case((2, 5, 9, 11), activation="relu", quick=True, framework=True),
        _case((37, 70), activation="silu", quick=True),
        _case((0, 4, 3), quick=True),
        _case((3, 2, 261), activation="relu", quick=True),
        _case((2, 3, 16, 16), quick=True),
        _case((3, 0, 2), activation="relu"),
        _case((2, 3, 0), activation="gelu"),
        _case((1, 1)),
        # Planes that just fill a vector, or a warp's packs, in each type.
        *(_case((2, 3, size), activation="silu") for size in (4, 8, 16, 17, 64, 128)),
        _case((8, 2, 256), activation="relu"),
        *(_case((2, 2, 300), activation=each) for each in ("gelu", "gelu_erf", "silu")),
        _case((2, 2, 3, 7, 7), "NCDHW", "gelu"),
        _case((9, 45, 7, 7), activation="relu"),
        _case((3, 41, 43, 3), "NHWC", "relu"),
        _case((2500, 1)),
        _case((1, 2100), "NHWC", "gelu"),
        _case((70, 516)),
        _case((1, 2, 131, 129), activation="relu"),
        _case((16, 24, 33, 35), dtypes=("float32",)),
        _case((150, 1101), activation="relu", dtypes=("float16", "float64")),
        _case((2, 201, 203, 3), "NHWC", "silu", dtypes=("float32",)),
    )

    def function(self, ms_ops, options):
        data_format, activation = options["data_format"], options["activation"]

        def call(x, bias):
            return ms_ops.bias_add(x, bias, data_format, activation)

        return call

    def kernel_calls(self, case, inputs, rng):
        yield KernelCall("BiasAdd", case.options, inputs, [self.forward(case, inputs)])
        dout = normal(rng, inputs[0].shape, inputs[0].dtype)
        dx, dbias = self.backward(case, inputs, dout)
        if case.options["activation"] is None:
            yield KernelCall("BiasAddGrad", case.options, [dout], [dbias])
        else:
            options = {**case.options, "order": 1}
            yield KernelCall("BiasActivationGrad", options, [*inputs, dout], [dx, dbias])


OPERATOR = BiasAdd()
