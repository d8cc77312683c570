import functools

import numpy as np


def _serving_batch(function):
    """A batch norm is a group norm of one sample, whose planes are those of all the samples."""

    def as_one_sample(x):
        return x if np.ndim(x) < 2 else np.moveaxis(x, 0, 1)[None]

    def as_batch(x):
        return x if x.ndim < 2 else np.moveaxis(x[0], 1, 0)

    @functools.wraps(function)
    def serve(x, *arrays, kind, size, **options):
        if kind != "batch":
            return function(x, *arrays, kind=kind, size=size, **options)
        arrays = map(as_one_sample, (x, *arrays))
        found = function(*arrays, kind="group", size=x.shape[1], **options)
        return tuple(map(as_batch, found)) if isinstance(found, tuple) else as_batch(found)

    return serve


def batch_statistics(x):
    """Each channel's mean and unbiased variance, which are 0 for an empty batch."""
    if x.size == 0:
        return np.zeros((2, x.shape[1]))
    rows = np.moveaxis(x, 1, 0).reshape(x.shape[1], -1)
    return rows.mean(1), rows.var(1, ddof=1)


def frozen(x, mean, variance, weight=1, bias=0, *, eps):
    """A batch norm with given statistics."""
    out = (np.moveaxis(x, 1, -1) - mean) / np.sqrt(variance + eps) * weight + bias
    return np.moveaxis(out, -1, 1)


def _rows(x, kind, size):
    """x with a row along its last axis, and the shape that makes a parameter broadcast to x."""
    if kind == "group":
        length = np.prod(x.shape[1:], dtype=int) // size
        return x.reshape(len(x), size, length), x.shape[1:2] + (1,) * (x.ndim - 2)
    leading = x.shape[: x.ndim - len(size)]
    return x.reshape(*leading, np.prod(size, dtype=int)), size


def _mean(rows):
    return rows.sum(-1, keepdims=True) / max(rows.shape[-1], 1)


def moments(x, kind, size, eps):
    """The normalized rows, and their inverse deviations."""
    rows = _rows(x, kind, size)[0]
    centred = rows if kind == "rms" else rows - _mean(rows)
    inverse = (_mean(centred * centred) + eps) ** -0.5
    return centred * inverse, inverse


@_serving_batch
def scaled_mean(x, values, kind, size, eps):
    normalized, inverse = moments(x, kind, size, eps)
    mean = inverse * _mean(values.reshape(normalized.shape))
    return np.broadcast_to(mean, normalized.shape).reshape(x.shape)


@_serving_batch
def forward(x, *parameters, compute, kind, size, eps):
    out, shape = moments(x, kind, size, eps)[0].reshape(x.shape), _rows(x, kind, size)[1]
    for operation, parameter in zip((np.multiply, np.add), parameters):
        out = operation(out, parameter.reshape(shape))
    return out


@_serving_batch
def all_gradients(x, weight, dout, kind, size, eps):
    """Those of x, the weight and the bias, even if there are none."""
    (n, inverse), shape = moments(x, kind, size, eps), _rows(x, kind, size)[1]
    dn = (dout if weight is None else dout * weight.reshape(shape)).reshape(n.shape)
    dx = inverse * (dn - n * _mean(dn * n) - (0 if kind == "rms" else _mean(dn)))
    summed = (0, *range(2, x.ndim)) if kind == "group" else tuple(range(x.ndim - len(size)))
    return dx.reshape(x.shape), (dout * n.reshape(x.shape)).sum(summed), dout.sum(summed)


def backward(x, *rest, compute, **options):
    *parameters, dout = rest
    weight = parameters[0] if parameters else None
    return all_gradients(x, weight, dout, **options)[: len(rest)]
