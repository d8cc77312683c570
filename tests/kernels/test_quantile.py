"""quantile's and kthvalue's kernels against a stable sort, through every path."""

import numpy as np
import pytest

from tests.cases import kthvalue
from tests.cases.median import TYPES, kernel_options
from tests.cases.quantile import METHODS, calls
from tests.harness.arrays import FLOATS, HALVES, Array, normal
from tests.harness.patterns import INF, NAN, PATTERNS, draw
from tests.harness.properties import for_all, generators, strategies
from tools.libraries import watch_paths

# "any bits" would have sums that overflow the reference's norms.
_PATTERNS = strategies.sampled_from(PATTERNS[1:])
_LENGTHS = strategies.integers(1, 40) | strategies.integers(41, 700)
_FRACTIONS = strategies.sampled_from([0, 0.001, 0.25, 0.5, 1]) | strategies.floats(0, 1, width=32)


def _slices(rng, pattern, length, dtype):
    """As rows or as columns, with the axis."""
    rows, axis = draw(rng, pattern, (rng.choice([1, 3, 18]), length), dtype), int(rng.integers(2))
    return Array(rows.values if axis else rows.values.T, dtype), axis


@pytest.mark.parametrize("method", METHODS)
def test_any_type_length_and_pattern(backend, method):
    types = strategies.sampled_from(FLOATS if method in METHODS[:2] else TYPES)
    fractions = strategies.lists(_FRACTIONS, min_size=1, max_size=10 if backend.is_cpu else 2)

    @for_all(60 if backend.is_cpu else 8, generators, types, _LENGTHS, _PATTERNS, fractions)
    def _(rng, dtype, length, pattern, q):
        x, axis = _slices(rng, pattern, length, dtype)
        options = {"axis": axis, "method": method, "ignore_nan": bool(rng.integers(2))}
        selection, *derivatives = calls(x, Array.of(q, "float64"), rng, **options)
        backend.check_every_path(selection)
        if derivatives:
            backend.check_every_path(derivatives[0])


def test_any_k(backend):
    types = strategies.sampled_from(TYPES)

    @for_all(100 if backend.is_cpu else 12, generators, types, _LENGTHS, _PATTERNS, _FRACTIONS)
    def _(rng, dtype, length, pattern, q):
        x, axis = _slices(rng, pattern, length, dtype)
        backend.check_every_path(kthvalue.call(x, k=1 + int(q * (length - 1)), axis=axis))


@pytest.mark.parametrize("pattern", PATTERNS[1:])
def test_extreme_ranks_of_a_long_slice(cpu_backend, pattern):
    rng = np.random.default_rng(0)
    x, q = draw(rng, pattern, (90_000,), "float32"), Array.of([0, 1e-4, 0.3, 0.995, 1], "float64")
    cpu_backend.check_every_path(next(calls(x, q, rng, axis=0, method="linear", ignore_nan=True)))
    for k in (1, 89_990):
        cpu_backend.check_every_path(kthvalue.call(x, k=k, axis=0))


@pytest.mark.level0
@pytest.mark.parametrize(
    ("dtype", "values", "q", "expected"),
    [
        ("float32", [INF, INF, 1, INF], 0.5, INF),
        ("float32", [1, INF], 0.1, INF),
        ("float32", [1, INF], 0, 1),
        ("float32", [-INF, INF], 0.5, NAN),
        ("float32", [3e38, -3e38], 0.5, 0),
        ("float64", [2.0**1023, -(2.0**1023)], 0.75, 2.0**1022),
        ("float16", [65504, -65504], 0.25, -32752),
        ("float32", [1, 2], 1.5, NAN),
        ("float32", [1, 2], -1e-9, NAN),
        ("float32", [1], NAN, NAN),
    ],
)
def test_the_ends_of_the_ranges(backend, dtype, values, q, expected):
    operands = [Array.of(values, dtype), Array.of(q, "float64")]
    found = backend.run("Quantile", {"method": "linear"}, operands)[0]
    np.testing.assert_array_equal(found.values, expected)


def _of_a_ramp(backend, length, q, method):
    """By each path, the quantiles of 0, 1, 2, ... in a random order."""
    x = Array.of(np.random.default_rng(0).permutation(length), "float64")
    for _ in backend.paths():
        yield backend.run("Quantile", {"method": method}, [x, q])[0].values


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("method", METHODS)
def test_a_position_within_the_rounding_of_q_is_the_one_meant(backend, method, dtype):
    """Hundredths of 21 elements fall on ranks and between them, and of 11 on ties too."""
    hundredths = np.arange(0, 101, 1 if backend.is_cpu else 5)
    q = Array.of(hundredths / 100, dtype)
    for last in (10, 20):
        exact = hundredths * last / 100
        down, up = np.floor(exact), np.ceil(exact)
        ranks = {
            "lower": down,
            "higher": up,
            "nearest": np.rint(exact),
            "midpoint": (down + up) / 2,
        }
        expected = ranks.get(method, np.where(down == up, exact, q.values * last))
        for found in _of_a_ramp(backend, last + 1, q, method):
            np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("dtype", "q", "length", "expected"),
    [
        ("float32", 0.35, 20_001, 7000),
        ("float32", 0.349_999_8, 21, 6),
        ("float64", 0.349_999_999_999, 21, 6),
        ("float64", 0.29, 101, 29),
        ("float64", np.float32(0.35), 21, 7),
        ("float64", 4095 / 4096, 4098, 4095),
        ("bfloat16", 0.25, 4004, 1000),
    ],
)
def test_only_rounding_is_forgiven(backend, dtype, q, length, expected):
    for found in _of_a_ramp(backend, length, Array.of(q, dtype), "lower"):
        assert found == expected


def test_a_rounded_q_reads_one_element_and_keeps_its_slope(backend):
    values, q = np.arange(21.0), Array.of(0.35, "float32")
    x, options = Array.of(values, "float64"), {"method": "linear"}
    operands = [x, q, *backend.run("Quantile", options, [x, q])[1:], Array.of(1, "float64")]
    np.testing.assert_array_equal(
        backend.run("QuantileScatter", options, operands)[0].values, values == 7
    )
    assert backend.run("QuantileSlope", options, operands)[0].values == 20
    beside_infinity = Array.of(np.where(values < 7, -INF, values), "float64")
    assert backend.run("Quantile", options, [beside_infinity, q])[0].values == 7


def test_integers_have_no_nan_for_a_bad_q(cpu_backend):
    with pytest.raises(ValueError, match=r"quantile: q must be from 0 to 1, got 1\.5"):
        cpu_backend.run("Quantile", {}, [Array.of([1, 2], "int8"), Array.of([0, 1.5], "float32")])


@pytest.mark.parametrize("dtype", HALVES)
def test_many_quantiles_on_one_element_are_rounded_once(backend, dtype):
    rng = np.random.default_rng(0)
    x, q = normal(rng, (20, 3), dtype), Array.of(np.linspace(0, 1, 60), "float64")
    backend.check(list(calls(x, q, rng, axis=1, method="linear"))[1])


@pytest.mark.parametrize("dtype", ["float32", *HALVES])
def test_thousands_of_shares_of_one_element_do_not_drift(backend, dtype):
    x, q = Array.of([[2, 5], [7, 1]], dtype), Array.of(np.linspace(0, 0.4, 5000), "float64")
    options, dy = kernel_options(1, method="lower"), Array.of(np.full((5000, 2), 0.1), dtype)
    saved = [Array.of(np.tile(each, (5000, 1)), "int64") for each in ([0, 1], [0, 1], [2, 2])]
    (dx,) = backend.run("QuantileScatter", options, [x, q, *saved, dy])
    expected = Array.of(np.eye(2) * dy.values[:, 0].sum(), dtype)
    np.testing.assert_array_equal(dx.values, expected.values)


@pytest.mark.parametrize(("slices", "axis"), [(1, 1), (2, 0), (2, 1)])
def test_as_many_quantiles_as_elements_take_one_sort(cpu_backend, slices, axis):
    rng = np.random.default_rng(0)
    rows, q = normal(rng, (slices, 100_000), "float32").values, np.linspace(0, 1, 100_000)
    operands = [Array.of(rows if axis else rows.T, "float32"), Array.of(q, "float64")]
    with watch_paths(cpu_backend.library) as log:
        values = cpu_backend.run("Quantile", kernel_options(axis, method="linear"), operands)[0]
    assert log.taken == ["sorted"]
    np.testing.assert_array_equal(values.values, np.sort(rows).T)


def test_a_mark_out_of_range_gives_nan(backend):
    x, q = Array.of(np.ones((2, 3)), "float32"), Array.of(0.5, "float32")
    saved = [Array.of(each, "int64") for each in ([1, -1], [1, 2**40], [3, 3])]
    (out,) = backend.run("QuantileGather", kernel_options(1), [x, q, *saved])
    np.testing.assert_array_equal(out.values, [1, NAN])


def test_each_vmap_item_has_its_own_q_on_many_short_rows(backend):
    rows = np.random.default_rng(0).standard_normal((700, 2))
    x, q = Array.of(rows[None], "float32"), Array.of([0.25, 1], "float64")
    options = kernel_options(1, method="linear")
    values = backend.run("Quantile", options, [x, q], vmap_axes=1)[0].values
    np.testing.assert_allclose(values, np.quantile(rows, q.values, 1), atol=1e-6)
