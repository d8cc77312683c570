"""An adapted layer computes what its own code does."""

import copy
import pickle
import pkgutil

import mindspore as ms
import numpy as np
import pytest

import ms_ops
from ms_ops._switching.libraries import adapter, is_adapted
from ms_ops._switching.libraries.fingerprint import fingerprint
from ms_ops._switching.libraries.mindone.decoding import BYPASSED
from tests.framework.conftest import launched, mode  # noqa: F401 (fixtures)

pytest.importorskip("transformers", reason="`.ci/run` installs it with mindone and PyTorch")

EXAMPLES = {code: name for code, (_, name) in adapter.TABLE.items()} | {
    code: f"mindone.transformers.{name}"
    for each in BYPASSED.values()
    for code, name in each.items()
}
MORE_ENCODERS = ("xlm-roberta", "electra", "dinov2", "deit", "clip", "hubert", "m2m_100")
WITH_LOGITS = {"output_logits": True, "return_dict_in_generate": True}


@pytest.fixture(autouse=True)
def patched():
    with ms_ops.patch():
        yield


def _load(architecture):
    from tools.architectures.compare import Pair

    return Pair.load(architecture)


def _adapted(net):
    return [cell for _, cell in net.cells_and_names() if is_adapted(cell)]


@pytest.mark.parametrize("code", EXAMPLES, ids=lambda code: EXAMPLES[code].rpartition(":")[2])
def test_a_fingerprint_is_that_of_its_example(code):
    assert fingerprint(pkgutil.resolve_name(EXAMPLES[code])) == code


@pytest.mark.parametrize(
    ("architecture", "kernels"),
    [
        *(
            (each, {"Attention", "Norm"})
            for each in ("bert", "roberta", "distilbert", "vit", "gpt2", *MORE_ENCODERS)
        ),
        *(
            (each, {"Attention", "Norm", "Rotary"})
            for each in ("llama", "mistral", "qwen2", "qwen3", "gemma", "mixtral", "granite")
        ),
        ("convnext", {"MoveChannels", "Norm"}),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_with_padding_as_pytorchs(architecture, kernels, launched):  # noqa: F811
    from tools.architectures.compare import TOLERANCE, WITHOUT_CACHE

    pair = _load(architecture)
    if "input_ids" in pair.inputs:
        pair.inputs["attention_mask"] = np.ones_like(pair.inputs["input_ids"])
        pair.inputs["attention_mask"][0, -2:] = 0
    pair.options = WITHOUT_CACHE if architecture in ("gpt2", "qwen3", "m2m_100") else {}
    assert pair.output_error() < TOLERANCE
    assert kernels <= set(launched)
    assert pair.gradient_error() < TOLERANCE


@pytest.mark.parametrize("architecture", ["llama", "mistral", "qwen2"])
def test_a_padded_batch_generates_in_two_calls_a_layer(architecture, launched):  # noqa: F811
    import torch

    pair = _load(architecture)
    tokens = pair.inputs["input_ids"]
    mask = np.ones_like(tokens)
    mask[0, :2] = 0
    how = {"max_new_tokens": 4, "min_new_tokens": 4, "do_sample": False, "pad_token_id": 0}
    how |= WITH_LOGITS
    got = pair.ours.generate(ms.Tensor(tokens), attention_mask=ms.Tensor(mask), **how)
    expected = pair.theirs.generate(torch.tensor(tokens), attention_mask=torch.tensor(mask), **how)
    np.testing.assert_allclose([x.asnumpy() for x in got.logits], expected.logits, atol=1e-4)
    calls = 3 * pair.ours.config.num_hidden_layers
    assert launched.count("DecodeAttention") == launched.count("DecodeGatedMlp") == calls


def test_a_hook_on_a_child_still_runs_while_generating():
    pair, calls = _load("llama"), []
    pair.ours.model.layers[0].mlp.up_proj.register_forward_hook(lambda *given: calls.append(1))
    prompt = ms.Tensor(pair.inputs["input_ids"][:1])
    pair.ours.generate(prompt, max_new_tokens=3, min_new_tokens=3, do_sample=False)
    assert len(calls) == 3


@pytest.mark.parametrize("architecture", ["bert", "vit", "dinov2", "hubert", "granite"])
def test_the_attention_weights_can_still_be_asked_for(architecture):
    import torch

    pair = _load(architecture)
    pair.theirs.set_attn_implementation("eager")
    how = {"output_attentions": True, "return_dict": True}
    got, expected = (
        model(**{name: make(x) for name, x in pair.inputs.items()}, **how).attentions
        for model, make in ((pair.ours, ms.Tensor), (pair.theirs, torch.tensor))
    )
    assert len(got) == len(expected)
    np.testing.assert_allclose(got[-1].asnumpy(), expected[-1].detach(), atol=1e-5)


def test_a_layer_whose_code_has_changed_is_left_alone(monkeypatch):
    from mindone.transformers.models.llama import modeling_llama

    model = ms_ops.revert(_load("llama").ours)
    assert not _adapted(model)
    monkeypatch.setattr(modeling_llama, "rotate_half", lambda x: x)
    names = {type(cell).__name__ for cell in _adapted(ms_ops.convert(model))}
    assert "LlamaRMSNorm" in names
    assert "LlamaAttention" not in names


def test_a_layer_whose_method_is_replaced_is_left_alone():
    from mindone.transformers.models.gemma.modeling_gemma import GemmaRMSNorm

    layer = GemmaRMSNorm(2)
    layer._norm = lambda x: x * 2
    assert ms_ops.convert(layer)(ms.Tensor([3.0, 4.0])).tolist() == [6, 8]


def test_an_mlp_that_is_changed_later_runs_for_every_token(monkeypatch):
    pair, calls = _load("llama"), []
    prompt, how = (
        ms.Tensor(pair.inputs["input_ids"][:1]),
        {"max_new_tokens": 3, "min_new_tokens": 3},
    )
    pair.ours.generate(prompt, **how)
    mlp = type(pair.ours.model.layers[0].mlp)
    monkeypatch.setattr(mlp, "construct", lambda self, x: calls.append(1) or x)
    pair.ours.generate(prompt, **how)
    assert len(calls) == 3 * pair.ours.config.num_hidden_layers


@pytest.mark.parametrize("dtype", [ms.float16, ms.float32])
@pytest.mark.parametrize(
    "name", [x for x in EXAMPLES.values() if x.endswith(("RMSNorm", "T5LayerNorm"))]
)
def test_an_rms_norm_keeps_its_type(name, dtype):
    layer, x = pkgutil.resolve_name(name)(2), ms.Tensor([3, -4], dtype)
    expected, got = layer(x), ms_ops.convert(layer)(x)
    assert is_adapted(layer)
    np.testing.assert_allclose(got.asnumpy(), expected.asnumpy(), 1e-3)
    assert got.dtype == expected.dtype


def test_a_sliding_window_that_fills_while_generating(launched):  # noqa: F811
    import torch

    pair = _load("mistral")
    tokens = pair.inputs["input_ids"][:1]
    pair.ours.config.sliding_window = pair.theirs.config.sliding_window = tokens.shape[1] + 3
    how = {"max_new_tokens": 7, "min_new_tokens": 7, "do_sample": False, **WITH_LOGITS}
    got = pair.ours.generate(ms.Tensor(tokens), **how).logits
    expected = pair.theirs.generate(torch.tensor(tokens), **how).logits
    np.testing.assert_allclose([each.asnumpy() for each in got], expected, atol=1e-4)
    assert launched.count("DecodeAttention") == 2 * pair.ours.config.num_hidden_layers


def test_an_adapted_layer_is_copied_and_pickled():
    from mindone.transformers.models.llama.modeling_llama import LlamaRMSNorm

    layer, x = ms_ops.convert(LlamaRMSNorm(2)), ms.Tensor([300.0, -400.0])
    assert b"_switching" not in pickle.dumps(layer)
    for twin in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        assert is_adapted(twin)
        assert isinstance(twin, LlamaRMSNorm)
        np.testing.assert_allclose(twin(x).asnumpy(), [0.848528, -1.131371], 1e-6)


def _mindcvs(name):
    from mindcv.models import convnext, vit

    if name == "vit":
        return vit.VisionTransformer(32, 8, embed_dim=24, depth=2, num_heads=3, num_classes=5)
    return convnext.ConvNeXt(3, 5, [1] * 4, [8] * 4, layer_scale_init_value=0.5)


@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize("name", ["vit", "convnext"])
def test_mindcvs_models_keep_their_results_and_gradients(name):
    ms.set_seed(0)
    net, x = _mindcvs(name), ms.ops.randn(2, 3, 32, 32)

    def results():
        out, gradients = ms.value_and_grad(net, None, net.trainable_params())(x)
        return out.asnumpy(), np.concatenate([each.asnumpy().ravel() for each in gradients])

    expected = results()
    assert _adapted(ms_ops.convert(net))
    for got, want in zip(results(), expected):
        assert np.linalg.norm(got - want) < 1e-3 * np.linalg.norm(want)


@pytest.mark.parametrize("architecture", ["mask2former", "rt_detr"])
def test_deformable_attention(architecture, launched):  # noqa: F811
    from mindone.transformers.models.mask2former import modeling_mask2former as mask2former
    from mindone.transformers.models.rt_detr import modeling_rt_detr as rt_detr

    rng, levels = np.random.default_rng(0), [(1, 2), (2, 3), (4, 5)]

    def random(*shape):
        return ms.Tensor(rng.random(shape, np.float32))

    if architecture == "rt_detr":
        layer = rt_detr.MultiScaleDeformableAttention()
        samples = random(2, 6, 2, 3, 4, 2), random(2, 6, 2, 3, 4)
        operands = (random(2, 28, 2, 8), ms.Tensor(levels), levels, None, *samples, 64)
    else:
        layer = mask2former.Mask2FormerPixelDecoderEncoderMultiscaleDeformableAttention(16, 2, 3, 4)
        x, is_padding = random(2, 28, 16), random(2, 28) > 0.8
        operands = (x, is_padding, x, None, random(2, 28, 16), random(2, 28, 3, 2), levels)
    expected = layer(*operands)[0].asnumpy()
    np.testing.assert_allclose(ms_ops.convert(layer)(*operands)[0].asnumpy(), expected, atol=1e-5)
    assert "DeformableAttention" in launched
