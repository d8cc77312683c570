"""The twins of the norms, softmax and cross entropy give what MindSpore's own do."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import amp, mint, nn, ops

import ms_ops
from tests.harness.framework import Holder, Net, tensor

pytestmark = [pytest.mark.cpu_only, pytest.mark.usefixtures("mode", "rewriter")]

X = np.random.default_rng(0).standard_normal((3, 4, 6))
LAYERS = {
    "LayerNorm": lambda: nn.LayerNorm([6], epsilon=0.1),
    "LayerNorm of two axes": lambda: nn.LayerNorm([4, 6], 1, 1),
    "GroupNorm": lambda: nn.GroupNorm(2, 4, 0.1),
    "Softmax": lambda: nn.Softmax(1),
    "LogSoftmax": lambda: nn.LogSoftmax(0),
    "mint.GroupNorm": lambda: mint.nn.GroupNorm(2, 4, 0.1),
    "mint.Softmax": lambda: mint.nn.Softmax(1),
}


def _pair(name):
    theirs, ours = Holder(LAYERS[name]()), Holder(LAYERS[name]())
    for net in (theirs, ours):
        for index, weight in enumerate(net.get_parameters()):
            weight.set_data(tensor(np.random.default_rng(index).standard_normal(weight.shape)))
    return theirs, ms_ops.convert(ours)


@pytest.mark.parametrize("name", LAYERS)
def test_a_converted_layer(name, launched):
    theirs, ours = _pair(name)
    np.testing.assert_allclose(ours(tensor(X)).asnumpy(), theirs(tensor(X)).asnumpy(), 1e-4, 1e-5)
    assert launched
    assert list(ours.parameters_dict()) == list(theirs.parameters_dict())


def test_a_layer_norm_whose_parameters_cover_other_axes_stays_mindspores():
    layer, x = nn.LayerNorm([6], 1, 2), tensor(X)
    expected = layer(x).asnumpy()
    np.testing.assert_array_equal(ms_ops.convert(Holder(layer))(x).asnumpy(), expected)


@pytest.mark.parametrize("level", ["auto", "O1", "O2"])
@pytest.mark.parametrize("name", ["LayerNorm", "GroupNorm", "Softmax", "LogSoftmax"])
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_mixed_precision_gives_the_built_ins_type(name, level, dtype):
    theirs, ours = (amp.auto_mixed_precision(net, level)(tensor(X, dtype)) for net in _pair(name))
    assert ours.dtype == theirs.dtype
    np.testing.assert_allclose(ours.asnumpy(), theirs.asnumpy(), 0.02, 0.02)


@pytest.mark.parametrize("reduction", ["none", "mean"])
def test_a_converted_loss(reduction, launched):
    loss = nn.CrossEntropyLoss(tensor([1, 2, 3, 4]), 1, reduction)
    operands = tensor(X[..., 0]), tensor([3, 1, 0], "int32")
    expected = loss(*operands).asnumpy()
    np.testing.assert_allclose(ms_ops.convert(loss)(*operands).asnumpy(), expected, 1e-5)
    assert "CrossEntropy" in launched


def _functions(x):
    classes = ms.Tensor([3, 1, 0], ms.int32)
    return (
        ops.softmax(x, 1),
        ops.log_softmax(x),
        mint.softmax(x, 0),
        ops.group_norm(x, 2),
        ops.cross_entropy(x[..., 0], classes),
        ops.cross_entropy(x[..., 0], classes.reshape(3, 1), reduction="none"),
    )


def test_patched_functions(launched):
    expected = Net(_functions)(tensor(X))
    with ms_ops.patch():
        found = Net(_functions)(tensor(X))
    assert set(launched) == {"Softmax", "Norm", "CrossEntropy"}
    for got, want in zip(found, expected):
        np.testing.assert_allclose(got.asnumpy(), want.asnumpy(), 1e-4, 1e-5)
