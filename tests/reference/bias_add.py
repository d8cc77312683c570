import math

import numpy as np

_GELU_SCALE, _GELU_CUBIC = np.sqrt(2 / np.pi), 0.044715


def _normal_distribution(z):
    """The distribution function and the density, to first order in a complex step."""
    density = np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
    real = np.vectorize(math.erfc, [float])(-np.real(z) / np.sqrt(2)) / 2
    return real + (z - np.real(z)) * np.real(density), density


def activate(z, activation):
    """The activation's value and slope."""
    if activation is None:
        return z, np.ones_like(z)
    if activation == "relu":
        closed = np.real(z) <= 0
        return np.where(closed, 0, z), np.where(closed, 0.0, 1.0)
    if activation == "silu":
        gate = 1 / (1 + np.exp(-z))
        return z * gate, gate + z * gate * (1 - gate)
    if activation == "gelu_erf":
        below, density = _normal_distribution(z)
        return z * below, below + z * density
    # (1 + tanh(u)) / 2, which would cancel in the left tail.
    gate = 1 / (1 + np.exp(-2 * _GELU_SCALE * (z + _GELU_CUBIC * z**3)))
    inner_slope = 2 * _GELU_SCALE * (1 + 3 * _GELU_CUBIC * z**2)
    return z * gate, gate + z * gate * (1 - gate) * inner_slope


def _other_axes(x, data_format):
    channel = x.ndim - 1 if data_format == "NHWC" else 1
    return tuple(axis for axis in range(x.ndim) if axis != channel)


# Rounding a sum never changes its sign, so relu's mask is the same in every compute type.
def forward(x, bias, compute, data_format="NCHW", activation=None):
    return activate(x + np.expand_dims(bias, _other_axes(x, data_format)), activation)[0]


def backward(x, bias, dout, compute, data_format="NCHW", activation=None):
    axes = _other_axes(x, data_format)
    dx = dout * activate(x + np.expand_dims(bias, axes), activation)[1]
    return dx, dx.sum(axes)
