"""MovingAverage has no gradient or vmap rule, and so no row in the case table."""

import itertools

import numpy as np
import pytest

from tests.harness.arrays import FLOATS, HALVES, Array, assert_close, assert_same_bits, normal

pytestmark = pytest.mark.level0


def _run(backend, averages, values, decay, **placement):
    operands = [*averages, *values, Array.of([decay], "float64")]
    return backend.run("MovingAverage", {}, operands, **placement)


@pytest.mark.parametrize("decay", [0.9, 0.25])
def test_every_mix_of_types_and_sizes_in_one_call(backend, decay):
    rng, narrow = np.random.default_rng(0), (*HALVES, "float32")
    types = [*itertools.product(narrow, narrow), ("float64", "float64")]
    shapes = [(0,), (3, 11), (2049,)]
    members = [*itertools.product(shapes, types), ((132_000,), ("float32", "float16"))]
    averages, values = ([normal(rng, s, pair[side]) for s, pair in members] for side in (0, 1))
    first = None
    for number, _ in enumerate(backend.variants()):
        results = _run(backend, averages, values, decay, misaligned=number == 1)
        for got, average, value in zip(results, averages, values):
            assert_close(got, average.values + (1 - decay) * (value.values - average.values))
        first = first or results
        assert_same_bits(first, results, "MovingAverage")


def test_more_pairs_than_one_launch_describes(backend):
    averages = [Array.of(np.full(index % 3, index), "float32") for index in range(512)]
    values = [Array.of(each.values + 4, "float32") for each in averages]
    for got, average in zip(_run(backend, averages, values, 0.75), averages):
        np.testing.assert_array_equal(got.values, average.values + 1)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("decay", [0.9999, 0.1])
def test_an_average_that_equals_its_value_keeps_its_bits(backend, dtype, decay):
    numbers = [*np.linspace(1, 2, 100), -0.0, np.inf, -np.inf]
    average, value = Array.of(numbers, dtype), Array.of(numbers, dtype)
    assert_same_bits(_run(backend, [average], [value], decay), [value], "MovingAverage")


@pytest.mark.parametrize(("decay", "expected"), [(0, 1e-3), (1, 1e8)])
def test_the_ends_of_the_decay_are_exact(backend, decay, expected):
    (got,) = _run(backend, [Array.of([1e8], "float32")], [Array.of([1e-3], "float32")], decay)
    assert got.values == np.float32(expected)


def test_a_decay_near_one_keeps_its_digits(backend):
    (got,) = _run(backend, [Array.of([0], "float32")], [Array.of([1], "float32")], 1 - 1e-9)
    assert_close(got, [1e-9])


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32", "int64"])
def test_integers_are_copied(backend, dtype):
    average, value = Array.of(np.zeros(2100), dtype), Array.of(np.arange(2100) % 100, dtype)
    np.testing.assert_array_equal(_run(backend, [average], [value], 0.5)[0].values, value.values)


def test_members_that_share_a_tensor_are_updated_in_order(backend):
    a, b, c = (Array.of(np.full(40_000, each), "float32") for each in (0, 8, 32))
    for _ in backend.variants():
        results = _run(backend, [a, b, a, c], [b, c, b, c], 0.5)
        assert [set(each.values) for each in results] == [{12}, {20}, {12}, {32}]


@pytest.mark.parametrize(
    ("layouts", "error", "message"),
    [
        (
            [(2, "float32"), (3, "float32"), (1, "float64")],
            ValueError,
            r"values\[0\] must have its",
        ),
        (
            [(2, "float32"), (2, "int32"), (1, "float64")],
            TypeError,
            r"values\[0\] must have a type",
        ),
        ([(2, "float32"), (2, "float32"), (0, "float64")], ValueError, "decay must have one"),
        ([(2, "float32"), (2, "float32"), (1, "float32")], TypeError, "decay must"),
        ([(1, "float64")] * 4, ValueError, "every average needs a value"),
    ],
)
def test_bad_operands(backend, layouts, error, message):
    with pytest.raises(error, match=f"moving_average_: {message}"):
        backend.run("MovingAverage", {}, [Array.of(np.ones(n), dtype) for n, dtype in layouts])
