"""What people do to a network, done to one that holds each operator."""

import copy

import mindspore as ms
import numpy as np
import pytest
from mindspore import amp, nn, ops

import ms_ops
from tests.cases import examples
from tests.harness.arrays import Array, assert_close
from tests.harness.framework import Model, array, tensor

pytestmark = [
    pytest.mark.usefixtures("mode"),
    pytest.mark.parametrize(("operator", "case"), examples()),
]


@pytest.fixture
def inputs(operator, case):
    """Exact in float16, so that a cast of them changes nothing."""
    drawn = operator.inputs(case, case.rng(), "float32")
    return [Array(Array.of(each.values, "float16").values, "float32") for each in drawn]


@pytest.fixture
def model(operator, case, inputs):
    return Model(operator, case, inputs)


def _check(net, operator, case, inputs, dtype="float32", scale=1.0):
    """`net` gives the reference's value, and its weights get the gradients of the scaled sum."""
    out = operator.forward(case, inputs)
    ones = tensor(np.ones(inputs[0].shape))

    def loss(x):
        result = net(x)
        return (result.float() * scale).sum(), result

    step = ms.value_and_grad(loss, None, net.trainable_params(), has_aux=True)
    (_, result), gradients = step(ones)
    assert_close(array(result), out, "value", dtype)
    expected = operator.backward(case, inputs, Array(np.full(out.shape, scale), "float32"))
    assert len(gradients) == len(expected)
    for got, want in zip(gradients, expected):
        assert got.dtype == ms.float32
        assert_close(array(got), want, "gradient", dtype)
    return result


@pytest.mark.parametrize("level", ["O2", "O3"])
def test_mixed_precision_with_loss_scaling(operator, case, inputs, model, level):
    net = amp.auto_mixed_precision(model, level)
    _check(net, operator, case, inputs, "float16", scale=64.0)


def test_overflow_reaches_the_loss_scaler(operator, case, inputs, model):
    net = amp.auto_mixed_precision(model, "O3")
    scaler = amp.DynamicLossScaler(2.0**20, scale_factor=2**16, scale_window=10)

    def scaled_loss(x):
        return scaler.scale(net(x).sum())

    step = ms.grad(scaled_loss, None, net.trainable_params())
    finite = []
    for _ in range(2):
        gradients = step(tensor(np.ones(inputs[0].shape)))
        finite.append(all(np.isfinite(each.asnumpy()).all() for each in gradients))
        scaler.adjust(ms.Tensor(finite[-1]))
    assert finite == [False, True]


def test_to_float(operator, case, inputs, model):
    assert _check(model.to_float(ms.float16), operator, case, inputs, "float16").dtype == ms.float16


def test_recompute(operator, case, inputs, model):
    model.recompute()
    _check(nn.SequentialCell(model), operator, case, inputs)


def test_model_train_takes_the_reference_step(operator, case, inputs, model):
    out = operator.forward(case, inputs)
    batch = {"x": np.ones((1, *inputs[0].shape), "f"), "target": np.zeros((1, *out.shape), "f")}
    optimiser = nn.SGD(model.trainable_params(), learning_rate=0.5)
    trainer = ms.Model(model, nn.MSELoss("sum"), optimiser)
    trainer.train(1, ms.dataset.NumpySlicesDataset(batch), dataset_sink_mode=False)
    gradients = operator.backward(case, inputs, Array(2 * out, "float32"))
    for weight, before, gradient in zip(model.weights, inputs, gradients):
        assert_close(array(weight), before.values - 0.5 * gradient)


def test_copies_and_checkpoints(operator, case, inputs, model, tmp_path):
    ones, out = tensor(np.ones(inputs[0].shape)), operator.forward(case, inputs)
    blank = Model(operator, case, [Array(0 * each.values, "float32") for each in inputs])
    ms.save_checkpoint(model, str(tmp_path / "model.ckpt"))
    assert ms.load_param_into_net(blank, ms.load_checkpoint(str(tmp_path / "model.ckpt"))) == (
        [],
        [],
    )
    for twin in (blank, copy.deepcopy(model)):
        assert_close(array(twin(ones)), out)


@pytest.mark.parametrize("view", ["transposed", "sliced", "broadcast"])
def test_views(operator, case, inputs, view):
    function = operator.function(ms_ops, case.options)
    if view == "broadcast":
        inputs = [Array(np.broadcast_to(x.values[:1], x.shape), x.dtype) for x in inputs]
    stored = {
        "transposed": lambda values: values.T,
        "sliced": lambda values: np.repeat(values, 2, -1),
        "broadcast": lambda values: values[:1],
    }[view]
    shapes = case.shapes

    class OnViews(nn.Cell):
        def construct(self, *bases):
            if view == "transposed":
                return function(*[base.T for base in bases])
            if view == "sliced":
                return function(*[base[..., 1::2] for base in bases])
            return function(*[ops.broadcast_to(base, shapes[i]) for i, base in enumerate(bases)])

    result = OnViews()(*(tensor(stored(each.values)) for each in inputs))
    assert_close(array(result), operator.forward(case, inputs))
