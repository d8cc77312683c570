from functools import partial

from tests.harness.operator import KernelCall
from tests.reference import conv_transpose2d as reference

from .conv2d import Conv2d, as_kernels_take, conv_case, kernel_options

_case = partial(conv_case, transposed=True)


class ConvTranspose2d(Conv2d):
    name = "conv_transpose2d"
    reference = reference
    cases = (
        _case((2, 2, 2, 3), 3, (3, 2), True, True, stride=(2, 1), padding=1, output_padding=(1, 0)),
        # The result has room for a further window.
        _case((2, 4, 3, 3), 2, (2, 2), True, True, dilation=3, output_padding=2, groups=2),
        _case((2, 0, 3, 3), 2, (3, 3)),
        _case((2, 21, 17, 33), 19, (4, 4), stride=2, padding=1),
        _case((3, 9, 5, 6), 9, (2, 3), True, stride=3, output_padding=2, groups=9),
        _case((3, 9, 5, 6), 9, (3, 3), groups=9),
        _case((3, 9, 5, 6), 7, (1, 1)),
        # Windows that abut, over several blocks of columns.
        _case((3, 5, 9, 37), 20, (4, 4), True, stride=4),
        _case((2, 6, 3, 2, 19), 4, (2, 3, 2), True, stride=(2, 3, 2), groups=2),
        _case((1, 3, 40), 2, (200,), stride=7),
    )

    def function(self, ms_ops, options):
        defaults = {"stride": 1, "padding": 0, "output_padding": 0, "groups": 1, "dilation": 1}
        stride, padding, extra, groups, dilation = {**defaults, **options}.values()

        def call(x, weight, bias):
            return ms_ops.conv_transpose2d(
                x, weight, bias, stride, padding, extra, groups, dilation
            )

        return call

    def kernel_calls(self, case, inputs, rng):
        inputs = as_kernels_take(inputs)
        options = kernel_options(len(inputs[0].shape) - 2, **case.options)
        yield KernelCall("ConvTranspose", options, inputs, [self.forward(case, inputs)])


OPERATOR = ConvTranspose2d()
