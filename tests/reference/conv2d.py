"""A convolution over any number of axes, one tap at a time."""

import numpy as np


def _per_axis(value, axes):
    return np.broadcast_to(value, axes)


def _layout(shape, window, stride=1, padding=0, dilation=1, outputs=None):
    """The zeros round each axis, and for each tap its index and the slice of the padded input that
    it reads. `padding` may also be a pair for each axis."""
    axes = len(window)
    stride, dilation = _per_axis(stride, axes), _per_axis(dilation, axes)
    extent = (np.array(window) - 1) * dilation + 1
    if isinstance(padding, str):
        total = np.maximum((np.array(shape) - 1) // stride * stride + extent - shape, 0)
        total *= padding == "same"
        widths = np.stack([total // 2, total - total // 2], 1)
    else:
        widths = np.broadcast_to(np.reshape(padding, (-1, np.ndim(padding) or 1)), (axes, 2))
    if outputs is None:
        outputs = (shape + widths.sum(1) - extent) // stride + 1
    taps = [
        ((..., *tap), (..., *map(slice, tap * dilation, tap * dilation + outputs * stride, stride)))
        for tap in np.ndindex(*window)
    ]
    return [(0, 0), (0, 0), *widths], taps


def _by_group(array, axis, groups):
    shape = array.shape
    return array.reshape(*shape[:axis], groups, shape[axis] // groups, *shape[axis + 1 :])


def _contract(formula, first, second):
    return np.einsum(formula, first, second, optimize=first.size > 2000)


def _merged(array):
    batch, groups, channels, *sizes = array.shape
    return array.reshape(batch, groups * channels, *sizes)


def convolve(x, weight, groups=1, **options):
    widths, taps = _layout(x.shape[2:], weight.shape[2:], **options)
    padded, filters = _by_group(np.pad(x, widths), 1, groups), _by_group(weight, 0, groups)
    return _merged(sum(_contract("ngi...,goi->ngo...", padded[at], filters[t]) for t, at in taps))


def input_gradient(shape, weight, dout, groups=1, **options):
    widths, taps = _layout(shape[2:], weight.shape[2:], outputs=dout.shape[2:], **options)
    padded = _by_group(np.pad(np.zeros(shape, np.result_type(weight, dout)), widths), 1, groups)
    dout, filters = _by_group(dout, 1, groups), _by_group(weight, 0, groups)
    for tap, at in taps:
        padded[at] += _contract("ngo...,goi->ngi...", dout, filters[tap])
    return _merged(padded)[tuple(slice(x, x + size) for (x, _), size in zip(widths, shape))]


def weight_gradient(x, shape, dout, groups=1, **options):
    widths, taps = _layout(x.shape[2:], shape[2:], outputs=dout.shape[2:], **options)
    padded, dout = _by_group(np.pad(x, widths), 1, groups), _by_group(dout, 1, groups)
    at_all = "xyz"[: len(shape) - 2]
    sums = [_contract(f"ngo{at_all},ngi{at_all}->goi", dout, padded[at]) for _, at in taps]
    return np.stack(sums, -1).reshape(shape)


def with_bias(out, bias):
    return out + bias.reshape(-1, *[1] * (out.ndim - 2))


def bias_gradient(dout):
    return dout.sum((0, *range(2, dout.ndim)))


def forward(x, weight, bias, compute, **options):
    return with_bias(convolve(x, weight, **options), bias)


def backward(x, weight, bias, dout, compute, **options):
    dx = input_gradient(x.shape, weight, dout, **options)
    return dx, weight_gradient(x, weight.shape, dout, **options), bias_gradient(dout)
