import numpy as np


def _axes(x, axis):
    named = range(x.ndim) if axis is None else np.atleast_1d(axis)
    return sorted(int(each) % x.ndim for each in named) if x.ndim else []


def as_rows(x, axis):
    """The reduced axes as one, last."""
    axes = _axes(x, axis)
    kept = [size for each, size in enumerate(x.shape) if each not in axes]
    moved = np.moveaxis(x, axes, range(len(kept), x.ndim))
    return moved.reshape(*kept, int(np.prod(moved.shape[len(kept) :])))


def from_rows(rows, x, axis):
    axes = _axes(x, axis)
    moved = rows.reshape([*rows.shape[:-1], *(x.shape[each] for each in axes)])
    return np.moveaxis(moved, range(x.ndim - len(axes), x.ndim), axes)


def shaped(results, x, axis, keepdims):
    return np.expand_dims(results, _axes(x, axis)) if keepdims else np.asarray(results)


def _positions(rows, method, ignore_nan):
    """Those of the lower and the upper element, which differ only in a midpoint."""
    keys = np.real(rows)
    order = np.argsort(keys, axis=-1, kind="stable")
    numbers = np.sum(keys == keys, axis=-1, keepdims=True)
    is_nan = numbers == 0 if ignore_nan else numbers < keys.shape[-1]
    lower, higher = (numbers - 1) // 2, numbers // 2
    ranks = {"lower": (lower, lower), "higher": (higher, higher), "midpoint": (lower, higher)}
    return [
        np.take_along_axis(order, np.where(is_nan, numbers, rank), -1) for rank in ranks[method]
    ]


def _weights(rows, axis, method, ignore_nan):
    """Each element's part in its row's median."""
    keys, weights = np.real(rows), 0
    for position in _positions(rows, method, ignore_nan):
        if isinstance(axis, int):
            counted = np.arange(rows.shape[-1]) == position
        else:
            value = np.take_along_axis(keys, position, -1)
            counted = (keys == value) | ((keys != keys) & (value != value))
        weights = weights + counted / counted.sum(-1, keepdims=True) / 2
    return weights


def values_and_indices(x, axis=-1, keepdims=False, method="lower", ignore_nan=False):
    rows = as_rows(x, axis)
    positions = _positions(rows, method, ignore_nan)
    lower, upper = (np.take_along_axis(rows, each, -1)[..., 0] for each in positions)
    with np.errstate(invalid="ignore"):
        values = (
            np.where(lower == upper, lower, lower / 2 + upper / 2)
            if method == "midpoint"
            else lower
        )
    return shaped(values, x, axis, keepdims), shaped(positions[0][..., 0], x, axis, keepdims)


def derivative(x, direction, axis=-1, keepdims=False, method="lower", ignore_nan=False):
    weights = _weights(as_rows(x, axis), axis, method, ignore_nan)
    return shaped(np.sum(weights * as_rows(direction, axis), -1), x, axis, keepdims)


def forward(x, compute, **options):
    values = values_and_indices(np.real(x), **options)[0]
    return values + 1j * derivative(x, np.imag(x), **options) if np.iscomplexobj(x) else values


def backward(x, dout, compute, axis=-1, keepdims=False, method="lower", ignore_nan=False):
    weights = _weights(as_rows(x, axis), axis, method, ignore_nan)
    return (from_rows(weights * np.reshape(dout, (*weights.shape[:-1], 1)), x, axis),)
