"""median's kernels against a stable sort, through every path."""

import itertools
import math

import numpy as np
import pytest

from tests.cases.median import SIZES, TYPES, calls, kernel_options
from tests.harness.arrays import FLOATS, Array, storage_type
from tests.harness.backends import all_backends
from tests.harness.patterns import INF, NAN, PATTERNS, draw
from tests.reference import median as reference
from tools.libraries import Spec, watch_paths

METHODS = ("lower", "higher", "midpoint")


def _check(x, rng, label, derivatives=True, **options):
    planned = list(itertools.islice(calls(x, rng, **options), None if derivatives else 1))
    for backend in all_backends():
        where = f"{label} {x.dtype} {x.shape} {options} on {backend.name}"
        for path in backend.paths():
            _check_selection(backend, planned[0], f"{where} through {path}")
        for call in planned[1:]:
            backend.check_every_path(call, where)


def _check_selection(backend, call, where):
    values, indices = backend.run("Median", call.options, call.inputs)
    np.testing.assert_array_equal(indices.values, call.expected[1], where)
    expected = Array.of(call.expected[0], values.dtype).values
    np.testing.assert_array_equal(values.values, expected, where)
    if call.options["method"] != "midpoint":
        zeros = expected == 0
        assert (np.signbit(values.values[zeros]) == np.signbit(expected[zeros])).all(), where


def _draw_options(rng, dtype):
    method = METHODS[rng.integers(3 if dtype in FLOATS else 2)]
    return {"method": method, "ignore_nan": bool(rng.integers(2))}


def _check_length(length, dtype, results, columns):
    """Every pattern, in as many tensors as it takes; the patterns of one tensor are mixed."""
    rng = np.random.default_rng([length, TYPES.index(dtype), columns])
    patterns = [*rng.permutation(PATTERNS)] * math.ceil(results / len(PATTERNS))
    rows = np.stack([draw(rng, each, (length,), dtype).values for each in patterns[:results]])
    x = Array(rows.T if columns else rows, dtype)
    options = _draw_options(rng, dtype)
    _check(x, rng, patterns[:results], False, axis=0 if columns else 1, **options)


@pytest.mark.parametrize("columns", [False, True], ids=["rows", "columns"])
@pytest.mark.parametrize("dtype", TYPES)
def test_short_lengths(dtype, columns):
    for length in [*range(1, 19), 31, 32, 33, 64, 65, 100, 128, 129, 256, 257]:
        _check_length(length, dtype, 19, columns)


def _longest_length(backend, path, dtype):
    """That the path can take, found by asking the kernel with dry runs."""

    def can_run(length):
        with watch_paths(backend.library) as log:
            backend.specs("Median", kernel_options(), [Spec((1, length), dtype)])
        return path in (*log.taken, *log.passed_over)

    low, high = 256, 2**20
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if can_run(middle) else (low, middle)
    return low


@pytest.mark.parametrize("path", ["warp", "staged_block"])
@pytest.mark.parametrize("dtype", SIZES)
def test_lengths_that_just_fill_shared_memory(dtype, path):
    backend = next((each for each in all_backends() if not each.is_cpu), None)
    if backend is None:
        pytest.skip("about the CUDA kernels")
    length = _longest_length(backend, path, dtype)
    assert length > 257
    for columns in (False, True):
        _check_length(length, dtype, 10 if path == "warp" else 3, columns)


@pytest.mark.parametrize("dtype", TYPES)
def test_long_rows_and_columns(dtype):
    _check_length(40_001, dtype, 2, columns=False)
    _check_length(2_500, dtype, 17, columns=True)


@pytest.mark.parametrize("pattern", PATTERNS)
def test_every_pattern_in_one_long_median(pattern):
    rng = np.random.default_rng(PATTERNS.index(pattern))
    for dtype, ignore_nan in (("float32", False), ("float64", True), ("int16", False)):
        x = draw(rng, pattern, (80_000,), dtype)
        method = "midpoint" if dtype == "float64" else "lower"
        _check(x, rng, pattern, dtype == "float32", axis=None, method=method, ignore_nan=ignore_nan)


@pytest.mark.parametrize("seed", [pytest.param(0, marks=pytest.mark.level0), *range(1, 6)])
def test_any_axes_with_derivatives(seed):
    rng = np.random.default_rng(seed)
    for _ in range(25):
        shape = tuple(rng.choice([1, 2, 3, 5, 17, 40], rng.integers(1, 7)).tolist())
        while math.prod(shape) > 12_000:
            shape = shape[1:]
        named = rng.permutation(len(shape))[: rng.integers(1, len(shape) + 1)]
        axes = tuple((named - len(shape) * rng.integers(2, size=len(named))).tolist())
        dtype, pattern = rng.choice(TYPES).item(), rng.choice(PATTERNS[1:]).item()
        axis = (axes, axes, axes[0], None)[rng.integers(4)]
        options = {"keepdims": bool(rng.integers(2)), **_draw_options(rng, dtype)}
        _check(draw(rng, pattern, shape, dtype), rng, pattern, axis=axis, **options)


@pytest.mark.parametrize(
    ("shape", "axes"), [((3, 20_000), (1,)), ((1100, 70), (0,)), ((60, 3, 2, 410), (0, 3))], ids=str
)
def test_ties_share_a_gradient_across_tiles(shape, axes):
    rng = np.random.default_rng(0)
    for dtype in SIZES:
        x = Array.of(rng.integers(0, 50, shape), dtype)
        _check(x, rng, "ties", axis=axes, **_draw_options(rng, dtype))


def _sample_positions(samples, length):
    """Where the CPU takes its pivots from, as in selection/cpu/keys.h."""
    index, stride = np.arange(samples), length // samples
    return index * stride + ((index + 1) ** 2 * 0x9E3779B9 % 2**32 * stride >> 32)


@pytest.mark.parametrize("sampled", [(-1e9,), (1e9,), (-1e9, 1e9)], ids=["low", "high", "both"])
@pytest.mark.parametrize(("length", "samples"), [(1000, 16), (125_000, 625)])
def test_input_built_to_mislead_the_sample(length, samples, sampled):
    rng = np.random.default_rng(length)
    values = rng.integers(-length, length, length).astype(float)
    values[_sample_positions(samples, length)] = np.resize(sampled, samples)
    for dtype, method in (("float32", "midpoint"), ("int64", "higher")):
        _check(Array.of(values, dtype), rng, "misleading", False, axis=0, method=method)


@pytest.mark.level0
@pytest.mark.parametrize(
    ("dtype", "values", "expected"),
    [
        ("float32", [3e38, 3e38], 3e38),
        ("float32", [3e38, 2e38], 2.5e38),
        ("float32", [INF, INF, 1, INF], INF),
        ("float32", [-INF, INF], NAN),
        ("float32", [2.0**-149, 2.0**-149], 2.0**-149),
        ("float16", [65504, 65440], 65472),
        ("bfloat16", [2.0**127, 1.5 * 2.0**127], 1.25 * 2.0**127),
        ("float64", [2.0**1023, 1.5 * 2.0**1023], 1.25 * 2.0**1023),
    ],
)
def test_midpoints_at_the_ends_of_the_range(backend, dtype, values, expected):
    result, _ = backend.run("Median", {"method": "midpoint"}, [Array.of(values, dtype)])
    np.testing.assert_allclose(result.values, expected, rtol=1e-7)


@pytest.mark.parametrize("length", [3, 200])
def test_an_index_out_of_range_makes_its_slice_nan(backend, length):
    x, options = Array.of(np.ones((3, length)), "float32"), kernel_options(axis=1)
    indices = Array(np.array([-1, 2, length]), "int64")
    (dx,) = backend.run("MedianScatter", options, [x, Array.of([5, 6, 7], "float32"), indices])
    assert np.isnan(dx.values[[0, 2]]).all()
    np.testing.assert_array_equal(dx.values[1], 6 * (np.arange(length) == 2))
    (ddy,) = backend.run("MedianGather", options, [x, x, indices])
    np.testing.assert_array_equal(ddy.values, [NAN, 1, NAN])


@pytest.mark.parametrize("index", [-(2**63), 2**63 - 1, 2**32 + 1])
def test_an_extreme_index_among_many_columns(backend, index):
    x, dy = Array.of(np.ones((3, 100)), "float32"), Array.of(np.full(100, 5), "float32")
    indices, expected = np.full(100, 1), np.tile([[0.0], [5], [0]], 100)
    indices[7], expected[:, 7] = index, NAN
    (dx,) = backend.run("MedianScatter", kernel_options(axis=0), [x, dy, Array(indices, "int64")])
    np.testing.assert_array_equal(dx.values, expected)


@pytest.mark.parametrize("axis", [1, (1,)], ids=str)
def test_an_infinite_gradient_reaches_only_the_median(backend, axis):
    x = Array.of([[1, 2, 3]], "float32")
    values, indices = reference.values_and_indices(x.values, axis)
    kernel, saved = ("MedianScatter", Array(indices, "int64"))
    if axis != 1:
        kernel, saved = "MedianSpread", Array(values, "float32")
    (dx,) = backend.run(kernel, kernel_options(axis), [x, Array.of([INF], "float32"), saved])
    np.testing.assert_array_equal(dx.values, [[0, INF, 0]])


def test_cuda_scratch_is_bounded(backend):
    """By the input for the bins, the input again for a copy of long columns, and 6 MB."""
    if backend.is_cpu:
        pytest.skip("only CUDA's scratch is a tensor")
    lengths = (3, 33, 513, 5000, 16385, 65537, 10**7, 2**32)
    for dtype, length, results, axis in itertools.product(SIZES, lengths, (1, 3, 30, 500), (0, 1)):
        x = Spec((results, length)[:: 1 if axis else -1], dtype)
        options = kernel_options(axis, method="midpoint" if dtype in FLOATS else "lower")
        y = Spec((results,), dtype)
        dy = Spec((results,), dtype if dtype in FLOATS else "float32")
        limit = (1 if axis else 2) * results * length * storage_type(dtype).itemsize + 6 * 2**20
        for kernel, inputs in (("Median", [x]), ("MedianSpread", [x, dy, y, y])):
            assert backend.specs(kernel, options, inputs)[1][-1].shape[0] <= limit
