"""A stable sort of every window. A source of -1 is the zero padding."""

import math

import numpy as np

_NUMPY_MODES = {"replicate": "edge", "circular": "wrap", "zeros": "constant"}


def _planes(x):
    """With a zero after each plane's pixels, which source -1 reads."""
    flat = x.reshape(*x.shape[:2], math.prod(x.shape[2:]))
    return np.pad(flat, [(0, 0), (0, 0), (0, 1)])


def windows(size, kernel_size, padding_mode):
    """For each pixel, the source of each tap."""
    window = np.broadcast_to(kernel_size, len(size))
    numbered = np.arange(1, math.prod(size) + 1).reshape(size)
    mode = _NUMPY_MODES.get(padding_mode, padding_mode)
    padded = np.pad(numbered, [(each // 2, each // 2) for each in window], mode) - 1
    return np.lib.stride_tricks.sliding_window_view(padded, window).reshape(numbered.size, -1)


def sources(x, kernel_size, padding_mode="replicate"):
    if x.size == 0:
        return np.zeros(x.shape, int)
    taps = windows(x.shape[2:], kernel_size, padding_mode)
    keys = np.real(_planes(x))[:, :, taps]
    middle = np.argsort(keys, axis=-1, kind="stable")[..., taps.shape[1] // 2]
    is_nan = keys != keys
    chosen = np.where(is_nan.any(-1), is_nan.argmax(-1), middle)
    return taps[np.arange(len(taps)), chosen].reshape(x.shape)


def gather(values, found):
    return np.take_along_axis(_planes(values), _planes(found)[..., :-1], -1).reshape(found.shape)


def scatter(dout, found):
    sums = np.zeros_like(_planes(dout))
    batch, channel, _ = np.indices(sums.shape, sparse=True)
    np.add.at(sums, (batch, channel, _planes(found)), _planes(dout))
    return sums[..., :-1].reshape(found.shape)


def forward(x, compute, **options):
    return gather(x, sources(x, **options))


def backward(x, dout, compute, **options):
    return (scatter(dout, sources(x, **options)),)
