import numpy as np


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


def scaled_mean(x, values, kind, size, eps):
    normalized, inverse = moments(x, kind, size, eps)
    mean = inverse * _mean(values.reshape(normalized.shape))
    return np.broadcast_to(mean, normalized.shape).reshape(x.shape)


def forward(x, *parameters, compute, kind, size, eps):
    out, shape = moments(x, kind, size, eps)[0].reshape(x.shape), _rows(x, kind, size)[1]
    for operation, parameter in zip((np.multiply, np.add), parameters):
        out = operation(out, parameter.reshape(shape))
    return out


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
