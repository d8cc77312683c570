"""What the case table does not show of integrated_conv's kernels."""

import numpy as np
import pytest

from tests.cases.integrated_conv import OPERATOR, conv_case
from tests.harness.arrays import FLOATS, Array, assert_close, normal
from tools.libraries import Spec


def _float32(*values):
    return [Array.of(each, "float32") for each in values]


@pytest.mark.parametrize(("shape", "window"), [((2, 2, 5, 6), (3, 5)), ((2, 3, 20), (11,))])
def test_gradients_match_finite_differences(backend, shape, window):
    case = conv_case(shape, window)
    rng, step = case.rng(), 1e-7
    inputs, dout = OPERATOR.inputs(case, rng, "float64"), normal(rng, shape, "float64")
    gradients = backend.run("IntegratedConvGrad", {}, [*inputs, dout])

    def loss(index, change):
        moved = [*inputs]
        moved[index] = Array(inputs[index].values + change, "float64")
        return np.vdot(backend.run("IntegratedConv", {}, moved)[0].values, dout.values)

    for index, gradient in enumerate(gradients):
        direction = rng.standard_normal(gradient.shape)
        slope = (loss(index, step * direction) - loss(index, -step * direction)) / (2 * step)
        assert np.vdot(gradient.values, direction) == pytest.approx(slope, rel=1e-6)


@pytest.mark.level0
def test_every_device_opens_the_same_taps(backend):
    # In float32, (1 + -2^-26) + -1 is 0 and passes the gradient; in any other order it is negative.
    x, add, mul, dout = _float32([[[1.0], [-(2.0**-26)]]], [[-1.0]], [[3.0]], [[[1.0]]])
    dx, dadd, dmul = backend.run("IntegratedConvGrad", {}, [x, add, mul, dout])
    assert (dx.values.ravel().tolist(), dadd.values.item(), dmul.values.item()) == ([3, 3], 3, 0)


@pytest.mark.parametrize("shape", [(2, 3, 2, 3), (2, 3, 5, 7), (1, 2, 3, 640)], ids=str)
@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf])
def test_a_special_value_reaches_just_the_outputs_that_see_it(backend, shape, special):
    case = conv_case(shape, (3, 3))
    places = [(0, (0, 0, 1, -1)), (0, (0, -1, 0, 0)), (1, (1, 0, 2)), (2, (1, 0, 2))]
    for index, place in places:
        inputs = OPERATOR.inputs(case, case.rng(), "float32")
        inputs[index].values[place] = special
        with np.errstate(invalid="ignore"):
            expected = OPERATOR.forward(case, inputs)
        for path in backend.paths():
            assert_close(backend.run("IntegratedConv", {}, inputs)[0], expected, f"{index} {path}")


@pytest.mark.parametrize("shape", [(2, 3, 2, 3), (2, 3, 5, 7), (1, 2, 9, 70)], ids=str)
@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("dtype", FLOATS)
def test_a_special_value_spoils_just_the_gradients_that_see_it(backend, shape, special, dtype):
    """In src, in dest and in each weight; without a mask and with one."""
    case = conv_case(shape, (3, 3))
    places = [(0, (0, 0, -1, -1)), (0, (0, -1, 0, 0)), (1, (1, 0, 2)), (2, (1, 0, 2))]
    for index, place in places:
        rng = case.rng()
        inputs = OPERATOR.inputs(case, rng, dtype)
        inputs[index].values[place] = special
        with np.errstate(invalid="ignore"):
            calls = list(OPERATOR.kernel_calls(case, inputs, rng))
        for call in calls[1::2]:
            backend.check_every_path(call, f"with {special} in input {index}")


@pytest.mark.parametrize("shape", [(2, 3, 5, 7), (1, 1, 9, 200)], ids=str)
def test_minus_infinity_masks_pixels_and_taps(backend, shape):
    case = conv_case(shape, (3, 3))
    rng = case.rng()
    inputs = OPERATOR.inputs(case, rng, "float32")
    inputs[0].values[rng.random(inputs[0].shape) < 0.2] = -np.inf
    inputs[1].values[:, 2, 1:] = -np.inf
    with np.errstate(invalid="ignore"):
        calls = list(OPERATOR.unmasked_calls(inputs, rng))
    for call in calls:
        assert all(np.isfinite(each).all() for each in call.expected)
        backend.check_every_path(call)


@pytest.mark.parametrize("special", [np.nan, np.inf])
def test_an_overflowed_gradient_comes_out(backend, special):
    x, add, mul, dout = _float32(*map(np.ones, [(2, 4, 5, 6), (2, 3, 3), (2, 3, 3), (2, 2, 5, 6)]))
    dout.values[1, 1, 4, 5] = special
    with np.errstate(invalid="ignore"):
        expected = OPERATOR.backward(conv_case(dout.shape, (3, 3)), [x, add, mul], dout)
    for got, want in zip(backend.run("IntegratedConvGrad", {}, [x, add, mul, dout]), expected):
        assert not np.isfinite(want).all()
        assert_close(got, want)


def test_weight_gradients_do_not_drift_with_the_batch(backend):
    batch = 2048
    x, add, mul = _float32(np.full((batch, 2, 1024), 0.5), [[0.0]], [[1.0]])
    (dout,) = _float32(np.full((batch, 1, 1024), 0.1))
    _, dadd, dmul = backend.run("IntegratedConvGrad", {}, [x, add, mul, dout])
    for gradient in (dadd, dmul):
        assert_close(gradient, [[dout.values.sum()]])


def test_a_block_sums_over_several_tiles(backend):
    # So many channels that CUDA gives each one block, and one sample more than a tile holds.
    case = conv_case((129, 4096, 1), (1,))
    rng = case.rng()
    _, gradient_call = OPERATOR.unmasked_calls(OPERATOR.inputs(case, rng, "float32"), rng)
    backend.check(gradient_call)


def test_sums_over_a_huge_window_do_not_drift(backend):
    # Added one after another in float32, these 40,001 taps would miss the tolerance.
    rng = np.random.default_rng(0)
    x, add, mul = _float32(*map(rng.standard_normal, [(1, 2, 64), (1, 40_001), (1, 40_001)]))
    src, dest = x.values[0]
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(src, 20_000), 40_001)
    expected = np.maximum(windows + dest[:, None] + add.values, 0) @ mul.values[0]
    assert_close(backend.run("IntegratedConv", {}, [x, add, mul])[0], [[expected]])


def test_scratch_does_not_grow_with_the_window(backend):
    if not backend.library.has_scratch_output:
        pytest.skip("only CUDA kernels declare their scratch")
    for size in (3, 31, 101):
        weights = Spec((8, size, size), "float32")
        inputs = [Spec((512, 16, 128, 128), "float32"), weights, weights]
        assert backend.specs("IntegratedConv", {}, inputs)[1][-1].shape == (1,)
        dout = Spec((512, 8, 128, 128), "float32")
        assert backend.specs("IntegratedConvGrad", {}, [*inputs, dout])[1][-1].shape[0] <= 17 << 20


def test_a_mask_needs_both_its_tensors(backend):
    x, weights = _float32(np.zeros((1, 2, 3)), np.zeros((1, 3)))
    with pytest.raises(ValueError, match="mask_input and mask_add must be given together"):
        backend.run("IntegratedConv", {}, [x, weights, weights, x])
