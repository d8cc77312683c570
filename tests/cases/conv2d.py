"""The kernels' cases have one to three spatial axes. Only those with two go through MindSpore."""

from typing import ClassVar

import numpy as np

from tests.harness.arrays import FLOATS, Array, compute_type, normal
from tests.harness.operator import Case, KernelCall, Operator
from tests.reference import conv2d as reference

_PER_AXIS = ("stride", "dilation", "padding_before", "padding_after", "output_padding")


def conv_case(shape, outputs, window, quick=False, framework=False, transposed=False, **options):
    groups = options.get("groups", 1)
    channels = (shape[1], outputs // groups) if transposed else (outputs, shape[1] // groups)
    words = ["x".join(map(str, shape)), "to", outputs, "by", "x".join(map(str, window))]
    words += [f"{name}={value}".replace(" ", "") for name, value in options.items()]
    dtypes = FLOATS if framework else ("float32", "float64")
    shapes = shape, (*channels, *window), (outputs,)
    return Case("-".join(map(str, words)), shapes, options, dtypes, quick, framework)


def kernel_options(axes, stride=1, padding=0, dilation=1, groups=1, output_padding=0):
    widths = np.reshape(0 if isinstance(padding, str) else padding, (-1, np.ndim(padding) or 1))
    options = {"spatial_axes": axes, "groups": groups, "same": padding == "same"}
    for name, value in zip(_PER_AXIS, (stride, dilation, *widths.T[[0, -1]], output_padding)):
        options.update({f"{name}_{i}": int(x) for i, x in enumerate(np.broadcast_to(value, axes))})
    return options


def as_kernels_take(inputs):
    """Half types reach them as float32."""
    return [Array(each.values, compute_type(each.dtype)) for each in inputs]


class Conv2d(Operator):
    name = "conv2d"
    reference = reference
    parameters = (1, 2)
    has_cuda_kernels = False
    widest_on_gpu = "float32"
    costly_options: ClassVar = {f"{name}_{axis}": 40 for name in _PER_AXIS for axis in range(3)}
    cases = (
        conv_case((2, 2, 4, 3), 3, (3, 2), True, True, padding=1, stride=(2, 1)),
        conv_case((2, 4, 5, 6), 4, (2, 3), True, True, padding="same", dilation=(1, 2), groups=4),
        conv_case((0, 2, 3, 3), 2, (1, 1), True),
        conv_case((2, 0, 3, 3), 2, (3, 3)),
        conv_case((2, 2, 3, 3), 0, (3, 3)),
        # A stem, patches, and a window that is larger than the image.
        conv_case((2, 3, 37, 45), 13, (7, 7), True, stride=2, padding=3),
        conv_case((3, 3, 48, 32), 7, (16, 16), stride=16),
        conv_case((5, 2, 2, 1), 3, (5, 4), True, padding=(4, 9)),
        # Several blocks of terms, of rows and of columns, with planes alone and joined.
        conv_case((2, 37, 26, 23), 101, (3, 3), padding=1),
        conv_case((23, 19, 7, 7), 20, (3, 3), True, padding=1),
        conv_case((1, 150, 5, 5), 800, (2, 2)),
        # Pointwise, which reads the input in place unless it has a stride.
        conv_case((2, 140, 23, 25), 18, (1, 1), True),
        conv_case((5, 18, 7, 7), 140, (1, 1), groups=2),
        conv_case((3, 9, 15, 16), 10, (1, 1), stride=2),
        # Groups, and depthwise with and without a multiplier.
        conv_case((2, 12, 9, 20), 9, (3, 3), groups=3, dilation=3, padding=(3, 0)),
        conv_case((2, 3, 9, 9), 6, (3, 3), groups=3, stride=2),
        conv_case((3, 19, 7, 7), 19, (7, 7), True, groups=19, padding=3),
        conv_case((2, 9, 70, 67), 9, (3, 3), groups=9, padding=1),
        conv_case((2, 10, 141, 130), 10, (3, 3), groups=10, stride=2, padding="same"),
        conv_case((90, 9, 14, 14), 9, (5, 5), groups=9, stride=2, padding=2),
        conv_case((1, 9, 20, 20), 9, (13, 13), groups=9, padding=6),
        # Signals and volumes, padded unevenly.
        conv_case((2, 1, 3001), 10, (10,), stride=5),
        conv_case((2, 4, 300), 4, (300,), groups=2, padding=((150, 149),)),
        conv_case((1, 2, 2200), 2, (2100,), groups=2, stride=3),
        conv_case(
            (2, 3, 5, 6, 7), 4, (2, 3, 2), stride=(2, 1, 3), padding=((0, 1), (2, 0), (1, 1))
        ),
        conv_case((1, 9, 4, 5, 18), 9, (3, 3, 3), groups=9, padding=1, dilation=(1, 2, 1)),
        # Many parts of the weight's sum.
        conv_case((1, 2, 400, 400), 2, (2, 1)),
    )

    def function(self, ms_ops, options):
        defaults = {"stride": 1, "padding": 0, "dilation": 1, "groups": 1}
        stride, padding, dilation, groups = {**defaults, **options}.values()

        def call(x, weight, bias):
            return ms_ops.conv2d(x, weight, bias, stride, padding, dilation, groups)

        return call

    def kernel_calls(self, case, inputs, rng):
        x, weight, bias = inputs = as_kernels_take(inputs)
        options = kernel_options(len(x.shape) - 2, **case.options)
        out = reference.convolve(x.values, weight.values, **case.options)
        dout = normal(rng, out.shape, x.dtype)
        dx, dweight, _ = self.backward(case, inputs, dout)
        yield KernelCall("Conv", options, inputs, [reference.with_bias(out, bias.values)])
        yield KernelCall("Conv", options, [x, weight], [out])
        yield KernelCall("ConvInputGrad", options, [dout, weight, x], [dx])
        yield KernelCall("ConvWeightGrad", options, [dout, weight, x], [dweight])

    def case_with_batch_first(self):
        return conv_case((2, 2, 4, 3), 2, (3, 3), padding=1)


OPERATOR = Conv2d()
