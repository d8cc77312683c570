"""Small random models that transformers saves and mindone loads."""

import mindspore as ms
import numpy as np
import pytest

import ms_ops
from tests.framework.conftest import mode  # noqa: F401 (a fixture)

pytest.importorskip("transformers", reason="`.ci/run` installs it with mindone and PyTorch")

TEXT = ["bert", "distilbert", "gpt2", "llama", "qwen2", "mixtral", "codegen", "bart", "t5"]
VISION = ["vit", "swin", "convnext", "resnet", "clip"]
AUDIO = ["audio-spectrogram-transformer", "whisper"]
#: mindone's own caches of these fail, and its Whisper lacks a part of `generate`.
WITHOUT_CACHE, WITHOUT_GENERATION = {"gpt2", "t5"}, {"whisper"}


@pytest.mark.parametrize("architecture", TEXT + VISION + AUDIO)
def test_it_loads_trains_and_generates_as_pytorchs(architecture):
    from tools.architectures import compare

    with ms_ops.patch():
        pair = compare.Pair.load(architecture)
        if architecture in WITHOUT_CACHE:
            pair.options = compare.WITHOUT_CACHE
        assert pair.output_error() < compare.TOLERANCE
        assert pair.gradient_error() < compare.TOLERANCE
        assert pair.trains()
        if pair.can_generate and architecture not in WITHOUT_GENERATION:
            assert pair.generates_alike()


@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize("by_hand", [False, True], ids=["adapted", "its function replaced"])
def test_mask2formers_encoder_layer(by_hand, monkeypatch):
    import torch
    from mindone.transformers.models.mask2former import modeling_mask2former as mindones
    from transformers.models.mask2former import modeling_mask2former as pytorchs

    if by_hand:
        function = ms_ops.deformable_attention
        monkeypatch.setattr(mindones, "multi_scale_deformable_attention", function)
    config = pytorchs.Mask2FormerConfig(feature_size=16, encoder_feedforward_dim=8)
    torch.manual_seed(0)
    theirs = pytorchs.Mask2FormerPixelDecoderEncoderLayer(config)
    ours = ms_ops.convert(mindones.Mask2FormerPixelDecoderEncoderLayer(config)).set_train()
    for name, parameter in ours.parameters_and_names():
        parameter.set_data(ms.Tensor(theirs.state_dict()[name].numpy()))
    levels = ((1, 2), (2, 3), (4, 5))
    features, positions, cotangent = torch.randn(3, 2, 28, 16)
    references = torch.rand(2, 28, 3, 2)
    expected = theirs(features.requires_grad_(), None, positions, references, levels)[0]
    expected.backward(cotangent)
    x, *others, dy = (
        ms.Tensor(each.detach().numpy()) for each in (features, positions, references, cotangent)
    )

    def loss(x):
        out = ours(x, None, others[0], others[1], levels)[0]
        return (out * dy).sum(), out

    with ms_ops.patch():
        (_, out), gradient = ms.value_and_grad(loss, has_aux=True)(x)
    np.testing.assert_allclose(out.asnumpy(), expected.detach(), atol=1e-5)
    np.testing.assert_allclose(gradient.asnumpy(), features.grad, atol=1e-4)
