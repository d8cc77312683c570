import numpy as np

from .median import as_rows, from_rows, shaped


def _positions(rows, k):
    return np.argsort(np.real(rows), axis=-1, kind="stable")[..., k - 1 : k]


def indices(x, k, axis=-1, keepdims=False):
    return shaped(_positions(as_rows(x, axis), k)[..., 0], x, axis, keepdims)


def forward(x, compute, k, axis=-1, keepdims=False):
    rows = as_rows(x, axis)
    return shaped(np.take_along_axis(rows, _positions(rows, k), -1)[..., 0], x, axis, keepdims)


def backward(x, dout, compute, k, axis=-1, keepdims=False):
    rows = as_rows(x, axis)
    is_read = np.arange(rows.shape[-1]) == _positions(rows, k)
    return (from_rows(is_read * np.reshape(dout, (*rows.shape[:-1], 1)), x, axis),)
