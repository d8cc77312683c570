"""grid_sample's kernels on every combination of options, and on values that hurt."""

import itertools

import numpy as np
import pytest

from tests.cases.grid_sample import MODES, OPERATOR, PADDINGS, fill_operands, make_case
from tests.harness.arrays import FLOATS, HALVES, Array, assert_close, assert_same_bits, normal
from tests.harness.backends import all_backends
from tools.libraries import watch_paths

SIZES = {1: (7,), 2: (4, 5), 3: (3, 2, 4)}
BILINEAR = {"mode": "bilinear", "padding_mode": "zeros", "normalized": True}
PIXELS = {**BILINEAR, "normalized": False}

every_variant = pytest.mark.parametrize(("rank", "mode"), list(itertools.product(SIZES, MODES)))
both_summations = pytest.mark.parametrize("deterministic", [False, True])


def _cases(image, points, mode):
    for padding, align_corners in itertools.product(PADDINGS, (False, True)):
        yield make_case(image, points, mode, padding, align_corners=align_corners)


def _check_everywhere(calls):
    for call, backend in itertools.product(calls, all_backends()):
        backend.check_every_path(call, f"{call.inputs[0].dtype} on {backend.name}")


@every_variant
def test_values_and_two_derivatives(rank, mode):
    # Channels for narrow cells on the CPU, and for whole vectors.
    for channels, dtype in ((2, "float64"), (6, "float32")):
        for case in _cases((2, channels, *SIZES[rank]), (2, 35), mode):
            rng = case.rng()
            inputs = [normal(rng, shape, dtype) for shape in case.shapes]
            _check_everywhere(OPERATOR.kernel_calls(case, inputs, rng))
            _check_everywhere(OPERATOR.derivative_calls(case, inputs, rng))


@every_variant
def test_special_coordinates_and_axes_of_one_pixel(rank, mode):
    without_slope = ("GridSample", "GridSampleInputGrad")
    for dtype, sizes in (("float32", SIZES[rank]), ("float64", (1, 3, 1)[:rank])):
        largest = np.finfo(dtype).max
        special = [np.nan, np.inf, -np.inf, largest, -largest, 3e9, 1e15, -1e7, 1e-42]
        special += [-1, 0, 1, 2.5, -3]
        for case in _cases((1, 2, *sizes), (1, 60), mode):
            rng = case.rng()
            grid = rng.uniform(-1, 1, case.shapes[1])
            grid = np.where(rng.random(grid.shape) < 0.5, rng.choice(special, grid.shape), grid)
            inputs = [normal(rng, case.shapes[0], dtype), Array.of(grid, dtype)]
            calls = OPERATOR.kernel_calls(case, inputs, rng)
            # On one pixel the grid's gradient is 0 but for rounding, which has no relative error.
            has_slope = max(sizes) > 1
            _check_everywhere(c for c in calls if has_slope or c.kernel in without_slope)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("size", [1, 3, 1000, 4099])
def test_circular_padding_takes_the_exact_remainder_at_every_magnitude(backend, dtype, size):
    rng = np.random.default_rng(size)
    exponents = rng.integers(np.finfo(dtype).maxexp - 1, size=600)
    pixels = Array.of(np.round(np.ldexp(rng.uniform(-1, 1, 600), exponents)), dtype).values
    ramp, grid = Array.of([[np.arange(size)]], dtype), Array(pixels.reshape(1, -1, 1), dtype)
    options = {**PIXELS, "mode": "nearest", "padding_mode": "circular"}
    (out,) = backend.run("GridSample", options, [ramp, grid])
    assert out.values.ravel().tolist() == [int(pixel) % size for pixel in pixels]


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_each_direction_differentiates_once_more(backend, mode):
    case = make_case((1, 2, 4, 5, 6), (1, 9), mode, "constant")
    rng, step = case.rng(), 1e-6
    image, grid = OPERATOR.inputs(case, rng, "float64")
    dout = normal(rng, (1, 2, 9), "float64")
    directions = [normal(rng, grid.shape, "float64") for _ in range(3)]

    def run(kernel, shift, count):
        moved = Array(grid.values + shift, "float64")
        operands = [image, moved] + [dout] * (kernel != "GridSample") + fill_operands(case.options)
        return backend.run(kernel, case.options, operands + directions[:count])[0].values

    for kernel in ("GridSample", "GridSampleInputGrad", "GridSampleGridGrad"):
        for count, direction in enumerate(directions):
            shift = step * direction.values
            difference = (run(kernel, shift, count) - run(kernel, -shift, count)) / (2 * step)
            got = run(kernel, 0, count + 1)
            assert np.linalg.norm(got - difference) <= 1e-7 * np.linalg.norm(difference) + 1e-7


def test_a_fourth_direction_is_refused(backend):
    image, grid = (Array(np.zeros(shape), "float32") for shape in ((1, 1, 2), (1, 1, 1)))
    with pytest.raises(ValueError, match="derivatives of this order"):
        backend.specs("GridSample", BILINEAR, [image, *[grid] * 5])


@pytest.mark.parametrize("dtype", HALVES)
@every_variant
def test_a_half_grid_is_read_as_it_is(rank, mode, dtype):
    for channels, points in ((3, 300), (40, 21)):
        case = make_case((2, channels, *SIZES[rank]), (2, points), mode)
        rng = case.rng()
        image, grid = OPERATOR.inputs(case, rng, dtype)
        inputs = [image, Array.of(grid.values, dtype)]
        _check_everywhere(OPERATOR.kernel_calls(case, inputs, rng))
        _check_everywhere(OPERATOR.derivative_calls(case, inputs, rng))


@pytest.mark.parametrize("channels", [1, 6])
def test_a_pixel_that_is_not_finite_reaches_only_its_own_points(backend, channels):
    image = np.ones((1, channels, 4, 4))
    image[..., 0, 0], image[..., 3, 3] = np.nan, np.inf
    grid = [[(-5, -5), (9, 9), (np.inf, 0), (-1.5, 0), (1.5, 1.5), (0.5, 0.5), (2.5, 2.5)] * 5]
    (out,) = backend.run("GridSample", PIXELS, [Array(image, "float32"), Array.of(grid, "float32")])
    assert_close(out, [[[0, 0, 0, 0, 1, np.nan, np.inf] * 5] * channels])


@both_summations
@pytest.mark.parametrize("dtype", FLOATS)
def test_infinite_gradients_come_out_where_they_fall(backend, dtype, deterministic):
    inf, nan = np.inf, np.nan
    points = [(0, inf), (0, 1), (1, -inf), (2, nan), (2, 1), (3, inf), (3, -inf), (4, 2), (9, inf)]
    places, gradients = zip(*points, (nan, inf))
    inputs = [np.zeros((1, 1, 6)), np.reshape(places, (1, -1, 1)), [[gradients]]]
    options = {**PIXELS, "mode": "nearest", "deterministic": deterministic}
    (dx,) = backend.run("GridSampleInputGrad", options, [Array.of(x, dtype) for x in inputs])
    assert_close(dx, [[[inf, -inf, nan, nan, 2, 0]]])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_deterministic_sums_keep_small_gradients_beside_large_ones(backend, dtype):
    limits = np.finfo(dtype)
    gradients = np.array([limits.max / 4, -1 / 3, limits.tiny, limits.smallest_subnormal], dtype)
    inputs = [np.zeros((1, 1, 4)), np.arange(8).reshape(1, 8, 1) % 4, [[np.tile(gradients, 2)]]]
    options = {**PIXELS, "deterministic": True}
    (dx,) = backend.run("GridSampleInputGrad", options, [Array.of(x, dtype) for x in inputs])
    np.testing.assert_array_equal(dx.values[0, 0], 2 * gradients)


@both_summations
def test_a_shared_image_does_not_drift_with_the_batch(backend, deterministic):
    batch, tenth = 2**12, np.float32(0.1)
    inputs = [np.zeros((1, 1, 2)), np.full((batch, 16, 1), 0.5), np.full((batch, 1, 16), tenth)]
    options = {**PIXELS, "deterministic": deterministic}
    (dx,) = backend.run("GridSampleInputGrad", options, [Array.of(x, "float32") for x in inputs])
    assert_close(dx, np.full((1, 1, 2), batch * 8 * float(tenth)))


@pytest.mark.parametrize("fill", [-np.inf, np.nan, 0.1, 1e30])
@pytest.mark.parametrize("channels", [1, 3, 17])
@every_variant
def test_only_taps_with_weight_read_the_fill(backend, rank, mode, channels, fill):
    """On the corner pixels, the taps outside have weight 0. Further out, they have all of it."""
    rng, options = np.random.default_rng(0), {**PIXELS, "mode": mode, "padding_mode": "constant"}
    image = normal(rng, (1, channels, *(4,) * rank), "float32")
    outside = rng.uniform(-1, 4, (20, rank))
    outside[:, 0] = [*rng.uniform(5, 9, 9), *rng.uniform(-9, -2, 9), np.inf, -np.inf]
    grid = Array.of([[[0] * rank, [3] * rank, *outside]], "float32")
    (out,) = backend.run("GridSample", options, [image, grid, Array.of(fill, "float64")])
    corners = image.values.reshape(1, channels, -1)[..., [0, -1]]
    np.testing.assert_array_equal(out.values[..., :2], corners)
    np.testing.assert_array_equal(out.values[..., 2:], np.float32(fill))


@pytest.mark.parametrize("fill", [np.nan, np.inf])
@pytest.mark.parametrize("channels", [1, 3, 5, 17])
@every_variant
def test_a_fill_that_is_not_finite_stays_outside(backend, rank, mode, channels, fill):
    rng, size = np.random.default_rng(0), (6,) * rank
    image, dout = (
        normal(rng, (1, channels, *size), "float32"),
        normal(rng, (1, channels, 20), "float32"),
    )
    inner_points = Array.of(rng.uniform(1.1, 3.9, (1, 20, rank)), "float32")
    zeros = {**PIXELS, "mode": mode}
    constant = {**zeros, "padding_mode": "constant"}
    for kernel, rest in (("GridSample", []), ("GridSampleGridGrad", [dout])):
        operands = [image, inner_points, *rest]
        (got,) = backend.run(kernel, constant, [*operands, Array.of(fill, "float64")])
        assert_close(got, backend.run(kernel, zeros, operands)[0].values)


def test_a_shared_grid_does_not_drift_with_the_batch(backend):
    batch, tenth = 2**16, np.float32(0.1)
    inputs = [np.tile([0, 1], (batch, 1, 1)), [[[0.5]]], np.full((batch, 1, 1), tenth)]
    (dgrid,) = backend.run("GridSampleGridGrad", PIXELS, [Array.of(x, "float32") for x in inputs])
    assert_close(dgrid, [[[batch * float(tenth)]]])


@pytest.mark.parametrize("channels", [1, 3, 17])
@pytest.mark.parametrize("mode", MODES)
def test_bands_do_not_change_the_bits(cpu_backend, mode, channels):
    """More threads cut the image into more bands, which skip the points that cannot reach them."""
    case = make_case((1, channels, 120, 150), (1, 100, 130), mode, "reflection")
    rng = case.rng()
    inputs = [
        *OPERATOR.inputs(case, rng, "float32"),
        normal(rng, (1, channels, 100, 130), "float32"),
    ]
    runs = []
    for path in ("whole_chunks", "listed_points"):
        with watch_paths(cpu_backend.library, path) as log:
            for _ in cpu_backend.variants():
                runs.append(cpu_backend.run("GridSampleInputGrad", case.options, inputs))
        assert path in log.taken
    for other in runs[1:]:
        assert_same_bits(runs[0], other)


@pytest.mark.level0
@pytest.mark.parametrize(
    ("image", "grid", "message"),
    [
        ((2, 3), (2, 4, 1), "1, 2 or 3 spatial axes"),
        ((1, 1, 2, 2, 2, 2), (1, 1, 4), "1, 2 or 3 spatial axes"),
        ((1, 1, 0, 2), (1, 1, 2), "sizes from 1"),
        ((1, 1, 2**29 + 1), (1, 1, 1), "sizes from 1"),
        ((1, 1, 2**16, 2**16), (1, 1, 2), "pixels at most"),
        ((1, 1, 2, 2), (1, 2), r"\(N, \*points, 2\)"),
        ((1, 1, 2, 2), (1, 4, 3), r"\(N, \*points, 2\)"),
        ((2, 1, 2, 2), (3, 4, 2), "batch sizes"),
    ],
)
def test_bad_shapes_are_refused(backend, image, grid, message):
    inputs = [Array(np.broadcast_to(0.0, shape), "float32") for shape in (image, grid)]
    with pytest.raises(ValueError, match=message):
        backend.specs("GridSample", BILINEAR, inputs)
