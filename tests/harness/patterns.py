"""Values that are hard to select from."""

import math

import numpy as np

from .arrays import FLOATS, Array, storage_type

NAN, INF = math.nan, math.inf
PATTERNS = (
    *("any bits", "normal", "sorted", "reversed", "organ pipe", "constant", "two values"),
    *("extremes", "one NaN", "mostly NaN"),
)


def _extremes(dtype):
    if dtype in FLOATS:
        return np.array([-INF, -1, -0.0, 0.0, -0.0, 0.0, 1, INF])
    limits = np.iinfo(dtype)
    return np.array([limits.min, limits.min + 1, 0, limits.max - 1, limits.max, limits.max])


def draw(rng, pattern, shape, dtype):
    """Rows of `shape` that follow `pattern`. Integers have their largest value for NaN."""
    stored = storage_type(dtype)
    bits = np.frombuffer(rng.bytes(math.prod(shape) * stored.itemsize), stored).reshape(shape)
    values = Array.from_storage(bits, dtype).values
    if pattern != "any bits" and dtype in FLOATS:
        values = rng.standard_normal(shape)
    if pattern in ("sorted", "reversed", "organ pipe"):
        rising = np.sort(values)
        pipe = np.concatenate([rising[..., ::2], rising[..., 1::2][..., ::-1]], -1)
        values = {"sorted": rising, "reversed": rising[..., ::-1], "organ pipe": pipe}[pattern]
    elif pattern in ("constant", "two values", "extremes"):
        count = {"constant": 1, "two values": 2, "extremes": 6}[pattern]
        values = rng.choice(rng.choice(_extremes(dtype), count, replace=False), shape)
    elif pattern in ("one NaN", "mostly NaN"):
        missing = rng.random(shape) < (0.5 / shape[-1] if pattern == "one NaN" else 0.93)
        values = np.where(missing, NAN if dtype in FLOATS else np.iinfo(dtype).max, values)
    return Array.of(values, dtype)
