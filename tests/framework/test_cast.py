"""The operators' own conversions of weights, biases and gradients between float types."""

import itertools

import mindspore as ms
import numpy as np
import pytest
from mindspore import ops

import ms_ops
from ms_ops._runtime.launch import cast
from tests.cases import examples
from tests.harness.arrays import FLOATS, Array, assert_close, normal
from tests.harness.framework import DIFFERENTIATE, Net, array, tensor, tensors

pytestmark = pytest.mark.usefixtures("mode")


@pytest.mark.parametrize(("source", "target"), list(itertools.permutations(FLOATS, 2)))
def test_value_gradient_and_vmap(source, target):
    rng, dtype = np.random.default_rng(0), getattr(ms, target)
    x, dout = normal(rng, (3, 5), source), normal(rng, (3, 5), target)

    def convert(x):
        return cast(x, dtype)

    net = Net(convert)
    results = (
        net(tensor(x)),
        ms.vmap(net, 1, 0)(tensor(x)),
        *DIFFERENTIATE(net)(tensor(x), tensor(dout)),
    )
    expected = (
        Array.of(x.values, target),
        Array.of(x.values.T, target),
        Array.of(dout.values, source),
    )
    for got, want in zip(map(array, results), expected):
        assert got.dtype == want.dtype
        np.testing.assert_array_equal(got.values, want.values)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@pytest.mark.parametrize(("operator", "case"), examples())
def test_operands_that_are_all_half(operator, case, dtype):
    rng = case.rng()
    inputs = [Array.of(each.values, dtype) for each in operator.inputs(case, rng, dtype)]
    expected = operator.forward(case, inputs)
    dout, net = normal(rng, expected.shape, dtype), Net(operator.function(ms_ops, case.options))
    results = [net(*tensors(inputs)), *DIFFERENTIATE(net)(*tensors(inputs), tensor(dout))]
    for got, want in zip(map(array, results), [expected, *operator.backward(case, inputs, dout)]):
        assert got.dtype == dtype
        assert_close(got, want)


def test_no_built_in_cast_runs(monkeypatch):
    """It would cost an eager call on CPU half a millisecond."""
    monkeypatch.setattr(ops, "cast", None)
    x, bias = tensor([[1, 2]], "float16"), tensor([3, 4], "float16")
    assert ms_ops.bias_add(x, bias).tolist() == [[4, 6]]
    assert ms.grad(Net(ms_ops.bias_add), 1)(x, bias).tolist() == [1, 1]


def test_a_gradient_that_many_vmap_items_share_does_not_drift():
    items = 2**18
    mapped = Net(ms.vmap(ms_ops.bias_add, (0, None)))
    x = tensor(np.full((items, 1, 2), 0.1))
    gradient = array(DIFFERENTIATE(mapped)(x, tensor([0, 0]), x)[1])
    assert gradient.dtype == "float32"
    assert_close(gradient, [items * float(np.float32(0.1))] * 2)
