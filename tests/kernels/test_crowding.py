"""Scattered gradients keep their accuracy where many terms fall on one pixel of a large image."""

import itertools

import numpy as np
import pytest

from tests.cases import deformable_attention, grid_sample
from tests.harness.arrays import Array, assert_close, assert_same_bits
from tests.harness.operator import KernelCall

TENTH = float(np.float32(0.1))
NEAREST = {"mode": "nearest", "padding_mode": "zeros", "normalized": False}
both_summations = pytest.mark.parametrize("deterministic", [False, True])


def _float32(*values):
    return [Array.of(each, "float32") for each in values]


@pytest.mark.parametrize("batch", [1, 256], ids=["one-sample", "shared"])
@pytest.mark.parametrize("channels", [1, 5])
@both_summations
def test_all_points_on_one_pixel(backend, deterministic, channels, batch):
    points = 2**16 // batch
    image, grid = np.zeros((1, channels, 128, 128)), np.full((batch, points, 2), 7.0)
    inputs = _float32(image, grid, np.full((batch, channels, points), TENTH))
    options = {**NEAREST, "deterministic": deterministic}
    (dx,) = backend.run("GridSampleInputGrad", options, inputs)
    expected = np.zeros_like(image)
    expected[..., 7, 7] = 2**16 * TENTH
    assert_close(dx, expected)


@pytest.mark.parametrize("crowd", [300, 500, 1000])
def test_a_crowd_among_scattered_points(backend, crowd):
    """Some hundred equal terms drift already, and a sample of the points may miss them."""
    rng, images = np.random.default_rng(crowd), 6
    pixels = [rng.permutation([7] * crowd + [*range(8, 2048)]) for _ in range(images)]
    grid, expected = np.expand_dims(pixels, -1), np.full((images, 1, 2048), TENTH)
    expected[..., :8] = [0] * 7 + [crowd * TENTH]
    inputs = _float32(expected, grid, np.full((images, 1, grid.shape[1]), TENTH))
    runs = [backend.run("GridSampleInputGrad", NEAREST, inputs) for _ in backend.variants()]
    np.testing.assert_allclose(runs[0][0].values, expected, 2e-6)
    for other in runs[1:]:
        assert_same_bits(runs[0], other)


@pytest.mark.parametrize(("rank", "mode"), list(itertools.product((1, 2, 3), grid_sample.MODES)))
def test_crowds_in_every_stencil_and_path(backend, rank, mode):
    """The second image has no crowd, and the third has its own."""
    size = {1: (4096,), 2: (48, 40), 3: (12, 10, 14)}[rank]
    points = {1: (1024,), 2: (32, 32), 3: (4, 16, 16)}[rank]
    case = grid_sample.make_case((3, 2, *size), (3, *points), mode, "border")
    rng = case.rng()
    grid = rng.uniform(-1, 1, case.shapes[1])
    for image in (0, 2):
        grid[image][rng.random(points) < 0.9] = rng.uniform(-0.8, 0.8, rank)
    inputs = _float32(rng.standard_normal(case.shapes[0]), grid, np.full((3, 2, *points), TENTH))
    dimage = grid_sample.OPERATOR.backward(case, inputs[:2], inputs[2])[0]
    backend.check_every_path(KernelCall("GridSampleGrad", case.options, inputs, [dimage, None]))


@pytest.mark.parametrize("rank", [2, 3])
def test_crowds_on_every_side_of_one_pixel(backend, rank):
    """No two pixels have many points between them, but the pixel in the middle gets 256 terms."""
    corners = np.array(list(itertools.product((6.5, 7.5), repeat=rank)))
    grid = np.tile(corners, (1, 256 >> rank, 1))
    inputs = _float32(np.zeros((1, 1, *(16,) * rank)), grid, np.full((1, 1, 256), TENTH))
    for _ in backend.paths():
        (dx,) = backend.run("GridSampleInputGrad", {**NEAREST, "mode": "linear"}, inputs)
        assert dx.values[(0, 0, *(7,) * rank)] == pytest.approx((256 >> rank) * TENTH, 2e-7)


def test_a_crowd_in_a_second_derivative(backend):
    grid, dout = np.full((1, 4000, 1), 7.25), np.full((1, 1, 4000), TENTH)
    expected = np.zeros((1, 1, 1000))
    expected[..., 7:9] = -4000 * TENTH, 4000 * TENTH
    inputs = _float32(expected, grid, dout, np.ones_like(grid))
    options = {**NEAREST, "mode": "linear"}
    backend.check_every_path(KernelCall("GridSampleInputGrad", options, inputs, [expected]))


@pytest.mark.parametrize(("side", "channels"), [(2, 1), (64, 1), (64, 37)])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
@both_summations
def test_many_samples_on_one_pixel_of_a_level(backend, deterministic, dtype, side, channels):
    queries = 20_000 if backend.is_cpu else 500
    samples, value = (2, queries, 2, 1, 4), np.ones((2, side * side, 2, channels))
    options, tables = deformable_attention.level_tables(((side, side),), None)
    locations, weights = _float32(np.full((*samples, 2), 1.5 / side), np.ones(samples))
    dout = Array.of(np.full((2, queries, 2 * channels), 0.1), dtype)
    expected = np.zeros_like(value)
    expected[:, side + 1] = 4 * queries * dout.values[0, 0, 0]
    inputs = [Array.of(value, dtype), locations, weights, *tables, dout]
    options = {**options, "deterministic": deterministic}
    backend.check(KernelCall("DeformableAttentionGrad", options, inputs, [expected, None, None]))
