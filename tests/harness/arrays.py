"""Arrays of any kernel type in plain NumPy, and how close two of them must be."""

from typing import NamedTuple

import numpy as np

FLOATS = ("float16", "bfloat16", "float32", "float64")
HALVES = ("float16", "bfloat16")

# Relative L2 error against the float64 reference.
TOLERANCES = {"float16": 5e-4, "bfloat16": 4e-3, "float32": 2e-6, "float64": 1e-12}
# One element's error may be so many times that, relative to its size plus a typical element's.
_ELEMENT_FACTOR = 4


def compute_type(dtype):
    return "float32" if dtype in HALVES else dtype


def storage_type(dtype):
    return np.dtype("uint16" if dtype == "bfloat16" else dtype)


class Array(NamedTuple):
    """`values` are float64 (int64 for integer types), and exact in the type `dtype`."""

    values: np.ndarray
    dtype: str

    @classmethod
    def of(cls, values, dtype):
        """Rounds `values` to `dtype`."""
        return cls.from_storage(cls(np.asarray(values), dtype).storage(), dtype)

    @classmethod
    def from_storage(cls, stored, dtype):
        if dtype == "bfloat16":
            stored = np.asarray(stored.astype(np.uint32) << np.uint32(16)).view(np.float32)
        with np.errstate(invalid="ignore"):
            return cls(stored.astype(np.float64 if dtype in FLOATS else np.int64), dtype)

    @property
    def shape(self):
        return self.values.shape

    def storage(self):
        """The elements as a kernel reads them."""
        with np.errstate(over="ignore"):
            if self.dtype != "bfloat16":
                return np.array(self.values, self.dtype, order="C")
            bits = np.array(self.values, np.float32, order="C").view(np.uint32).astype(np.int64)
        rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
        return np.where(np.isnan(self.values), 0x7FC0, rounded).astype(np.uint16)


def normal(rng, shape, dtype):
    """Standard normal values; for integer types, whole numbers some tens in size, wrapped round."""
    values = rng.standard_normal(shape)
    return Array.of(values if dtype in FLOATS else np.asarray(30 * values).astype(np.int64), dtype)


def assert_close(got, want, label="", dtype=None):
    """Holds the Array `got` to the tolerance of its type, or of a narrower `dtype` that it passed
    through, as a whole and element by element. Integers, infinities and NaN must match
    exactly."""
    want = np.asarray(want)
    assert got.shape == want.shape, f"{label}: shape {got.shape}, expected {want.shape}"
    if got.dtype not in FLOATS:
        np.testing.assert_array_equal(got.values, want, err_msg=label)
        return
    finite = np.isfinite(want)
    np.testing.assert_array_equal(got.values[~finite], want[~finite], err_msg=label)
    found, want, tolerance = got.values[finite], want[finite], TOLERANCES[dtype or got.dtype]
    error, size = np.linalg.norm(found - want), np.linalg.norm(want)
    assert error <= tolerance * size, f"{label}: error {error:.3g} on a norm of {size:.3g}"
    # An element whose terms cancel is small, but has the error of a typical one.
    typical = size / np.sqrt(max(np.count_nonzero(want), 1))
    wrong = abs(found - want) > _ELEMENT_FACTOR * tolerance * (abs(want) + typical)
    assert not wrong.any(), f"{label}: elements {found[wrong][:5]}, expected {want[wrong][:5]}"


def assert_same_bits(first, second, label=""):
    for one, other in zip(first, second):
        assert one.storage().tobytes() == other.storage().tobytes(), f"{label}: the bits differ"
