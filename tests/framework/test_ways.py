"""Every operator, on every kind of operand, in every way of running."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import nn, ops

import ms_ops
from tests.cases import examples
from tests.harness import ways
from tests.harness.arrays import Array, assert_close, normal
from tests.harness.framework import DIFFERENTIATE, TARGET, Net, array, tensor, tensors

pytestmark = pytest.mark.parametrize(("operator", "case"), examples(on_every_target=True))


@pytest.mark.parametrize("kind", ways.KINDS)
@pytest.mark.parametrize("way", ways.WAYS)
def test_value_and_gradients(operator, case, way, kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = case.rng()
    operands = operator.inputs(case, rng, "float32")
    expected = operator.forward(case, operands)
    # Exact in float16, so that to_float rounds nothing but the result.
    dout = Array(normal(rng, expected.shape, "float16").values, "float32")
    out, gradients = ways.run(way, kind, operator.function(ms_ops, case.options), operands, dout)

    assert out.dtype == (ms.float16 if way == "to_float" else ms.float32)
    if way == "to_float" and operator.name == "dense":
        # As in MindSpore's own layer, to_float is meant to round both factors of the product.
        np.testing.assert_allclose(array(out).values, expected, atol=2e-2)
        return
    assert_close(array(out), expected)
    if way != "exported" and kind != "uninitialised":
        assert len(gradients) == len(operands)
        for got, want in zip(gradients, operator.backward(case, operands, dout)):
            assert got.dtype == ms.float32
            assert_close(array(got), want)


def test_an_uninitialised_input_of_grad_is_refused(operator, case):
    operands = operator.inputs(case, case.rng(), "float32")
    function = operator.function(ms_ops, case.options)
    first, rest = ways.KINDS["uninitialised"](operands[0], ""), tensors(operands[1:])
    for _ in range(2):
        with pytest.raises(ValueError, match=rf"{operator.name}: .*init_data\(\) first"):
            ms.grad(function)(first, *rest)


def _squares_gradients(operator, case, operands, directions):
    """The gradients of <directions, gradients of sum(out^2) / 2>, by the chain rule."""
    out = Array(operator.forward(case, operands), "float64")
    moved = Array(operator.forward_derivative(case, operands, directions), "float64")
    through_operands = operator.backward_derivative(case, operands, out, directions)
    return [a + b for a, b in zip(through_operands, operator.backward(case, operands, moved))]


class _Penalty(nn.Cell):
    """<directions, gradients of sum(out^2) / 2>. The result's gradient depends on the operands."""

    def __init__(self, function, weights, directions):
        super().__init__()
        self.function, self.weights, self.directions = function, weights, directions
        self.gradients = ops.GradOperation(get_all=True, get_by_list=True)(
            self.half_square, weights
        )

    def half_square(self, *inputs):
        out = self.function(*inputs, *self.weights)
        return out * out

    def construct(self, *inputs):
        by_inputs, by_weights = self.gradients(*inputs)
        total = 0
        for gradient, direction in zip(by_inputs + by_weights, self.directions):
            total = total + (gradient * direction).sum()
        return total / 2


@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize("holds", ["no", "the-last"], ids="holds-{}-parameter".format)
@pytest.mark.parametrize("mapped", [False, True], ids=["plain", "vmap"])
def test_a_gradient_penalty(operator, case, holds, mapped):
    rng, dtype = case.rng(), operator.widest_type(TARGET)
    operands = operator.inputs(case, rng, dtype)
    directions = [normal(rng, each.shape, dtype) for each in operands]
    function, given = operator.function(ms_ops, case.options), list(tensors(operands))
    if mapped:
        function = ms.vmap(Net(function), (0, *[None] * (len(given) - 1)))
        given[0] = tensor(operands[0].values[None], dtype)
    held = holds == "the-last" and len(given) > 1
    weights = ms.ParameterTuple([ms.Parameter(given.pop(), name="weight")] if held else [])
    penalty = _Penalty(function, weights, tensors(directions))
    by_inputs, by_weights = ops.GradOperation(get_all=True, get_by_list=True)(penalty, weights)(
        *given
    )
    expected = _squares_gradients(operator, case, operands, directions)
    assert len(by_inputs + by_weights) == len(expected)
    for got, want in zip(by_inputs + by_weights, expected):
        assert_close(array(got), want.reshape(got.shape))


@pytest.mark.parametrize("transform", ["jit", "vmap", "jvp"])
def test_a_transform_inside_an_eager_to_float_cell(operator, case, transform):
    """A graph that is compiled there computes in its inputs' types, as the built-ins do."""
    operands = operator.inputs(case, case.rng(), "float32")
    function, count = operator.function(ms_ops, case.options), len(operands)
    given = [
        tensor(each.values[None]) if transform == "vmap" else tensor(each) for each in operands
    ]
    transformed = {
        "jit": ms.jit(function),
        "vmap": ms.vmap(function),
        "jvp": lambda *x: ms.jvp(function, *[x if count > 1 else x[0]] * 2)[0],
    }[transform]
    out = array(Net(transformed).to_float(ms.float16)(*given))
    expected = operator.forward(case, operands)
    assert_close(out, expected.reshape(out.shape))


def test_a_graph_with_a_step_in_python(operator, case):
    """MindSpore compiles what follows such a step while the graph runs."""
    operands = operator.inputs(case, case.rng(), "float32")
    function = operator.function(ms_ops, case.options)

    @ms.jit
    def beside_python(first, *rest):
        return function(first, *rest) + ms.Tensor(np.zeros_like(first.asnumpy(), shape=()))

    assert_close(array(beside_python(*tensors(operands))), operator.forward(case, operands))


@pytest.mark.parametrize("capture_mode", ["bytecode", "trace"])
def test_other_ways_to_capture_a_graph(operator, case, capture_mode, monkeypatch):
    rng = case.rng()
    operands = operator.inputs(case, rng, "float32")
    expected = operator.forward(case, operands)
    dout = normal(rng, expected.shape, "float32")
    function = operator.function(ms_ops, case.options)

    def after_an_operator(first, *rest):
        return function(ops.Neg()(-first), *rest)

    compiled = ways.captured(after_an_operator, capture_mode, monkeypatch)
    for _ in range(2):
        # Results of operators, which may still be on their way.
        assert_close(array(compiled(*(each * 1 for each in tensors(operands)))), expected)
    gradients = DIFFERENTIATE(compiled)(*tensors(operands), tensor(dout))
    for got, want in zip(gradients, operator.backward(case, operands, dout)):
        assert_close(array(got), want)
