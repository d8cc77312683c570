"""mindcv's ViT at the size of ViT-Tiny/16, switched with `convert`, beside transformers' ViT."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from .job import (
    Job,
    Step,
    Weights,
    random_array,
    torch_training_step,
    training_step,
    with_seeded_weights,
    with_torch_weights,
)

_WIDTH, _HEADS, _BATCH = 192, 3, 8
# From mindcv's names to those of transformers.
_RENAMES = {
    r"^cls_token": "vit.embeddings.cls_token",
    r"^pos_embed": "vit.embeddings.position_embeddings",
    r"^patch_embed\.proj": "vit.embeddings.patch_embeddings.projection",
    r"^blocks": "vit.encoder.layer",
    r"^norm": "vit.layernorm",
    r"^head": "classifier",
    r"norm1": "layernorm_before",
    r"norm2": "layernorm_after",
    r"attn\.qkv": "attention.attention.qkv",
    r"attn\.proj": "attention.output.dense",
    r"mlp\.fc1": "intermediate.dense",
    r"mlp\.fc2": "output.dense",
}


def _images(batch: int) -> np.ndarray:
    return random_array(batch, 3, 224, 224)


def _net(ours: bool) -> Any:
    from mindcv.models.vit import VisionTransformer

    import ms_ops

    net = with_seeded_weights(VisionTransformer(embed_dim=_WIDTH, num_heads=_HEADS))
    return ms_ops.convert(net) if ours else net


def _train(net: Any, ours: bool, jit: bool) -> Step:
    from mindspore import Tensor, nn

    import ms_ops

    images, labels = Tensor(_images(_BATCH)), Tensor(np.arange(_BATCH, dtype=np.int32))
    criterion = ms_ops.nn.CrossEntropyLoss() if ours else nn.CrossEntropyLoss()

    def loss() -> Tensor:
        return criterion(net(images), labels)

    return training_step(net, loss, jit)


def _infer(net: Any, ours: bool, jit: bool) -> Step:
    import mindspore as ms

    def infer(x: ms.Tensor) -> ms.Tensor:
        return net(x)

    image, run = ms.Tensor(_images(1)), ms.jit(infer) if jit else infer
    return lambda: [run(image).asnumpy()]


def _torch_module(weights: Weights) -> Any:
    from transformers import ViTConfig, ViTForImageClassification

    renamed: Weights = {}
    for name, value in weights.items():
        for old, new in _RENAMES.items():
            name = re.sub(old, new, name)
        parts = ("query", "key", "value") if "qkv" in name else ("",)
        renamed.update(zip((name.replace("qkv", x) for x in parts), np.split(value, len(parts))))
    config = ViTConfig(
        hidden_size=_WIDTH,
        num_attention_heads=_HEADS,
        intermediate_size=4 * _WIDTH,
        hidden_act="gelu_pytorch_tanh",
        layer_norm_eps=1e-7,
        num_labels=1000,
    )
    return with_torch_weights(ViTForImageClassification(config), renamed)


def _torch_train(weights: Weights) -> Step:
    import torch

    module, images = _torch_module(weights), torch.tensor(_images(_BATCH))
    return torch_training_step(module, lambda: module(images, labels=torch.arange(_BATCH)).loss)


def _torch_infer(weights: Weights) -> Step:
    import torch

    module, image = _torch_module(weights).eval(), torch.tensor(_images(1))
    step: Step = torch.inference_mode()(lambda: [module(image).logits.numpy()])
    return step


JOBS = [
    Job(f"mindcv's ViT-Tiny/16, training on {_BATCH} images", _net, _train, _torch_train),
    Job("mindcv's ViT-Tiny/16, inference on one image", _net, _infer, _torch_infer),
]
