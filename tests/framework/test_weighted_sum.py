"""weighted_sum's forms of weights, its in-place form, its class and its layer."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import Parameter, nn, ops

import ms_ops
from ms_ops.operations import WeightedSum
from tests.harness.arrays import HALVES, assert_close, normal
from tests.harness.framework import DIFFERENTIATE, Net, array, tensor, tensors
from tests.reference import weighted_sum as reference

pytestmark = pytest.mark.usefixtures("mode")


def _draw(count, shape=(3, 4), dtype="float32"):
    """Inputs, weights and a gradient for the result."""
    rng = np.random.default_rng(count)
    inputs = [normal(rng, shape, dtype) for _ in range(count)]
    return inputs, normal(rng, (count,), dtype), normal(rng, shape, dtype)


def _forward(*arrays):
    return reference.forward(*(each.values for each in arrays), compute=None)


def _backward(*arrays):
    return reference.backward(*(each.values for each in arrays), compute=None)


def _interleave(inputs, weights):
    pairs = zip(inputs, weights.values)
    return [each for x, w in pairs for each in (tensor(x), tensor([w], weights.dtype))]


def _of_operands(*operands):
    return ms_ops.weighted_sum(operands[:-1], operands[-1])


@pytest.mark.level0
def test_half_results_are_rounded_once():
    def sums(large, one, huge):
        small_steps = ms_ops.weighted_sum([large, one, one, one, one], [1] * 5)
        return small_steps, ms_ops.weighted_sum((huge, huge), (2, -1))

    results = Net(sums)(*(tensor([value], "float16") for value in (2048, 1, 40000)))
    assert [array(each).values.item() for each in results] == [2052, 40000]


def test_numbers_are_exact_in_float64():
    def sums(x, weight):
        return ms_ops.weighted_sum([x], [0.1]), ms_ops.weighted_sum([x, x], [weight, 0.3])

    results = Net(sums)(tensor([1], "float64"), tensor(0, "float16"))
    assert [array(each).values.item() for each in results] == [0.1, 0.3]


def test_two_numbers_that_are_one_in_float32():
    def sums(x, zero):
        alone = ms_ops.weighted_sum([x], [0.1]), ms_ops.weighted_sum([x], [0.100000001])
        first = ms_ops.weighted_sum([x, x], [zero, 0.1])
        return alone + (first, ms_ops.weighted_sum([x, x], [zero, 0.100000001]))

    results = Net(sums)(tensor([1], "float64"), tensor([0], "float64"))
    assert [each.item() for each in results] == [0.1, 0.100000001] * 2


def test_a_number_may_be_a_variable_of_the_graph():
    def blend(x, y, share):
        return ms_ops.weighted_sum([x, y], [share, 1])

    net = Net(blend)
    for share in (0.25, 0.5):
        assert array(net(tensor([8]), tensor([1]), ms.mutable(share))).values == 8 * share + 1


def test_listed_weights_get_gradients_in_their_own_shapes_and_types():
    inputs, _, dout = _draw(3)

    def combine(x0, x1, x2, scalar, matrix):
        return ms_ops.weighted_sum([x0, x1, x2], [scalar, 3, matrix])

    weights = tensor(0.5, "float64"), tensor([[2]], "float16")
    *dinputs, dscalar, dmatrix = DIFFERENTIATE(Net(combine))(
        *tensors(inputs), *weights, tensor(dout)
    )
    for got, weight in zip(dinputs, (0.5, 3, 2)):
        assert_close(array(got), weight * dout.values)
    assert (dscalar.dtype, dmatrix.dtype) == (ms.float64, ms.float16)
    assert_close(array(dscalar), np.sum(inputs[0].values * dout.values), dtype="float32")
    assert_close(array(dmatrix), [[np.sum(inputs[2].values * dout.values)]])


def test_listed_weights_under_to_float_and_dynamic_rank():
    operands = tensor([1, 2]), tensor([2]), tensor([10, 20]), tensor(0.5)
    assert_close(array(WeightedSum().to_float(ms.float16)(*operands)), [7, 14])
    operator = WeightedSum()
    operator.set_inputs(*(ms.Tensor(shape=None, dtype=ms.float32) for _ in operands))
    assert_close(array(operator(*operands)), [7, 14])


@pytest.mark.parametrize("dtypes", [("float16", "float32"), ("float32", "bfloat16")], ids="-".join)
def test_mixed_inputs_keep_their_types(dtypes):
    rng = np.random.default_rng(0)
    operands = [*(normal(rng, (5, 40), each) for each in dtypes), normal(rng, (2,), "float32")]
    dout = normal(rng, (5, 40), dtypes[0])
    net = Net(_of_operands)
    results = [net(*tensors(operands)), *DIFFERENTIATE(net)(*tensors(operands), tensor(dout))]
    assert [array(each).dtype for each in results] == [dtypes[0], *dtypes, "float32"]
    for got, want in zip(results, [_forward(*operands), *_backward(*operands, dout)]):
        assert_close(array(got), want)


def test_the_most_inputs():
    inputs, weights, dout = _draw(64)
    net, operands = Net(_of_operands), tensors([*inputs, weights])
    assert_close(array(net(*operands)), _forward(*inputs, weights))
    gradients = DIFFERENTIATE(net)(*operands, tensor(dout))
    for got, want in zip(gradients, _backward(*inputs, weights, dout)):
        assert_close(array(got), want)


@pytest.mark.parametrize("count", [1, 10])
def test_the_class(count):
    inputs, weights, dout = _draw(count, (count % 8 + 1, count % 4 + 1))
    out, operands = _forward(*inputs, weights), _interleave(inputs, weights)
    *dinputs, dweights = _backward(*inputs, weights, dout)
    for grad_on_w in (False, True):
        operator = WeightedSum(grad_on_w)
        assert_close(array(operator(*operands)), out)
        gradients = [array(each) for each in DIFFERENTIATE(operator)(*operands, tensor(dout))]
        for got, want in zip(gradients[0::2], dinputs):
            assert_close(got, want)
        assert_close(
            array(tensor([each.values.item() for each in gradients[1::2]])), dweights * grad_on_w
        )

    total = Parameter(operands[0], name="total")
    assert_close(array(WeightedSum(in_place=True)(total, *operands[1:])), out)
    assert_close(array(total), out)


def test_weights_without_gradients_are_constants_to_the_second_derivative_too():
    (x, direction), weights, dout = _draw(2, dtype="float64")
    first = Net(DIFFERENTIATE(WeightedSum()))
    weight = tensor(weights.values[:1], "float64")
    second = DIFFERENTIATE(first)(tensor(x), weight, tensor(dout), (tensor(direction), weight * 2))
    for got, want in zip(second, (0 * x.values, [0], weights.values[0] * direction.values)):
        assert_close(array(got), want)


class _MovingAverage(nn.Cell):
    def __init__(self, model):
        super().__init__()
        self.weights = ms.ParameterTuple(model.trainable_params())
        self.averages = ms.ParameterTuple(
            Parameter(tensor(array(each).values), name=f"average.{each.name}")
            for each in self.weights
        )

    def construct(self, decay):
        for average, weight in zip(self.averages, self.weights):
            ms_ops.weighted_sum_([average, weight], [decay, 1 - decay])
        return decay


@pytest.mark.parametrize("dtype", [*HALVES, "float32"])
def test_a_moving_average_of_a_model(dtype):
    rng = np.random.default_rng(0)
    start = (tensor(normal(rng, shape, dtype)) for shape in ((3, 5), (3,)))
    update = _MovingAverage(ms_ops.nn.Dense(5, 3, *start, dtype=getattr(ms, dtype)))
    expected = [array(each).values for each in update.weights]
    # The last step is far below a half type's resolution.
    for decay in (0.5, 0.875, 1 - 2**-14):
        for index, weight in enumerate(update.weights):
            trained = normal(rng, weight.shape, dtype)
            weight.set_data(tensor(trained))
            expected[index] = decay * expected[index] + (1 - decay) * trained.values
        update(tensor(decay))
        for average, want in zip(update.averages, expected):
            assert_close(array(average), want, dtype="float32")


class _TrainAndAverage(nn.TrainOneStepCell):
    def __init__(self, model):
        super().__init__(
            nn.WithLossCell(model, nn.MSELoss()), nn.SGD(model.trainable_params(), 0.1)
        )
        self.update = _MovingAverage(model)

    def construct(self, x, target, decay):
        loss = super().construct(x, target)
        self.update(decay)
        return loss


def test_an_average_inside_a_training_step_sees_the_optimizers_result():
    step = _TrainAndAverage(ms_ops.nn.Dense(2, 1, has_bias=False))
    (weight,), (average,) = step.update.weights, step.update.averages
    expected = array(weight).values
    for decay in (0.5, 0.75):
        step(tensor([[1, 2]]), tensor([[5]]), tensor(decay))
        expected = decay * expected + (1 - decay) * array(weight).values
        assert_close(array(average), expected)


class _Interleaved(nn.Cell):
    def __init__(self):
        super().__init__()
        self.total = Parameter(tensor([1, 2]), name="total")

    def construct(self, x):
        before = self.total * 1
        ms_ops.weighted_sum_([self.total, x, self.total], [1, 1, 2])
        between = self.total * 1
        ops.assign_add(self.total, x)
        returned = ms_ops.weighted_sum_([self.total], [2]) * 1
        ms_ops.weighted_sum_([self.total], [2])
        return before, between, returned, self.total * 1


@pytest.mark.level0
def test_writes_happen_in_program_order():
    net, total, x = _Interleaved(), np.array([1.0, 2.0]), np.array([10.0, 20.0])
    for _ in range(2):
        between = 3 * total + x
        expected = [total, between, 2 * (between + x), 4 * (between + x)]
        assert [array(each).values.tolist() for each in net(tensor(x))] == np.array(
            expected
        ).tolist()
        total = expected[-1]
    assert_close(array(net.total), total)


def test_to_float_never_loses_the_write(mode):
    net = _Accumulator()
    net.total = Parameter(tensor([1, 2], "float16"), name="total")
    net.to_float(ms.float32)
    if mode == "graph":
        with pytest.raises(TypeError, match=r"must be a Parameter, .* to_float"):
            net(tensor([3, 4]))
    else:
        net(tensor([3, 4]))
        assert_close(array(net.total), [4, 6])


@pytest.mark.parametrize("view", [lambda x: x.reshape(1, 2), lambda x: x.reshape(2, 1).T])
def test_a_parameter_that_was_set_from_a_view_takes_the_write(view):
    net = _Accumulator()
    net.total = Parameter(tensor([[0, 0]]), name="total")
    for _ in range(2):
        source = tensor([1, 2])
        net.total.set_data(view(source))
        for expected in ([11, 22], [21, 42]):
            net(tensor([[10, 20]]))
            assert net.total.asnumpy().tolist() == [expected]


class _Accumulator(nn.Cell):
    def __init__(self, returns_total=True):
        super().__init__()
        self.total, self.returns_total = Parameter(tensor([1, 2]), name="total"), returns_total

    def construct(self, x):
        total = ms_ops.weighted_sum_([self.total, x], [1, 1])
        return total if self.returns_total else x * self.total


def test_in_place_refuses_grad_vmap_and_views(mode):
    # A graph compiles no gradient rule for an operator whose result is not used.
    for returns_total in (True,) if mode == "graph" else (True, False):
        with pytest.raises(
            RuntimeError, match="weighted_sum_: an in-place operator has no gradient"
        ):
            array(ms.grad(_Accumulator(returns_total))(tensor([3, 4])))
    with pytest.raises(RuntimeError, match="weighted_sum_: an in-place operator cannot run under"):
        array(ms.vmap(_Accumulator())(tensor([[3, 4], [5, 6]])))

    def into_a_view(x):
        return ms_ops.weighted_sum_([x[0], x[1]], [1, 1])

    with pytest.raises(TypeError, match=r"weighted_sum_: inputs\[0\] must be a Parameter"):
        Net(into_a_view)(Parameter(tensor([[1, 2], [3, 4]]), name="matrix"))


def _softmax(values):
    return np.exp(values) / np.exp(values).sum()


def _fast_fusion(values):
    positive = np.where(values.real > 0, values, 0)
    return positive / (positive.sum() + 1e-4)


@pytest.mark.parametrize(
    ("normalize", "formula"), [(None, np.asarray), ("softmax", _softmax), ("relu", _fast_fusion)]
)
def test_the_layer(normalize, formula):
    inputs, _, dout = _draw(3)
    stacked = np.stack([each.values for each in inputs])
    layer = ms_ops.nn.WeightedSum(3, normalize)
    assert repr(layer) == f"ms_ops.nn.WeightedSum(num_inputs=3, normalize={normalize!r})"
    assert [(each.name, each.shape) for each in layer.trainable_params()] == [("weight", (3,))]
    np.testing.assert_allclose(
        array(layer(list(tensors(inputs)))).values, stacked.mean(0), atol=1e-4
    )

    weight = np.array([0.5, -1, 2])
    layer.weight.set_data(tensor(weight))
    assert_close(array(layer(tensors(inputs))), np.tensordot(formula(weight), stacked, 1))
    differentiate = ops.GradOperation(get_by_list=True, sens_param=True)
    (gradient,) = differentiate(layer, layer.trainable_params())(tensors(inputs), tensor(dout))
    dots = np.sum(stacked * dout.values, (1, 2))
    assert_close(
        array(gradient), [formula(weight + 1e-30j * e).imag @ dots * 1e30 for e in np.eye(3)]
    )


@pytest.mark.parametrize(
    ("dtypes", "shapes", "weights", "error", "message"),
    [
        ((), (), (), ValueError, "the number of inputs must be from 1 to 64, got 0"),
        (["float32"] * 65, [2] * 65, (1,) * 65, ValueError, "the number .* 1 to 64, got 65"),
        (["float32"] * 2, (2, 3), (1, 1), ValueError, r"inputs\[1\] .* \(2,\), got \(3,\)"),
        (["float32"] * 2, (2, 2), (1,), ValueError, "weights must have one entry .* 2 .* got 1"),
        (["float32"], (2,), ("1",), TypeError, "every weight must be a Tensor or a number"),
        (["float32"], (2,), 1.0, TypeError, "weights must be a Tensor, list or tuple"),
        (["int32"], (2,), (1,), TypeError, r"inputs\[0\] must .* got int32"),
        (HALVES, (2, 2), (1, 1), TypeError, r"inputs must .* float16 .* bfloat16 in inputs\[1\]"),
    ],
)
def test_bad_arguments(dtypes, shapes, weights, error, message):
    def call(*inputs):
        return ms_ops.weighted_sum(inputs, weights)

    with pytest.raises(error, match=f"weighted_sum: {message}"):
        Net(call)(*(tensor(np.ones(shape), dtype) for shape, dtype in zip(shapes, dtypes)))


def test_bad_arguments_of_the_class_and_the_layer():
    x = tensor([1, 2])
    with pytest.raises(ValueError, match=r"WeightedSum: the arguments must be pairs .* got 3"):
        WeightedSum()(x, 1.0, x)
    with pytest.raises(ValueError, match=r"WeightedSum: every weight .* got shape \(2,\)"):
        WeightedSum()(x, x)
    with pytest.raises(TypeError, match="WeightedSum: in_place must be a bool, got 1"):
        WeightedSum(in_place=1)
    with pytest.raises(ValueError, match="WeightedSum: inputs must hold 2 tensors, got 1"):
        ms_ops.nn.WeightedSum(2)([x])
    with pytest.raises(ValueError, match="WeightedSum: num_inputs must be from 1 to 64, got 65"):
        ms_ops.nn.WeightedSum(65)
    with pytest.raises(ValueError, match=r"WeightedSum: normalize must be one of .* got 'l2'"):
        ms_ops.nn.WeightedSum(2, "l2")
