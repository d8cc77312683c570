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
@pytest.mark.parametrize("decay", [0.98, 0.1])
def test_an_average_that_equals_its_value_keeps_its_bits(backend, dtype, decay):
    numbers = [*np.linspace(1, 2, 100), -0.0, np.inf, -np.inf]
    average, value = Array.of(numbers, dtype), Array.of(numbers, dtype)
    assert_same_bits(_run(backend, [average], [value], decay), [value], "MovingAverage")


@pytest.mark.parametrize(("decay", "expected"), [(0, 1e-3), (1, 1e8)])
def test_the_ends_of_the_decay_are_exact(backend, decay, expected):
    (got,) = _run(backend, [Array.of([1e8], "float32")], [Array.of([1e-3], "float32")], decay)
    assert got.values == np.float32(expected)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("decay", [0, 1])
def test_a_decay_of_0_copies_and_1_keeps_whatever_the_values(backend, dtype, decay):
    pairs = list(itertools.product([7, 0.0, -0.0, np.inf, -np.inf, np.nan], repeat=2))
    average, value = (Array.of(each, dtype) for each in zip(*pairs))
    (got,), expected = _run(backend, [average], [value], decay), (value, average)[decay].values
    np.testing.assert_array_equal(got.values, expected)
    np.testing.assert_array_equal(*(np.signbit(x[x == 0]) for x in (got.values, expected)))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("decay", [1e-60, 0.25, 0.75])
def test_an_infinite_end_stays_infinite(backend, dtype, decay):
    average = Array.of([np.inf, -np.inf, 7, 7, np.inf, np.nan], dtype)
    value = Array.of([7, 7, np.inf, -np.inf, -np.inf, np.inf], dtype)
    (got,) = _run(backend, [average], [value], decay)
    np.testing.assert_array_equal(got.values, [np.inf, -np.inf, np.inf, -np.inf, np.nan, np.nan])


@pytest.mark.parametrize(("dtype", "end"), [("float32", 2.0**127), ("float64", 2.0**1023)])
def test_ends_whose_difference_overflows(backend, dtype, end):
    (got,) = _run(backend, [Array.of([end], dtype)], [Array.of([-end], dtype)], 0.75)
    assert got.values == end / 2


@pytest.mark.parametrize(
    ("dtype", "decay", "message"),
    [
        *(("float32", each, "decay must be from 0 to 1") for each in (99, -0.5, np.nan)),
        ("float16", 0.9981, "a float16 average cannot move"),
        ("bfloat16", 0.9844, "a bfloat16 average cannot move"),
    ],
)
def test_a_bad_decay_is_an_error_or_on_a_gpu_nan(backend, dtype, decay, message):
    members = [Array.of([1], dtype)], [Array.of([2], dtype)]
    if backend.is_cpu:
        with pytest.raises(ValueError, match=f"moving_average_: {message}"):
            _run(backend, *members, decay)
    else:
        assert np.isnan(_run(backend, *members, decay)[0].values)


@pytest.mark.parametrize(("dtype", "decay"), [("float16", 0.998), ("bfloat16", 0.984)])
def test_a_half_average_moves_at_its_largest_decay(backend, dtype, decay):
    (got,) = _run(backend, [Array.of([1], dtype)], [Array.of([1.25], dtype)], decay)
    assert got.values > 1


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
        ([(1, "float64")] * 4, ValueError, "the lists of tensors must have one length"),
    ],
)
def test_bad_operands(backend, layouts, error, message):
    with pytest.raises(error, match=f"moving_average_: {message}"):
        backend.run("MovingAverage", {}, [Array.of(np.ones(n), dtype) for n, dtype in layouts])
