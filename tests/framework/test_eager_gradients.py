"""What is particular to the backward pass in eager mode."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import Parameter, ops

import ms_ops
from tests.harness.arrays import assert_close
from tests.harness.framework import array, tensor

WEIGHT = [3.0]

# Each computes 3x, from an x of shape (1, 1, 1) and a Parameter that holds the 3.
TRIPLINGS = {
    "weighted_sum": lambda x, w: ms_ops.weighted_sum([x], w),
    "listed weights": lambda x, w: ms_ops.weighted_sum([x, x], [w, 0]),
    "dense": lambda x, w: ms_ops.dense(x, w.reshape(1, 1)),
}


def _squared(x):
    """On GPU, MindSpore's eager second derivative of `**` reads the exponent before it exists."""
    return x * x


@pytest.mark.parametrize("triple", TRIPLINGS.values(), ids=TRIPLINGS)
def test_worked_derivatives_of_a_square(triple):
    x, weight = tensor([[[1]]]), Parameter(tensor(WEIGHT), name="weight")
    slope = ms.grad(lambda x: _squared(triple(x, weight)))
    assert slope(x).item() == 18
    assert ms.grad(slope)(x).item() == 18
    assert ms.grad(slope, None, weight)(x).item() == 12
    assert ms.grad(ms.grad(slope), None, weight)(x).item() == 12


@pytest.mark.parametrize("shape", [(), (1,), (1, 1)], ids=str)
def test_the_third_derivative_by_a_listed_weight(shape):
    def fourth_power(weight):
        return _squared(_squared(ms_ops.weighted_sum([tensor([2]), tensor([1])], [weight, 1])))

    third = ms.grad(ms.grad(ms.grad(fourth_power)))(tensor(np.ones(shape)))
    assert third.item() == 24 * 3 * 2**3


def _normalized(normalize, weights):
    shares = np.exp(weights) if normalize == "softmax" else np.where(weights.real > 0, weights, 0)
    return shares / (shares.sum() + (1e-4 if normalize == "relu" else 0))


@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize("normalize", ["softmax", "relu"])
def test_second_derivatives_by_normalized_weights(normalize):
    weights, values, direction = np.array([[0.5, -1, 2], [1, 2, 4], [3, -1, 0.5]])
    layer, inputs = ms_ops.nn.WeightedSum(3, normalize), [tensor([each]) for each in values]
    layer.weight.set_data(tensor(weights))
    step = tensor(direction)

    def square(*inputs):
        return _squared(layer(inputs))

    slope = ms.grad(square, None, layer.weight)

    def along_direction(*inputs):
        return slope(*inputs) * step

    def expected_slope(at):
        stepped = [_normalized(normalize, at + 1e-30j * unit) @ values for unit in np.eye(3)]
        return np.square(stepped).imag * 1e30

    expected = (
        expected_slope(weights + 1e-6 * direction) - expected_slope(weights - 1e-6 * direction)
    ) / 2e-6
    got = ms.grad(along_direction, None, layer.weight)(*inputs)
    np.testing.assert_allclose(got.asnumpy(), expected, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    ("position", "kernels"),
    [
        (0, {"GridSampleInputGrad"}),
        (1, {"GridSampleGridGrad"}),
        ((0, 1), {"GridSampleGrad"}),
    ],
)
def test_only_the_wanted_gradients_kernels_run(launched, position, kernels):
    ms.grad(ms_ops.grid_sample, position)(ops.ones((1, 1, 3, 3)), ops.zeros((1, 2, 2, 2)))
    assert sorted(launched) == sorted({"GridSample", *kernels})


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    ("position", "kernel"), list(enumerate(["DenseInputGrad", "DenseWeightGrad", "BiasAddGrad"]))
)
def test_dense_runs_only_the_wanted_gradients_kernel(launched, position, kernel):
    weight, bias = Parameter(ops.ones((3, 4)), name="weight"), Parameter(ops.ones(3), name="bias")
    ms.grad(ms_ops.dense, position)(ops.ones((2, 4)), weight, bias)
    assert launched == ["Dense", kernel]


def test_a_constant_bias_gets_no_gradient_kernel(launched):
    bias = ops.ones(2)
    ms.grad(lambda x: ms_ops.bias_add(x, bias))(ops.ones((1, 2)))
    assert launched == ["BiasAdd"]


def test_one_tensor_given_twice_gets_both_gradients():
    def square(x):
        return ms_ops.weighted_sum([x, x], [2, 3]) * ms_ops.grid_sample(x, x, normalized=False)

    # The second factor is x (1 - x), where x is both the pixel and the point beside it.
    assert_close(array(ms.grad(square)(tensor([[[0.25]]]))), [[[5 * (0.5 - 3 / 16)]]])


def test_a_write_without_gradients_changes_a_pending_one_as_assign_does():
    """The manual says so."""

    def gradient_after(write):
        weight = Parameter(tensor(WEIGHT), name="weight")

        def function(x):
            out = x * weight
            with ms._no_grad():
                write(weight)
            return out

        return ms.grad(function)(tensor([1])).item()

    assert gradient_after(lambda weight: ms_ops.weighted_sum_([weight], [2])) == gradient_after(
        lambda weight: (ms_ops.weighted_sum_([weight], [1]), ops.assign(weight, tensor([6])))
    )
