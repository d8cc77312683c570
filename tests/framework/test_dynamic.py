"""Sizes and ranks that a graph learns only when it runs."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import ops

import ms_ops
from tests.cases import examples
from tests.harness.arrays import Array, assert_close, normal
from tests.harness.framework import Net, array, tensor, tensors

pytestmark = [
    pytest.mark.usefixtures("mode"),
    pytest.mark.parametrize(("operator", "case"), examples()),
]

DIFFERENTIATE = ops.GradOperation(get_all=True)


def _value_and_gradients(function):
    # MindSpore refuses a `sens` of dynamic shape, so the incoming gradient weights a loss.
    def loss(*operands):
        return (function(*operands[:-1]) * operands[-1]).sum()

    def call(*operands):
        return (function(*operands[:-1]),) + DIFFERENTIATE(loss)(*operands)

    return call


def _check_on_batches(operator, case, call, batches=(2, 9, 1, 4)):
    for batch in batches:
        resized = operator.with_batch(case, batch)
        inputs = operator.inputs(resized, case.rng(), "float32")
        out = operator.forward(resized, inputs)
        dout = normal(case.rng(), out.shape, "float32")
        results = call(*tensors(inputs), tensor(dout))
        for got, want in zip(results, (out, *operator.backward(resized, inputs, dout))):
            assert_close(array(got), want, f"batch {batch}")


@pytest.mark.parametrize("unknown", ["sizes", "rank"])
def test_set_inputs(operator, case, unknown):
    net = Net(_value_and_gradients(operator.function(ms_ops, case.options)))
    out = operator.forward(case, operator.inputs(case, case.rng(), "float32"))
    shapes = [
        [None] * len(each) if unknown == "sizes" else None for each in (*case.shapes, out.shape)
    ]
    net.set_inputs(*(ms.Tensor(shape=shape, dtype=ms.float32) for shape in shapes))
    _check_on_batches(operator, case, net, (2, 9, 0, 1, 4))


def test_jit_that_turns_dynamic(operator, case):
    step = ms.jit(_value_and_gradients(operator.function(ms_ops, case.options)), dynamic=1)
    _check_on_batches(operator, case, step)


def test_after_masked_select(operator, case):
    function, batched, shapes = (
        operator.function(ms_ops, case.options),
        operator.batched,
        case.shapes,
    )

    def on_chosen_rows(keep, *inputs):
        rows = ops.masked_select(ops.arange(keep.shape[0]), keep)
        chosen = [ops.gather(x, rows, 0) if i in batched else x for i, x in enumerate(inputs)]
        return function(*chosen)

    net = Net(on_chosen_rows)
    gradient = ms.grad(net, tuple(range(1, len(shapes) + 1)))
    inputs = operator.inputs(operator.with_batch(case, 5), case.rng(), "float32")
    for keep in np.array([[1, 0, 0, 1, 0], [1, 1, 1, 0, 1], [0, 0, 1, 0, 0]], bool):
        kept = [Array(x.values[keep], x.dtype) if i in batched else x for i, x in enumerate(inputs)]
        out = operator.forward(case, kept)
        assert_close(array(net(ms.Tensor(keep), *tensors(inputs))), out)
        found = gradient(ms.Tensor(keep), *tensors(inputs))
        expected = operator.backward(case, kept, Array(np.ones_like(out), "float32"))
        for index, want in enumerate(expected):
            got = array(found[index] if isinstance(found, tuple) else found)
            assert_close(Array(got.values[keep], got.dtype) if index in batched else got, want)
