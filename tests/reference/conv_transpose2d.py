import numpy as np

from .conv2d import bias_gradient, convolve, input_gradient, weight_gradient, with_bias


def forward(x, weight, bias, compute, stride=1, padding=0, output_padding=0, groups=1, dilation=1):
    extent = (np.array(weight.shape[2:]) - 1) * dilation + 1
    sizes = (np.array(x.shape[2:]) - 1) * stride + extent + output_padding - 2 * np.array(padding)
    shape = (len(x), weight.shape[1] * groups, *sizes)
    options = {"stride": stride, "padding": padding, "dilation": dilation}
    return with_bias(input_gradient(shape, weight, x, groups, **options), bias)


def backward(x, weight, bias, dout, compute, output_padding=0, **options):
    dx = convolve(dout, weight, outputs=x.shape[2:], **options)
    return dx, weight_gradient(dout, weight.shape, x, **options), bias_gradient(dout)
