"""From a stable sort. Values may be complex, for the complex step; their real parts decide."""

import numpy as np

from .median import as_rows, from_rows, shaped


def _as_meant(position, q, step):
    """The nearest multiple of `step`, if rounding q to float32 or float64 explains the distance."""
    q = np.real(q).reshape((-1,) + (1,) * (position.ndim - 1))
    was_float32 = (q == q.astype(np.float32)) & (q * 4096 % 1 != 0)
    nearest = np.rint(position.real / step) * step
    is_near = abs(position.real - nearest) <= position.real * np.where(was_float32, 2**-23, 2**-51)
    return position + np.where(is_near, nearest - position.real, 0)


def saved_indices(x, q, axis=None, method="linear", ignore_nan=False, **_):
    """The positions of the lower and the upper element, the count of numbers, and the upper one's
    weight. Each has the shape (q.size, *kept axes)."""
    keys = np.real(as_rows(x, axis))
    order, numbers = np.argsort(keys, axis=-1, kind="stable"), np.sum(keys == keys, axis=-1)
    is_nan = numbers == 0 if ignore_nan else numbers < keys.shape[-1]
    position = np.multiply.outer(np.ravel(q), numbers - 1)
    meant = _as_meant(position, np.ravel(q), 0.5 if method == "nearest" else 1)
    between = np.real(position if method == "linear" else meant)
    down, up, near = (each(between) for each in (np.floor, np.ceil, np.rint))
    ranks = {"lower": (down, down), "higher": (up, up), "nearest": (near, near)}
    lower, upper = (
        np.take_along_axis(order[None], np.where(is_nan, numbers, rank).astype(int)[..., None], -1)[
            ..., 0
        ]
        for rank in ranks.get(method, (down, up))
    )
    weight = np.where(lower == upper, 0, meant - down if method == "linear" else 0.5)
    return lower, upper, np.broadcast_to(numbers, lower.shape), weight


def _read(x, positions, axis):
    return np.take_along_axis(as_rows(x, axis)[None], positions[..., None], -1)[..., 0]


def as_result(values, x, q, axis=None, keepdims=False, **_):
    """From the shape of the saved indices."""
    one = shaped(np.zeros(values.shape[1:]), x, axis, keepdims)
    return values.reshape(np.shape(q) + one.shape)


@np.errstate(invalid="ignore")
def forward(x, q, compute, **options):
    lower, upper, _, weight = saved_indices(x, q, **options)
    a, b = (_read(x, each, options.get("axis")) for each in (lower, upper))
    blend = np.where(weight == 1, b, a * (1 - weight) + b * weight)
    return as_result(np.where((weight == 0) | (a == b), a, blend), x, q, **options)


@np.errstate(invalid="ignore")
def backward(x, q, dout, compute, **options):
    lower, upper, numbers, weight = saved_indices(x, q, **options)
    axis, dout = options.get("axis"), np.reshape(dout, lower.shape)
    positions = np.arange(as_rows(x, axis).shape[-1])
    dx = sum(
        np.sum(np.where(positions == at[..., None], (share * dout)[..., None], 0), 0)
        for at, share in ((lower, 1 - weight), (upper, weight))
    )
    step = np.where(lower == upper, 0, _read(x, upper, axis) - _read(x, lower, axis))
    slopes = dout * step * (numbers - 1) * (options.get("method", "linear") == "linear")
    return from_rows(dx, x, axis), np.sum(slopes, tuple(range(1, slopes.ndim))).reshape(np.shape(q))
