"""A rule's composition serves derivatives, and the types and devices that have no kernel."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import ops

import ms_ops
from ms_ops._ops.grid_sample import launch
from ms_ops._runtime.call import Operator
from ms_ops._runtime.launch import launcher
from ms_ops.bprop import Rule
from tests.harness.arrays import assert_close
from tests.harness.framework import TARGET, Net, array, tensor

pytestmark = pytest.mark.usefixtures("mode")

X, WEIGHT, BIAS = (np.random.default_rng(0).integers(-3, 4, x) for x in [(2, 3, 4), (5, 4), (5,)])


def _rules(kernels):
    """For dense's kernel, which a GPU lacks and which takes no float16. The composition is twice
    the kernel, so a result shows which of them ran."""

    def doubled(x, weight, bias):
        # Two axes, so this goes wrong if it is shown a vmap axis.
        product = ops.MatMul(transpose_b=True)(x, weight)
        return 2 * (product if bias is None else product + bias)

    return {"Dense": Rule(composition=doubled, composed_types=(ms.float16,))}


_launch = launcher(Operator(_rules))


def _dense(x, weight, bias=None):
    return _launch("Dense", "composed_dense", {}, x, weight, bias)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("has_bias", [False, True])
def test_it_runs_where_there_is_no_kernel(dtype, has_bias):
    operands = [tensor(each, dtype) for each in (X[0], WEIGHT, BIAS)[: 2 + has_bias]]
    factor = 1 if (dtype, TARGET) == ("float32", "CPU") else 2
    expected = factor * (X[0] @ WEIGHT.T + has_bias * BIAS)
    assert_close(array(Net(_dense)(*operands)), expected)


def test_it_gives_two_derivatives():
    x, weight = tensor(X[0]), tensor(WEIGHT)

    def loss(x, weight):
        return _dense(x, weight).sum()

    def penalty(x, weight):
        return ops.square(ms.grad(loss)(x, weight)).sum()

    dx = 2 * WEIGHT.sum(0)
    assert_close(array(Net(ms.grad(loss))(x, weight)), np.tile(dx, (3, 1)))
    assert_close(array(Net(ms.grad(penalty, 1))(x, weight)), np.tile(12 * dx, (5, 1)))


@pytest.mark.cpu_only
def test_the_gradient_of_a_mapped_kernel_sums_over_the_items():
    mapped = ms.vmap(Net(_dense), (0, None))

    def loss(x, weight):
        return mapped(x, weight).sum()

    dx, dweight = Net(ms.grad(loss, (0, 1)))(tensor(X), tensor(WEIGHT))
    assert_close(array(dx), np.tile(2 * WEIGHT.sum(0), (2, 3, 1)))
    assert_close(array(dweight), np.tile(2 * X.sum((0, 1)), (5, 1)))


@pytest.mark.parametrize("mask", [(True, True), (True, False), (False, True)], ids=str)
def test_only_the_wanted_results_are_differentiated(mask):
    """For a linear map of `grad`, the gradient of sum(result * weights) is the transposed map."""
    rng = np.random.default_rng(0)
    image, grid, grad = (
        tensor(rng.uniform(-1, 1, x)) for x in [(1, 2, 3, 4), (1, 2, 5, 2), (1, 2, 2, 5)]
    )
    options = {"padding_mode": "zeros", "normalized": True, "wanted_results": mask}

    def loss(grad, image, grid):
        dx, dgrid = launch("GridSampleGrad", "grid_sample", options, image, grid, grad)
        return ((dx * image).sum() if mask[0] else 0) + ((dgrid * grid).sum() if mask[1] else 0)

    sampled = ms_ops.grid_sample(image, grid).asnumpy()
    along_grid = ms.jvp(Net(ms_ops.grid_sample), (image, grid), (0 * image, grid))[1].asnumpy()
    found = Net(ms.grad(loss))(grad, image, grid)
    assert_close(array(found), mask[0] * sampled + mask[1] * along_grid)


def test_an_operand_cannot_slip_into_the_place_of_an_absent_one():
    def call(x, weight):
        return _dense(x, None, weight)

    with pytest.raises(TypeError, match="composed_dense: operand 1 cannot be None"):
        Net(call)(tensor(X[0]), tensor(WEIGHT))
