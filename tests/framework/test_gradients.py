"""Values and derivatives of every operator, through MindSpore."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import ops

import ms_ops
from tests.cases import examples, rows
from tests.harness.arrays import FLOATS, Array, assert_close, normal
from tests.harness.framework import DIFFERENTIATE, Model, Net, array, tensor, tensors

pytestmark = pytest.mark.usefixtures("mode")


def _draw(operator, case, dtype):
    """Inputs, the reference's output, a gradient for it, and a direction for each input."""
    rng = case.rng()
    inputs = operator.inputs(case, rng, dtype)
    out = operator.forward(case, inputs)
    directions = [normal(rng, each.shape, each.dtype) for each in inputs]
    return inputs, out, normal(rng, np.shape(out), dtype), directions


def _assert_all_close(results, expected, label, dtype=None):
    assert len(results) == len(expected)
    for index, (got, want) in enumerate(zip(results, expected)):
        assert_close(array(got), want, f"{label} {index}", dtype)


@pytest.mark.parametrize(("operator", "case"), rows(lambda case: case.framework, level0=False))
def test_value_and_gradients(operator, case):
    net = Net(operator.function(ms_ops, case.options))
    gradient = ops.GradOperation(get_all=True, sens_param=True)(net)
    for dtype in (each for each in case.dtypes if each in FLOATS):
        inputs, out, dout, _ = _draw(operator, case, dtype)
        result = array(net(*tensors(inputs)))
        assert result.dtype == dtype
        assert_close(result, out, dtype)
        gradients = gradient(*tensors(inputs), tensor(dout))
        assert [array(each).dtype for each in gradients] == [each.dtype for each in inputs]
        _assert_all_close(gradients, operator.backward(case, inputs, dout), f"{dtype} gradient")


@pytest.mark.level0
@pytest.mark.parametrize(("operator", "case"), examples())
def test_gradients_of_parameters(operator, case):
    inputs, _, dout, _ = _draw(operator, case, "float32")
    net = Model(operator, case, inputs)
    gradient = ops.GradOperation(get_by_list=True, sens_param=True)(net, net.weights)
    gradients = gradient(tensor(np.ones(inputs[0].shape)), tensor(dout))
    _assert_all_close(gradients, operator.backward(case, inputs, dout), "gradient")


@pytest.mark.parametrize(("operator", "case"), rows(lambda case: case.framework, level0=False))
def test_second_derivatives(operator, case):
    inputs, _, dout, directions = _draw(operator, case, "float64")
    first = Net(DIFFERENTIATE(Net(operator.function(ms_ops, case.options))))
    second = DIFFERENTIATE(first)(*tensors(inputs), tensor(dout), tensors(directions))
    expected = operator.backward_derivative(case, inputs, dout, directions)
    expected.append(operator.forward_derivative(case, inputs, directions))
    _assert_all_close(second, expected, "second derivative")


@pytest.mark.parametrize(("operator", "case"), examples())
def test_jvp_and_vjp(operator, case):
    inputs, out, dout, directions = _draw(operator, case, "float64")
    net = Net(operator.function(ms_ops, case.options))
    # A lone input goes without a tuple.
    given = [tensors(each) if len(each) > 1 else tensor(each[0]) for each in (inputs, directions)]
    results = ms.jvp(net, *given)
    _assert_all_close(results, [out, operator.forward_derivative(case, inputs, directions)], "jvp")
    gradients = ms.vjp(net, *tensors(inputs))[1](tensor(dout))
    _assert_all_close(gradients, operator.backward(case, inputs, dout), "vjp")


@pytest.mark.parametrize("jacobian", [ms.jacrev, ms.jacfwd], ids=["jacrev", "jacfwd"])
@pytest.mark.parametrize(("operator", "case"), examples())
def test_jacobians(operator, case, jacobian):
    inputs, out, _, _ = _draw(operator, case, "float32")
    last = len(inputs) - 1
    units = np.eye(out.size).reshape(-1, *out.shape)
    rows_of_last = [operator.backward(case, inputs, Array(unit, "float32"))[last] for unit in units]
    result = jacobian(Net(operator.function(ms_ops, case.options)), last)(*tensors(inputs))
    assert_close(array(result), np.reshape(rows_of_last, out.shape + inputs[last].shape))


@pytest.mark.parametrize(("operator", "case"), examples())
def test_jit(operator, case):
    inputs, out, dout, _ = _draw(operator, case, "float32")
    compiled = ms.jit(operator.function(ms_ops, case.options))
    assert_close(array(compiled(*tensors(inputs))), out)
    gradients = DIFFERENTIATE(compiled)(*tensors(inputs), tensor(dout))
    _assert_all_close(gradients, operator.backward(case, inputs, dout), "gradient")
