"""median_filter's kernels against a stable sort of every window, through every path."""

import math
from itertools import product

import numpy as np
import pytest

from tests.cases.median import TYPES
from tests.cases.median_filter import PADDINGS, calls, kernel_options
from tests.harness.arrays import Array
from tests.harness.operator import KernelCall
from tests.harness.patterns import PATTERNS, draw
from tests.harness.properties import for_all, generators, strategies
from tests.reference import median_filter as reference


@strategies.composite
def _geometries(draw_from, most_pixels, most_taps):
    """Each size is limited by those drawn before it, in a random order."""
    axes = draw_from(strategies.integers(1, 3))
    size, window = [1] * axes, [1] * axes
    for axis in draw_from(strategies.permutations(range(axes))):
        size[axis] = draw_from(strategies.integers(1, most_pixels // math.prod(size)))
    for axis in draw_from(strategies.permutations(range(axes))):
        most = min(most_taps // math.prod(window), 2 * round(most_taps ** (1 / axes)))
        window[axis] = 2 * draw_from(strategies.integers(0, (most - 1) // 2)) + 1
    return (draw_from(strategies.integers(1, 2)), 1, *size), tuple(window)


def _check(backend, x, rng, **options):
    selection, *derivatives = calls(x, rng, **options)
    for path in backend.paths():
        (found,) = backend.run(selection.kernel, selection.options, selection.inputs)
        np.testing.assert_array_equal(found.values, selection.expected[0], path)
    for call in derivatives[:2]:
        backend.check_every_path(call)


@pytest.mark.parametrize("padding_mode", PADDINGS)
def test_any_type_geometry_and_pattern(backend, padding_mode):
    geometries = _geometries(700, 200) if backend.is_cpu else _geometries(120, 50)
    types, patterns = strategies.sampled_from(TYPES), strategies.sampled_from(PATTERNS)

    @for_all(50 if backend.is_cpu else 8, generators, geometries, types, patterns)
    def _(rng, geometry, dtype, pattern):
        x = draw(rng, pattern, geometry[0], dtype)
        _check(backend, x, rng, kernel_size=geometry[1], padding_mode=padding_mode)


@pytest.mark.parametrize(
    ("size", "window"),
    [
        ((9,), (3,)),
        ((9,), (5,)),
        ((9,), (7,)),
        ((10, 7), 3),
        ((13, 8), 5),
        ((14, 11), 7),
        ((4, 6, 4), 3),
    ],
    ids=str,
)
@pytest.mark.parametrize("pattern", ["one NaN", "extremes"])
def test_the_common_windows_on_nan_and_ties(backend, size, window, pattern):
    rng = np.random.default_rng(1)
    _check(backend, draw(rng, pattern, (2, 1, *size), "float32"), rng, kernel_size=window)


@pytest.mark.parametrize("padding_mode", PADDINGS)
@pytest.mark.parametrize(
    ("shape", "window"),
    [((2, 1, 5, 67), 3), ((1, 1, 2, 4, 130), (1, 3, 3)), ((131, 4, 3, 2), 3), ((1, 515, 5), 7)],
    ids=["wide rows", "wide rows of a volume", "many tiny images", "many tiny signals"],
)
def test_every_type_on_rows_or_planes_that_fill_vectors(cpu_backend, shape, window, padding_mode):
    rng = np.random.default_rng(2)
    for dtype, pattern in product(TYPES, ["normal", "extremes"]):
        x = draw(rng, pattern, shape, dtype)
        _check(cpu_backend, x, rng, kernel_size=window, padding_mode=padding_mode)


@pytest.mark.parametrize("shape", [(1, 1, 4, 19), (512, 1, 2, 2)], ids=str)
def test_a_single_nan_spreads_from_any_pixel(cpu_backend, shape):
    rng = np.random.default_rng(3)
    for pixel in np.ndindex(shape[2:]):
        x = rng.standard_normal(shape)
        x[-1, 0][pixel] = np.nan
        _check(cpu_backend, Array.of(x, "float32"), rng, kernel_size=3)


@pytest.mark.parametrize(
    ("shape", "window"),
    [((1, 1, 5000), 1001), ((1, 1, 70, 90), 41), ((1, 1, 5, 4), 301), ((1, 1, 13, 14, 15), 9)],
    ids=str,
)
def test_large_windows(cpu_backend, shape, window):
    rng = np.random.default_rng(0)
    x = Array.of(rng.integers(0, 200, shape), "bfloat16")
    _check(cpu_backend, x, rng, kernel_size=window, padding_mode="symmetric")


@pytest.mark.parametrize("padding_mode", PADDINGS)
def test_the_gradient_crosses_bands(cpu_backend, padding_mode):
    rng = np.random.default_rng(0)
    for shape, window in [
        ((1, 1, 20_000), (5,)),
        ((1, 1, 400, 45), (3, 3)),
        ((1, 1, 9, 2000), (1, 3)),
    ]:
        x = draw(rng, "normal", shape, "float32")
        _check(cpu_backend, x, rng, kernel_size=window, padding_mode=padding_mode)


@pytest.mark.parametrize("padding_mode", PADDINGS)
@pytest.mark.parametrize("size", [(1, 3, 4000), (3, 200, 40), (41, 23, 19)], ids=str)
def test_the_gradient_reaches_every_tap(cpu_backend, size, padding_mode):
    """Each sample of the batch takes all its medians from one tap."""
    for window in product((1, 3), repeat=3):
        sources = reference.windows(size, window, padding_mode).T.reshape(-1, 1, *size)
        douts = Array.of(np.ones(sources.shape), "float32")
        operands, expected = (
            [douts, Array(sources, "int64")],
            reference.scatter(douts.values, sources),
        )
        options = kernel_options(window, padding_mode)
        cpu_backend.check(KernelCall("MedianFilterScatter", options, operands, [expected]))


def test_a_pixel_that_is_the_median_of_many_does_not_drift(backend):
    dy, sources = Array.of(np.full((1, 1, 3001), 0.1), "float32"), np.zeros((1, 1, 3001), int)
    expected = (np.arange(3001) == 0) * dy.values.sum(-1, keepdims=True)
    operands = [dy, Array(sources, "int64")]
    backend.check(KernelCall("MedianFilterScatter", kernel_options(6001), operands, [expected]))
