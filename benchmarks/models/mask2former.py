"""An encoder layer of mindone's Mask2Former, switched as the manual says."""

from __future__ import annotations

import ast
import atexit
import importlib.metadata
import importlib.util
import sys
import tempfile
from functools import partial
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np
from mindspore import Tensor

import ms_ops

from .job import Job, Step, random_tensor, training_step, with_seeded_weights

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
_CONFIG = SimpleNamespace(
    feature_size=256, num_attention_heads=8, encoder_feedforward_dim=1024, dropout=0.0
)


def _edited_for_built_ins(name: str) -> ModuleType:
    """The three definitions go through a file, because MindSpore compiles from source."""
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


def _switched() -> ModuleType:
    module = importlib.import_module(_FILE.removesuffix(".py").replace("/", "."))
    vars(module)["multi_scale_deformable_attention"] = ms_ops.deformable_attention
    return module


def _train(batch: int, sides: tuple[int, ...], ours: bool, jit: bool) -> Step:
    module = _switched() if ours else _edited_for_built_ins(f"mask2former_{jit}")
    layer = with_seeded_weights(module.Mask2FormerPixelDecoderEncoderLayer(_CONFIG))
    if ours:
        ms_ops.convert(layer)
    levels = tuple((side, side) for side in sides)
    centres = np.concatenate([(np.indices(x).T.reshape(-1, 2) + 0.5) / x for x in levels])
    references = Tensor(np.tile(centres[:, None], (batch, 1, len(levels), 1)).astype(np.float32))
    features, positions, target = (
        random_tensor(batch, len(centres), _CONFIG.feature_size, seed=seed) for seed in range(3)
    )

    def loss() -> Tensor:
        error = layer(features, None, positions, references, levels)[0] - target
        return (error * error).mean()

    step = training_step(layer, loss, jit)
    return ms_ops.patch()(step) if ours else step


JOBS = [
    Job(
        "Mask2Former encoder layer, training on 2 images of 512x512",
        partial(_train, 2, (16, 32, 64)),
        # The original rounds 2 * location - 1, which moves a few of the million samples across a
        # pixel's centre, where the slope jumps. That shows in the gradients of the offsets alone.
        tolerance=5e-3,
    )
]
