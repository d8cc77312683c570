"""Eager calls on tensors that change: between a call and its gradient, or between two calls."""

import gc
import weakref

import mindspore as ms
import numpy as np
import pytest
from mindspore import Parameter, nn, ops

import ms_ops
from ms_ops._runtime import tape
from tests.cases import examples
from tests.harness.arrays import Array, assert_close, normal
from tests.harness.framework import TARGET, Net, array, tensor, tensors
from tests.harness.ways import needs_cell_recompute_by_hooks
from tests.reference import dense as reference


def _first_row(h):
    h[0] = 5


def _slice(h):
    h[:] = 5


def _mask(h):
    h[h > 0] = 5


def _indices(h):
    h[ms.Tensor([0])] = 5


def _row_of_a_row(h):
    h[0][0] = 5


def _data(h):
    h.data = h * 5


# A recorded `h[i] = x` calls a built-in that the virtual GPU lacks.
records_a_scatter = pytest.mark.cpu_only

WRITES = [
    *(
        pytest.param(each, marks=records_a_scatter)
        for each in (_first_row, _slice, _mask, _indices, _row_of_a_row)
    ),
    _data,
    pytest.param(lambda h: h.assign_value(h * 5), id="assign_value"),
    pytest.param(lambda h: ops.assign(h, h * 5), id="assign"),
]


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("shape", [(1, 1), (1, 1, 1)], ids=str)
def test_a_later_write_leaves_the_weights_gradient(write, shape):
    layer = ms_ops.nn.Dense(1, 1)

    def function(x):
        h = x * 1
        y = layer(h)
        write(h)
        assert h.item() == 5
        return y

    assert ms.grad(function, None, layer.weight)(ops.ones(shape)).item() == 1


@pytest.mark.parametrize(("operator", "case"), examples(on_every_target=True))
@pytest.mark.parametrize(
    "recomputed", [False, pytest.param(True, marks=needs_cell_recompute_by_hooks)]
)
def test_every_operator_keeps_what_it_saved(operator, case, recomputed):
    rng = case.rng()
    operands = operator.inputs(case, rng, "float32")
    dout = normal(rng, operator.forward(case, operands).shape, "float32")
    function = operator.function(ms_ops, case.options)

    def overwriting(*inputs):
        copies = [each + 0 for each in inputs]
        out = function(*copies)
        result = out + 0
        with ms._no_grad():
            for each in (*copies, out):
                each[0] = 0.25
        # Recomputing stops at the last saved tensor, so one must follow the writes.
        return result * ops.ones_like(result)

    net = Net(overwriting)
    if recomputed:
        net.recompute(use_reentrant=False)
    gradients = ops.GradOperation(get_all=True, sens_param=True)(Net(net))(
        *tensors(operands), tensor(dout)
    )
    for got, want in zip(gradients, operator.backward(case, operands, dout)):
        assert_close(array(got), want)


@needs_cell_recompute_by_hooks
@pytest.mark.parametrize(
    "alias",
    [lambda h: h[:1], lambda h: h.T, ops.stop_gradient],
    ids=["slice", "transposed", "stop_gradient"],
)
def test_a_write_behind_a_temporary_under_recompute(alias):
    weight = Parameter(tensor([[2]]), name="weight")

    def function(x):
        h = x * 1
        y = ms_ops.dense(alias(h), weight)
        with ms._no_grad():
            ops.assign(h, h * 5)
        return y * ops.ones_like(y)

    net = Net(function)
    net.recompute(use_reentrant=False)
    assert ms.grad(Net(net), None, weight)(tensor([[3]])).item() == 3


@records_a_scatter
def test_a_write_to_the_indices_of_a_median():
    def function(x):
        values, indices = ms_ops.median(x)
        indices[0] = 0
        return values

    assert ms.grad(function)(tensor([[1, 3, 2]])).tolist() == [[0, 0, 1]]


@records_a_scatter
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_a_loop_that_overwrites_its_own_state(dtype):
    weight = Parameter(tensor([[2]], dtype), name="weight")

    def cube(x):
        state = x * 1
        for _ in range(3):
            state[0] = ms_ops.dense(state, weight)[0]
        return state

    assert ms.grad(cube, None, weight)(tensor([[1]], dtype)).item() == 12


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_write_to_a_half_operand(dtype):
    def function(x):
        h = ms_ops.weighted_sum([x], [1])
        y = ms_ops.bias_add(h, tensor([0]), activation="relu")
        with ms._no_grad():
            ms_ops.weighted_sum_([held.set_data(h)], [-1])
        assert array(h).values == -3
        return y

    held = Parameter(tensor([[0]], dtype), name="held")
    gradient = ops.GradOperation(sens_param=True)(function)(*tensors([Array.of([[3]], dtype)] * 2))
    assert (array(gradient).dtype, array(gradient).values) == (dtype, 3)


def test_second_derivatives_pass_through_a_tensor_that_was_overwritten():
    def cube(x):
        h = x * x
        y = ms_ops.dense(h, x)
        with ms._no_grad():
            ops.assign(h, h * 5)
        return y

    # The results add up to (a^2 + b^2) (a + b). The second are the sums of its Hessian's rows.
    assert ms.grad(cube)(tensor([[2], [3]])).tolist() == [[33], [43]]
    assert ms.grad(ms.grad(cube))(tensor([[2], [3]])).tolist() == [[28], [32]]


def test_our_own_write_leaves_the_gradient_of_our_own_call():
    weight = Parameter(tensor([[3]]), name="weight")

    def function(x):
        y = ms_ops.dense(x, weight)
        with ms._no_grad():
            ms_ops.weighted_sum_([weight], [2])
        return y

    assert (ms.grad(function)(tensor([[1]])).item(), weight.item()) == (3, 6)


def test_nothing_is_copied_or_kept_without_need(monkeypatch):
    copied, seen = [], []
    monkeypatch.setattr(tape.Differentiable, "copy", lambda _, x: copied.append(x))
    layer, unrelated = ms_ops.nn.Dense(2, 2), ops.ones(2)

    def function(x):
        h = x * 2
        seen.append(weakref.ref(h))
        y = layer(h)
        ops.assign(unrelated, unrelated * 5)
        return y

    out, gradient = ms.value_and_grad(function, None, layer.weight)(ops.ones((1, 2)))
    ops.assign(layer.weight, gradient)
    assert out.shape == (1, 2) and not copied
    del out
    gc.collect()
    assert seen[0]() is None


def _check_layer(layer, dtype):
    """Against the parameters as they are now."""
    rng, (weight, bias) = np.random.default_rng(0), map(array, layer.trainable_params())
    x, dout = (normal(rng, (2, 3, size), dtype) for size in weight.shape[::-1])
    differentiate = ops.GradOperation(get_all=True, get_by_list=True, sens_param=True)
    (dx,), dparameters = differentiate(layer, layer.trainable_params())(tensor(x), tensor(dout))
    values = x.values, weight.values, bias.values
    expected = [reference.forward(*values, None, None)]
    expected += reference.backward(*values, dout.values, None, None)
    for got, want in zip([layer(tensor(x)), dx, *dparameters], expected):
        assert array(got).dtype == dtype
        assert_close(array(got), want)


@pytest.mark.parametrize("layer_type", [ms_ops.nn.Dense, ms_ops.mint.nn.Linear])
def test_a_layer_follows_the_type_of_its_parameters(layer_type):
    layer = layer_type(4, 3)
    for dtype in ("float32", "float64", "float16", "float32"):
        for parameter in layer.trainable_params():
            parameter.set_dtype(getattr(ms, dtype))
        _check_layer(layer, dtype)


def test_a_layer_follows_the_size_of_its_parameters():
    layer, rng = nn.Dense(4, 3), np.random.default_rng(0)
    layer(ops.ones((2, 3, 4)))
    ms_ops.convert(layer)
    for width in (7, 9, 3):
        layer.weight.set_data(tensor(normal(rng, (width, 4), "float32")), slice_shape=True)
        layer.bias.set_data(tensor(normal(rng, (width,), "float32")), slice_shape=True)
        assert layer(ops.ones((2, 3, 4))).asnumpy().shape == (2, 3, width)
    for width in (3, 5):
        layer.weight.set_data(tensor(normal(rng, (width, 4), "float32")), slice_shape=True)
        layer.bias.set_data(tensor(normal(rng, (width,), "float32")), slice_shape=True)
        _check_layer(layer, "float32")


@pytest.mark.parametrize(("operator", "case"), examples(on_every_target=True))
def test_every_operator_follows_its_parameters(operator, case):
    rng, function = case.rng(), operator.function(ms_ops, case.options)
    parameters = [Parameter(tensor([0]), name=f"operand{i}") for i in range(len(case.shapes))]
    for batch, dtype in ((11, "float32"), (13, "float32"), (11, operator.widest_type(TARGET))):
        resized = operator.with_batch(case, batch)
        operands = operator.inputs(resized, rng, dtype)
        for parameter, operand in zip(parameters, operands):
            parameter.assign_value(tensor(operand))
        assert_close(array(function(*parameters)), operator.forward(resized, operands))
    dout = normal(rng, function(*parameters).shape, dtype)
    gradients = ms.grad(lambda dout: function(*parameters) * dout, None, parameters)(tensor(dout))
    for got, want in zip(gradients, operator.backward(resized, operands, dout)):
        assert got.dtype == getattr(ms, dtype)
        assert_close(array(got), want)


def test_an_input_of_grad_whose_type_has_changed():
    x = tensor([1])
    ms.grad(ms_ops.gelu)(x)
    x.set_dtype(ms.float64)
    assert ms.grad(ms_ops.gelu)(x).dtype == ms.float64
