"""mindcv's ViT at the size of ViT-Tiny, switched with `convert`."""

from __future__ import annotations

from functools import partial

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn

import ms_ops

from .job import Job, Step, random_tensor, training_step, with_seeded_weights


def _model(ours: bool, image_size: int, patch_size: int) -> nn.Cell:
    from mindcv.models.vit import VisionTransformer

    net = with_seeded_weights(VisionTransformer(image_size, patch_size, embed_dim=192, num_heads=3))
    return ms_ops.convert(net) if ours else net


def _train(batch: int, image_size: int, patch_size: int, ours: bool, jit: bool) -> Step:
    net, criterion = _model(ours, image_size, patch_size), nn.CrossEntropyLoss()
    images, labels = (
        random_tensor(batch, 3, image_size, image_size),
        Tensor(np.arange(batch, dtype=np.int32)),
    )

    def loss() -> Tensor:
        return criterion(net(images), labels)

    return training_step(net, loss, jit)


def _infer(image_size: int, patch_size: int, ours: bool, jit: bool) -> Step:
    net, image = _model(ours, image_size, patch_size), random_tensor(1, 3, image_size, image_size)

    def infer(x: Tensor) -> Tensor:
        return net(x)

    run = ms.jit(infer) if jit else infer
    return lambda: [run(image).asnumpy()]


JOBS = [
    Job("ViT-Tiny/4, training on 32 images of 32x32", partial(_train, 32, 32, 4)),
    Job("ViT-Tiny/16, training on 8 images of 224x224", partial(_train, 8, 224, 16)),
    Job("ViT-Tiny/4, inference on one image of 32x32", partial(_infer, 32, 4)),
    Job("ViT-Tiny/16, inference on one image of 224x224", partial(_infer, 224, 16)),
]
