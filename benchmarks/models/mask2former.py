"""An encoder layer of mindone's Mask2Former, after `patch` and `convert`, beside transformers'."""

from __future__ import annotations

import ast
import atexit
import functools
import importlib.metadata
import importlib.util
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from types import ModuleType, SimpleNamespace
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

_FILE = "mindone/transformers/models/mask2former/modeling_mask2former.py"
_DEFINITIONS = (
    "multi_scale_deformable_attention",
    "Mask2FormerPixelDecoderEncoderMultiscaleDeformableAttention",
    "Mask2FormerPixelDecoderEncoderLayer",
)
_IMPORTS = """
from __future__ import annotations
import mindspore as ms
from mindspore import mint, nn, ops
"""
# The built-ins cannot run the published layer on CPU, so the baseline has these edits.
_FOR_CPU = {
    "mint.stack(sampling_value_list, dim=": "ops.stack(sampling_value_list, axis=",
    "mint.nn.functional.softmax": "ops.softmax",
    "mint.nn.LayerNorm(self.embed_dim)": "nn.LayerNorm((self.embed_dim,), epsilon=1e-5)",
    "dtype_to_max(hidden_states.dtype)": "3.4e38",
}
# Mask2FormerConfig's defaults.
_CONFIG: Any = SimpleNamespace(
    feature_size=256, num_attention_heads=8, encoder_feedforward_dim=1024, dropout=0.0
)
_BATCH, _LEVELS = 2, ((16, 16), (32, 32), (64, 64))


@functools.cache
def _edited_for_built_ins() -> ModuleType:
    """The three definitions go through a file, because MindSpore compiles from source."""
    name = "mask2former_on_built_ins"
    published = Path(str(importlib.metadata.distribution("mindone").locate_file(_FILE))).read_text()
    nodes = [x for x in ast.parse(published).body if getattr(x, "name", "") in _DEFINITIONS]
    source = "\n".join([_IMPORTS, *map(ast.unparse, nodes)])
    for old, new in _FOR_CPU.items():
        if old not in source:
            raise RuntimeError(f"this mindone has no `{old}`; install 0.5.0")
        source = source.replace(old, new)
    folder = tempfile.TemporaryDirectory()
    atexit.register(folder.cleanup)
    path = Path(folder.name, f"{name}.py")
    path.write_text(source)
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _layer(ours: bool) -> Any:
    import ms_ops

    if ours:
        module = importlib.import_module(_FILE.removesuffix(".py").replace("/", "."))
    else:
        module = _edited_for_built_ins()
    layer = with_seeded_weights(module.Mask2FormerPixelDecoderEncoderLayer(_CONFIG))
    return ms_ops.convert(layer) if ours else layer


def _operands() -> list[np.ndarray]:
    """The reference points, features, positions and target."""
    centres = np.concatenate([(np.indices(x).T.reshape(-1, 2) + 0.5) / x for x in _LEVELS])
    references = np.tile(centres[:, None], (_BATCH, 1, len(_LEVELS), 1)).astype(np.float32)
    shape = _BATCH, len(centres), _CONFIG.feature_size
    return [references, *(random_array(*shape, seed=seed) for seed in range(3))]


def _loss_of(layer: Any, to_tensor: Callable[[np.ndarray], Any]) -> Callable[[], Any]:
    references, features, positions, target = map(to_tensor, _operands())

    def loss() -> Any:
        error = layer(features, None, positions, references, _LEVELS)[0] - target
        return (error * error).mean()

    return loss


def _train(layer: Any, ours: bool, jit: bool) -> Step:
    from mindspore import Tensor

    import ms_ops

    step = training_step(layer, _loss_of(layer, Tensor), jit)
    return ms_ops.patch()(step) if ours else step


def _torch_train(weights: Weights) -> Step:
    import torch
    from transformers.models.mask2former import modeling_mask2former as module

    layer = with_torch_weights(module.Mask2FormerPixelDecoderEncoderLayer(_CONFIG), weights)
    return torch_training_step(layer, _loss_of(layer, torch.tensor))


JOBS = [
    Job(
        f"Mask2Former encoder layer, training on {_BATCH} images of 512x512",
        _layer,
        _train,
        _torch_train,
        # The original rounds 2 * location - 1, which moves a few of the million samples across a
        # pixel's centre, where the slope jumps. That shows in the gradients of the offsets alone.
        tolerance=5e-3,
    )
]
