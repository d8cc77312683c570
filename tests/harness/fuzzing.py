"""Random damage to valid arguments, for the tests of bad input."""

import math
import os

import numpy as np

from .arrays import FLOATS, Array

TYPES = (*FLOATS, "int8", "uint8", "int16", "uint16", "int32", "int64")
_SPECIAL = (
    np.nan,
    np.inf,
    -np.inf,
    0.0,
    -0.0,
    1e-45,
    5e-324,
    6e-8,
    3e38,
    -1e308,
    2.0**31,
    -(2.0**63),
)
# Growing several axes at once could otherwise take gigabytes.
_MAX_ELEMENTS = 2**20


def case_count(default):
    """MS_OPS_FUZZ_SCALE multiplies how many cases each test draws."""
    return int(default * float(os.environ.get("MS_OPS_FUZZ_SCALE", 1)))


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def resized(rng, shapes):
    """Equal sizes change alike, so the shapes often still fit each other."""
    sizes = sorted({size for shape in shapes for size in shape})
    new = {size: pick(rng, (0, 1, 2, 3, 5, 8, 17, 34)) for size in sizes if rng.random() < 0.3}
    drawn = [tuple(new.get(size, size) for size in shape) for shape in shapes]
    return drawn if all(math.prod(shape) <= _MAX_ELEMENTS for shape in drawn) else shapes


def damaged_shape(rng, shape):
    """One axis added, dropped or changed."""
    axis, size = rng.integers(len(shape) + 1), int(rng.integers(5))
    return shape[:axis] + pick(rng, [(size,), ()]) + shape[axis + rng.integers(2) :]


def refilled(rng, array, shape, dtype):
    """`array`'s values in another shape and type, some of them extreme."""
    values = np.resize(array.values, shape).astype(np.float64)
    extreme = rng.random(shape) < pick(rng, (0, 0.02, 0.5))
    values = np.where(extreme, rng.choice(_SPECIAL, shape), values)
    with np.errstate(invalid="ignore"):
        return Array.of(values, dtype)
