"""A training step of others' models under `jit`."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import mint

import ms_ops

transformers = pytest.importorskip(
    "transformers", reason="`.ci/run` installs it with mindone and PyTorch"
)


def _check_against_eager(net, x):
    net, labels = ms_ops.convert(net).set_train(), ms.Tensor([0, 1])
    optimizer = mint.optim.AdamW(net.trainable_params(), 1e-5)

    def loss():
        return mint.nn.functional.cross_entropy(net(x, return_dict=False)[0], labels)

    differentiate = ms.value_and_grad(loss, None, optimizer.parameters)

    def step():
        value, gradients = differentiate()
        optimizer(gradients)
        return value, gradients

    def flat(value, gradients):
        return np.concatenate([each.asnumpy().ravel() for each in (value, *gradients)])

    expected = flat(*differentiate())
    assert np.linalg.norm(flat(*ms.jit(step)()) - expected) < 1e-3 * np.linalg.norm(expected)


def test_a_resnet_after_a_bert():
    """After BERT, MindSpore would keep a None in batch norm's gradient, as a step in Python."""
    from mindone.transformers import BertForSequenceClassification, ResNetForImageClassification

    sizes = {"hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 32}
    dropouts = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    bert = transformers.BertConfig(num_hidden_layers=1, **sizes, **dropouts)
    resnet = transformers.ResNetConfig(hidden_sizes=[8] * 4, embedding_size=8)
    ms.set_seed(0)
    with ms_ops.patch():
        tokens, images = ms.Tensor(np.arange(16).reshape(2, 8)), ms.ops.randn(2, 3, 64, 64)
        _check_against_eager(BertForSequenceClassification(bert), tokens)
        _check_against_eager(ResNetForImageClassification(resnet), images)
