"""gelu's tails, which an error over a whole tensor would hide."""

import numpy as np
import pytest

from tests.harness.arrays import FLOATS, HALVES, Array, storage_type
from tests.reference import gelu as reference

pytestmark = pytest.mark.level0


def _value_and_slope(backend, x, approximate):
    options, ones = {"approximate": approximate}, Array(np.ones(x.shape), x.dtype)
    (value,) = backend.run("Gelu", options, [x])
    (slope,) = backend.run("GeluGrad", {**options, "order": 1}, [x, ones])
    return value.values, slope.values


@pytest.mark.parametrize(("approximate", "at_one"), [("none", 0.8413447), ("tanh", 0.8411920)])
def test_a_known_value(backend, approximate, at_one):
    value, _ = _value_and_slope(backend, Array.of([1, 0], "float32"), approximate)
    np.testing.assert_allclose(value, [at_one, 0], rtol=2e-7)


# Each reaches to where the result is the type's smallest normal number. An exponential magnifies
# its argument's rounding by that argument, which is then 87 or 708.
@pytest.mark.parametrize(
    ("approximate", "dtype", "reach", "tolerance"),
    [
        ("none", "float32", 13, 1e-5),
        ("tanh", "float32", 10, 3e-5),
        ("none", "float64", 37, 1e-12),
        ("tanh", "float64", 21, 1e-12),
    ],
)
def test_every_element_keeps_its_digits(backend, approximate, dtype, reach, tolerance):
    x = Array.of(np.append(np.linspace(-reach, reach, 1500), [1e-30, -1e-30]), dtype)
    value, slope = _value_and_slope(backend, x, approximate)
    np.testing.assert_allclose(value, reference.forward(x.values, None, approximate), tolerance)
    # The slope crosses zero at -0.75, where only an absolute error has a meaning.
    away = abs(x.values + 0.75) > 0.1
    (expected,) = reference.backward(x.values, 1, None, approximate)
    np.testing.assert_allclose(slope[away], expected[away], tolerance)


@pytest.mark.parametrize("approximate", ["none", "tanh"])
@pytest.mark.parametrize("dtype", FLOATS)
def test_the_ends_of_the_range(backend, approximate, dtype):
    x = Array.of([-np.inf, -3e38, -50, 50, 3e38, np.inf, np.nan], dtype)
    value, slope = _value_and_slope(backend, x, approximate)
    np.testing.assert_array_equal(value, np.maximum(x.values, 0))
    np.testing.assert_array_equal(slope, [0, 0, 0, 1, 1, 1, np.nan])
    for order in (2, 3):
        options, ones = {"approximate": approximate, "order": order}, Array(np.ones(7), dtype)
        (higher,) = backend.run("GeluGrad", options, [x, ones])
        np.testing.assert_array_equal(higher.values, [0] * 6 + [np.nan])


@pytest.mark.parametrize("approximate", ["none", "tanh"])
@pytest.mark.parametrize("dtype", HALVES)
def test_every_half_number_gives_float32s_result_rounded_once(cpu_backend, approximate, dtype):
    bits = np.random.default_rng(0).permutation(1 << 16).astype(np.uint16)
    numbers = Array.from_storage(bits.view(storage_type(dtype)), dtype).values
    x = Array(np.where(np.isnan(numbers), np.nan, numbers), dtype)  # NumPy warns of signalling NaNs
    found = _value_and_slope(cpu_backend, x, approximate)
    wide = _value_and_slope(cpu_backend, Array(x.values, "float32"), approximate)
    for got, want in zip(found, wide):
        np.testing.assert_array_equal(got, Array.of(want, dtype).values)
