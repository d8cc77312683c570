"""cross_entropy with classes, which the shared tests cannot differentiate."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import ops

import ms_ops
from tests.cases.cross_entropy import OPERATOR, loss_case
from tests.harness.arrays import Array, assert_close, normal
from tests.harness.framework import TARGET, Net, array, tensor, tensors

pytestmark = [pytest.mark.level0, pytest.mark.usefixtures("mode")]


def test_weights_an_ignored_label_and_smoothing():
    def call(logits, labels, weight):
        return ms_ops.cross_entropy(logits, labels, weight, label_smoothing=0.2)

    out = Net(call)(tensor([[0, np.log(3)], [5, 1]]), tensor([0, -100], "int32"), tensor([2, 1]))
    assert_close(array(out), 1.262049)


@pytest.mark.parametrize(
    "case",
    [
        loss_case((9, 7), "int64", "mean"),
        loss_case((3, 4, 5), "int32", "mean", 0.2, True),
        loss_case((8, 3), "int64", "none", 0.0, True),
    ],
    ids=lambda case: case.name,
)
def test_two_derivatives_by_the_logits_and_one_by_the_weights(case):
    rng, function = case.rng(), OPERATOR.function(ms_ops, case.options)
    inputs = OPERATOR.inputs(case, rng, "float32")
    out = OPERATOR.forward(case, inputs)
    dout, direction = (normal(rng, np.shape(each), "float32") for each in (out, inputs[0].values))
    x, classes, *weight = tensors(inputs)
    cotangent, along = tensor(dout), tensor(direction)

    def loss(x, *weight):
        return (function(x, classes, *weight) * cotangent).sum()

    gradients = ops.GradOperation(get_all=True)(loss)

    def slope(x, *weight):
        return (gradients(x, *weight)[0] * along).sum()

    assert_close(array(Net(function)(x, classes, *weight)), out)
    expected = [each for each in OPERATOR.backward(case, inputs, dout) if each is not None]
    for got, want in zip(Net(gradients)(x, *weight), expected):
        assert_close(array(got), want)
    stepped = [Array(inputs[0].values + 1e-30j * direction.values, "float32"), *inputs[1:]]
    curved = OPERATOR.backward(case, stepped, dout)[0].imag / 1e-30
    assert_close(array(Net(ms.grad(slope))(x, *weight)), curved)


def test_a_class_out_of_range(mode):
    operands = tensor([[1, 2]]), tensor([2], "int32")
    if TARGET == "GPU":
        assert np.isnan(Net(ms_ops.cross_entropy)(*operands).item())
        return
    with pytest.raises(ValueError if mode == "pynative" else RuntimeError):
        Net(ms_ops.cross_entropy)(*operands).asnumpy()


def test_a_masked_class_adds_nothing_to_the_other_gradients():
    logits, quarter = tensor([[0, np.log(3), -np.inf]]), np.log(4)

    def loss(target, weight):
        return ms_ops.cross_entropy(logits, target, weight, reduction="sum")

    by_weight = Net(ms.grad(loss, 1))(tensor([0], "int32"), tensor([2, 1, 1]))
    assert_close(array(by_weight), [quarter, 0, 0])
    by_target, by_weight = Net(ms.grad(loss, (0, 1)))(tensor([[1, 0, 0]]), tensor([2, 1, 0]))
    assert_close(array(by_target), [[2 * quarter, np.log(4 / 3), 0]])
    assert_close(array(by_weight), [quarter, 0, 0])


def test_an_ignored_sample_of_masked_logits_adds_nothing_to_the_weights_gradient():
    logits, labels = tensor([[0, 0], [-np.inf, -np.inf]]), tensor([0, -100], "int32")

    def loss(weight):
        return ms_ops.cross_entropy(logits, labels, weight, reduction="sum")

    assert_close(array(Net(ms.grad(loss))(tensor([1, 1]))), [np.log(2), 0])


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_0d_results_beside_a_step_in_python(dtype):
    """MindSpore would take them for Python numbers, and could end the process."""

    def loss_of(logits):
        return ms_ops.cross_entropy(logits, ms.Tensor([1]))

    @ms.jit
    def beside_python(x, logits):
        zero = ms.Tensor(np.zeros_like(logits.asnumpy(), shape=()))
        loss, slopes = ms.value_and_grad(loss_of)(logits)
        return (*ms_ops.median(x, None), loss + zero, slopes)

    median, index, loss, slopes = beside_python(tensor([9, 2, 5], dtype), tensor([[3, 3]]))
    assert (median.shape, index.shape, array(median).dtype) == ((), (), dtype)
    assert (array(median).values, array(index).values) == (5, 2)
    assert_close(array(loss), np.log(2))
    assert_close(array(slopes), [[0.5, -0.5]])
