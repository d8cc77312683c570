"""mindone's unedited models after `patch` and `convert`, beside the same models of transformers.

They are written in mint, so MindSpore's built-ins cannot run them on CPU.
"""

from __future__ import annotations

import dataclasses
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np

from .job import Job, Step, Weights, random_array, torch_training_step, training_step

_LEARNING_RATE, _PROMPT, _NEW_TOKENS = 1e-5, 16, 32


@dataclasses.dataclass
class _Model:
    class_name: str
    config: dict[str, Any]
    #: Of the token numbers, or of the images.
    shape: tuple[int, ...]

    def _torch_module(self) -> Any:
        import torch
        import transformers

        torch.manual_seed(0)
        model_class = getattr(transformers, self.class_name)
        return model_class(model_class.config_class(**self.config))

    def net(self, ours: bool) -> Any:
        import mindone.transformers

        import ms_ops

        ms_ops.patch()
        with tempfile.TemporaryDirectory() as folder:
            self._torch_module().save_pretrained(folder)
            net = getattr(mindone.transformers, self.class_name).from_pretrained(folder)
        return ms_ops.convert(net)

    def _input(self) -> np.ndarray:
        if len(self.shape) == 4:
            return random_array(*self.shape)
        return np.random.default_rng(0).integers(3, 30_000, self.shape)

    def _loss(self, model: Any, to_tensor: Callable[[Any], Any], criterion: Any) -> Any:
        """A language model works out its own. mindone's ViT would pick the wrong one."""
        x, classes = to_tensor(self._input()), to_tensor(np.arange(self.shape[0]) % 2)

        def of_next_tokens() -> Any:
            return model(x, labels=x, use_cache=False, return_dict=False)[0]

        def of_classes() -> Any:
            return criterion(model(x, return_dict=False)[0], classes)

        return of_next_tokens if "CausalLM" in self.class_name else of_classes

    def train(self, net: Any, ours: bool, jit: bool) -> Step:
        from mindspore import Tensor, mint

        loss = self._loss(net, Tensor, mint.nn.functional.cross_entropy)
        return training_step(
            net, loss, jit, mint.optim.AdamW(net.trainable_params(), _LEARNING_RATE)
        )

    def torch_train(self, weights: Weights) -> Step:
        import torch

        module = self._torch_module()
        loss = self._loss(module, torch.tensor, torch.nn.functional.cross_entropy)
        # The fused one is its fastest on CPU, and is what transformers' Trainer picks.
        optimizer = torch.optim.AdamW(module.parameters(), _LEARNING_RATE, fused=True)
        return torch_training_step(module, loss, optimizer)

    def _generation(self, model: Any, prompt: Any) -> Step:
        greedy = {"max_new_tokens": _NEW_TOKENS, "do_sample": False, "pad_token_id": 0}
        return lambda: [np.array(model.generate(prompt, **greedy).tolist())]

    def generate(self, net: Any, ours: bool, jit: bool) -> Step:
        from mindspore import Tensor

        return self._generation(net.set_train(False), Tensor(self._input()))

    def torch_generate(self, weights: Weights) -> Step:
        import torch

        return self._generation(self._torch_module().eval(), torch.tensor(self._input()))


def _training(label: str, model: _Model, **marks: Any) -> Job:
    return Job(label, model.net, model.train, model.torch_train, has_built_ins=False, **marks)


def _bert(dropout: float) -> _Model:
    dropouts = {"hidden_dropout_prob": dropout, "attention_probs_dropout_prob": dropout}
    return _Model("BertForSequenceClassification", {"num_hidden_layers": 4, **dropouts}, (8, 128))


def _llama(layers: int, width: int, heads: tuple[int, int], hidden: int, **rest: Any) -> Any:
    sizes = {"num_hidden_layers": layers, "hidden_size": width, "intermediate_size": hidden}
    return {**sizes, "num_attention_heads": heads[0], "num_key_value_heads": heads[1], **rest}


_IMAGES = (8, 3, 224, 224)
_VIT_TINY = {"hidden_size": 192, "num_attention_heads": 3, "intermediate_size": 768}
_SMOL = _Model(
    "LlamaForCausalLM",
    _llama(30, 576, (9, 3), 1536, vocab_size=49_152, eos_token_id=None),
    (1, _PROMPT),
)
#: A label, a family, settings that drop nothing, and whether it compiles.
_WITHOUT_ADAPTERS: list[tuple[str, str, dict[str, float], bool]] = [
    ("Swin-T", "Swin", {"drop_path_rate": 0.0}, False),
    ("SegFormer-B0", "Segformer", {"drop_path_rate": 0.0}, True),
    ("MobileNetV2", "MobileNetV2", {"classifier_dropout_prob": 0.0}, True),
    ("MobileViT-S", "MobileViT", {"hidden_dropout_prob": 0, "classifier_dropout_prob": 0}, False),
]

JOBS = [
    _training("BERT-base's first 4 layers, training on 8x128 tokens", _bert(0.0)),
    # The two frameworks drop different values.
    _training("BERT's 4 layers with dropout, training on 8x128 tokens", _bert(0.1), tolerance=0.3),
    _training(
        "Llama of 8 layers of 512, training on 4x256 tokens",
        _Model("LlamaForCausalLM", _llama(8, 512, (8, 4), 1408), (4, 256)),
    ),
    Job(
        f"Llama of SmolLM2-135M's shape, generating {_NEW_TOKENS} tokens",
        _SMOL.net,
        _SMOL.generate,
        _SMOL.torch_generate,
        tolerance=0,
        has_built_ins=False,
        compiles=False,
    ),
    _training(
        "ViT-Tiny/16, training on 8 images",
        _Model("ViTForImageClassification", _VIT_TINY, _IMAGES),
        compiles=False,
    ),
    _training(
        "ResNet-50, training on 8 images", _Model("ResNetForImageClassification", {}, _IMAGES)
    ),
    _training(
        "ConvNeXt-T, training on 8 images", _Model("ConvNextForImageClassification", {}, _IMAGES)
    ),
    *(
        _training(
            f"{label}, training on 8 images",
            _Model(f"{family}ForImageClassification", config, _IMAGES),
            compiles=compiles,
        )
        for label, family, config, compiles in _WITHOUT_ADAPTERS
    ),
]
