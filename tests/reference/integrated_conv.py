"""With `mask`, a pair (input, pos_add), that pair decides which taps are open."""

import numpy as np


def _taps(x, pos_add, compute, mask):
    """For each tap: its index in the weights, its sources in the padded `src`, relu's argument,
    and where relu is open."""
    mask_x, mask_add = (np.real(each).astype(compute) for each in mask or (x, pos_add))
    window, image = pos_add.shape[1:], x.shape[2:]
    (src, dest), (mask_src, mask_dest) = _padded_halves(x, window), _padded_halves(mask_x, window)
    for tap in np.ndindex(window):
        weight = (slice(None), *tap, *[np.newaxis] * len(image))
        sources = (..., *(slice(start, start + size) for start, size in zip(tap, image)))
        closed = (mask_src[sources] + mask_dest) + mask_add[weight] < 0
        yield weight, sources, (src[sources] + dest) + pos_add[weight], ~closed


def _padded_halves(x, window):
    src, dest = np.split(x, 2, axis=1)
    return np.pad(src, [(0, 0), (0, 0), *((size // 2,) * 2 for size in window)]), dest


def forward(x, pos_add, pos_mul, compute, mask=None):
    return sum(
        pos_mul[weight] * np.where(is_open, argument, 0)
        for weight, _, argument, is_open in _taps(x, pos_add, compute, mask)
    )


def backward(x, pos_add, pos_mul, dout, compute, mask=None):
    window, pixels = pos_add.shape[1:], (0, *range(2, x.ndim))
    dsrc, ddest = _padded_halves(np.zeros_like(x), window)
    dadd, dmul = np.zeros_like(pos_add), np.zeros_like(pos_mul)
    for weight, sources, argument, is_open in _taps(x, pos_add, compute, mask):
        by_argument = np.where(is_open, dout * pos_mul[weight], 0)
        dsrc[sources] += by_argument
        ddest += by_argument
        dadd[weight] = by_argument.sum(pixels, keepdims=True)[0]
        dmul[weight] = np.where(is_open, dout * argument, 0).sum(pixels, keepdims=True)[0]
    inside = (..., *(slice(k // 2, k // 2 + size) for k, size in zip(window, x.shape[2:])))
    return np.concatenate([dsrc[inside], ddest], axis=1), dadd, dmul
