"""mint's layers and optimizers, which reach the stand-ins by their own ways."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import mint

from ms_ops._switching.patch import suspended

from .cases import INPUTS
from .expressions import assert_same, tensors_of, torch

#: A class, its arguments, and the names of its inputs.
LAYERS = [
    ("Conv1d", (4, 2, 3, 2, 1), "t"),
    ("Conv2d", (4, 6, 2, 1, "same", 1, 2), "x"),
    ("Conv2d", (4, 2, 3, 1, 2, 1, 1, False, "reflect"), "x"),
    ("Conv3d", (4, 2, 2), "y"),
    ("ConvTranspose2d", (4, 2, 3, 2, 1, 1), "x"),
    ("Embedding", (4, 3, 0), "j"),
    ("LayerNorm", (5,), "t"),
    ("BatchNorm1d", (5,), "a"),
    ("BatchNorm2d", (4, 0.1, 0.3), "x"),
    ("MaxPool2d", (3, 2, 1), "x"),
    ("AvgPool2d", (2,), "x"),
    ("AdaptiveAvgPool1d", (1,), "t"),
    ("AdaptiveAvgPool2d", ((2, 4),), "x"),
    ("Unfold", (2,), "x"),
    ("Fold", ((2, 6), 2), "a"),
    ("ZeroPad2d", (1,), "x"),
    ("ReplicationPad2d", (2,), "x"),
    ("Upsample", ((3, 8), None, "bilinear"), "x"),
    ("UpsamplingBilinear2d", ((3, 8),), "x"),
    ("Dropout", (1.0,), "a"),
    ("Dropout2d", (1.0,), "x"),
    ("ELU", (0.5,), "a"),
    ("Hardtanh", (), "a"),
    ("ReLU6", (), "a"),
    ("SELU", (), "a"),
    ("Mish", (), "a"),
    ("Threshold", (0.5, 2.0), "a"),
    ("LogSigmoid", (), "a"),
    ("LogSoftmax", (1,), "t"),
    ("CrossEntropyLoss", (), "a labels"),
    ("MSELoss", (), "a b"),
    ("L1Loss", (), "a b"),
    ("KLDivLoss", (), "a five"),
    ("SoftMarginLoss", (), "a b"),
]
_TOLERANCE = 1e-5


def _state(layer):
    return {name: x for name, x in layer.parameters_and_names() if "batches" not in name}


@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize(("name", "arguments", "inputs"), LAYERS, ids=[x[0] for x in LAYERS])
def test_a_layer_trains_as_pytorchs(name, arguments, inputs):
    theirs, ours = getattr(torch.nn, name)(*arguments), getattr(mint.nn, name)(*arguments)
    for key, parameter in _state(ours).items():
        parameter.set_data(ms.Tensor(theirs.state_dict()[key].numpy()))
    tensors = tensors_of(inputs.split(), "float32")
    expected = theirs.double()(*(torch.tensor(INPUTS[each]) for each in inputs.split()))
    cotangent = np.random.default_rng(0).standard_normal(expected.shape).astype(np.float32)
    weights, sensitivity = ours.set_train().trainable_params(), ms.Tensor(cotangent)

    def loss(*inputs):
        out = ours(*inputs)
        return (out * sensitivity).sum(), out

    if weights:
        (_, out), gradients = ms.value_and_grad(loss, None, weights, True)(*tensors)
        expected.backward(torch.tensor(cotangent).double())
        for weight, gradient in zip(weights, gradients):
            assert_same(gradient, theirs.get_parameter(weight.name).grad, _TOLERANCE)
    else:
        out = ours(*tensors)
    assert_same(out, expected, _TOLERANCE)
    for key, value in _state(ours).items():
        assert_same(value, theirs.state_dict()[key], _TOLERANCE)


@pytest.mark.usefixtures("mode")
def test_a_batch_without_a_variance_leaves_the_running_statistics():
    layer = mint.nn.BatchNorm2d(2).set_train()
    layer.set_inputs(ms.Tensor(shape=[None, 2, 1, 1], dtype=ms.float32))
    assert layer(ms.ops.zeros((0, 2, 1, 1))).shape == (0, 2, 1, 1)
    with pytest.raises((ValueError, RuntimeError), match="more than 1 value for each channel"):
        layer(ms.ops.ones((1, 2, 1, 1))).asnumpy()
    assert (layer.running_mean.tolist(), layer.running_var.tolist()) == ([0, 0], [1, 1])


def test_to_float_does_not_round_the_running_statistics():
    layer = mint.nn.BatchNorm1d(1, momentum=1.0).to_float(ms.float16).set_train()
    out = layer(ms.Tensor([[-300.0], [300.0]]))
    assert (out.dtype, layer.running_var.tolist()) == (ms.float16, [180_000])


def test_a_layer_from_before_the_patch_is_served_and_a_customised_one_is_not():
    with suspended():
        plain, customised = mint.nn.LogSoftmax(0), mint.nn.LogSoftmax(0)
    customised.log_softmax = lambda x, dim: x + 1
    x = ms.Tensor([0.0])
    assert (plain(x).item(), customised(x).item()) == (0, 1)


OPTIMIZERS = [
    ("AdamW", {"lr": 0.1, "weight_decay": 0.2}),
    ("AdamW", {"lr": 0.1, "betas": (0.5, 0.25), "eps": 0.1, "amsgrad": True, "maximize": True}),
    ("Adam", {"lr": 0.1}),
    ("SGD", {"lr": 0.1, "momentum": 0.9, "weight_decay": 0.1}),
]


@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize(("name", "options"), OPTIMIZERS)
def test_an_optimizer_steps_as_pytorchs(name, options):
    theirs = torch.tensor(INPUTS["v"], requires_grad=True)
    ours = ms.Parameter(tensors_of(["v"], "float32")[0], name="weight")
    oracle = getattr(torch.optim, name)([theirs], **options)
    optimizer = getattr(mint.optim, name)([ours], **options)
    for gradient in INPUTS["a"]:
        theirs.grad = torch.tensor(gradient)
        oracle.step()
        optimizer((ms.Tensor(gradient, ms.float32),))
        assert_same(ours, theirs, _TOLERANCE)
