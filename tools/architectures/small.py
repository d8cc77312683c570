"""A small random model of any architecture of transformers, and inputs that it accepts."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import transformers
from transformers.models.auto import modeling_auto

_MOST_PARAMETERS = 45_000_000
_VOCABULARY, _BATCH, _LENGTH = 128, 2, 8
#: For each size, the names that configurations have for it. A smaller default is kept.
_SIZES = {
    1: "n_group topk_group n_shared_experts first_k_dense_replace",
    2: "num_hidden_layers num_layers n_layer n_layers encoder_layers decoder_layers depth "
    "num_decoder_layers num_encoder_layers num_experts_per_tok moe_topk num_selected_experts",
    4: "num_attention_heads num_heads n_head n_heads encoder_attention_heads num_experts "
    "decoder_attention_heads num_local_experts n_routed_experts rotary_dim mamba_n_heads "
    "num_conv_pos_embedding_groups num_encoder_attention_heads num_decoder_attention_heads",
    8: "patch_size state_size mamba_d_state qk_rope_head_dim qk_nope_head_dim num_queries",
    16: "head_dim d_kv d_head kv_channels v_head_dim kv_lora_rank q_lora_rank "
    "num_conv_pos_embeddings max_source_positions mamba_chunk_size chunk_size",
    32: "image_size",
    64: "hidden_size d_model n_embd dim emb_dim embedding_size projection_dim d_embed "
    "word_embed_proj_dim input_embedding_size output_embedding_size pooler_hidden_size "
    "encoder_hidden_size out_hidden_size attention_hidden_size",
    96: "intermediate_size d_ff n_inner ffn_dim encoder_ffn_dim decoder_ffn_dim hidden_dim d_inner "
    "moe_intermediate_size shared_expert_intermediate_size ffn_hidden_size intermediate_size_mlp",
    _VOCABULARY: "vocab_size decoder_vocab_size src_vocab_size tgt_vocab_size entity_vocab_size",
    512: "max_position_embeddings",
}
_SIZE_OF = {name: size for size, names in _SIZES.items() for name in names.split()}
#: For lists with an entry for each stage, the largest entry.
_STAGE_SIZES = {"depths": 1, "conv_dim": 16, "hidden_sizes": 64}
#: Sizes that some configurations leave None, and their models cannot do without.
_NEEDED = ("vocab_size", "n_routed_experts", "n_shared_experts", "num_experts_per_tok", "head_dim")
_PER_LAYER = ("layer_types", "no_rope_layers", "attention_layers", "layers_block_type")
_HEADS = (
    modeling_auto.MODEL_FOR_SPEECH_SEQ_2_SEQ_MAPPING_NAMES,
    modeling_auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES,
    modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
    modeling_auto.MODEL_MAPPING_NAMES,
)


def class_names(architecture: str) -> list[str]:
    """Those that generate text first, unless it is an encoder such as BERT."""
    is_encoder = architecture in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES.keys() - _HEADS[1]
    names = [x[architecture] for x in (_HEADS[::-1] if is_encoder else _HEADS) if architecture in x]
    return [name if isinstance(name, str) else name[0] for name in names]


def small_model(architecture: str, class_name: str) -> tuple[Any, dict[str, np.ndarray]]:
    """Raises LookupError if none of the ways to shrink it gives a model that PyTorch runs."""
    model_class, problem = getattr(transformers, class_name), "it has no inputs that we can make"
    for config in _small_configs(architecture):
        try:
            with torch.device("meta"), contextlib.suppress(NotImplementedError):
                if model_class(config).num_parameters() > _MOST_PARAMETERS:
                    raise LookupError("it is still too large")
            torch.manual_seed(0)
            model = model_class(config).eval()
            for parameter in (each for each in model.parameters() if each.requires_grad):
                # A bias of 0 or a scale of 1 would hide that it is never applied.
                parameter.data += 0.02 * torch.randn_like(parameter)
        except Exception as error:
            problem = repr(error)
            continue
        for inputs in _candidate_inputs(model):
            try:
                with torch.no_grad():
                    model(**{name: torch.tensor(x) for name, x in inputs.items()})
                return model, inputs
            except Exception as error:
                problem = repr(error)
    raise LookupError(problem)


def _small_configs(architecture: str) -> Iterator[Any]:
    """From the smallest on. Each has been through its constructor again, as a loaded one has."""
    sizes = {*_SIZE_OF, *_STAGE_SIZES, "num_key_value_heads"} - {"depths", *_SIZES[2].split()}
    for kept in ((), ("image_size", "patch_size", *_STAGE_SIZES), sizes - {"vocab_size"}):
        with contextlib.suppress(Exception):
            config = transformers.AutoConfig.for_model(architecture)
            _shrink(config, set(kept))
            yield type(config).from_dict(config.to_dict())


def _shrink(config: Any, kept: set[str]) -> None:
    heads = getattr(config, "num_attention_heads", None)
    for name, value in list(vars(config).items()):
        smaller = value
        if isinstance(value, transformers.PretrainedConfig):
            _shrink(value, kept)
        elif name in kept:
            continue
        elif type(value) is int and name in _SIZE_OF:
            smaller = min(value, _SIZE_OF[name])
        elif type(value) is int and name == "num_key_value_heads":
            smaller = min(value, 4 if value == heads else 2)
        elif type(value) is int and name.endswith(("token_id", "_index")) and value >= _VOCABULARY:
            smaller = 1 if "vocab_size" not in kept else value
        elif name == "decoder_start_token_id" and value is None and config.is_encoder_decoder:
            smaller = 0
        elif name in _NEEDED and value is None:
            smaller = _SIZE_OF[name]
        elif name == "num_key_value_heads" and value is None:
            smaller = 2
        elif name == "rope_scaling" and value is None and "_vl" in config.model_type:
            smaller = {"rope_type": "default", "mrope_section": [4, 2, 2]}
        elif name in ("_out_features", "_out_indices") and "depths" not in vars(config):
            smaller = None
        elif name in _STAGE_SIZES and isinstance(value, (list, tuple)):
            smaller = [min(each, _STAGE_SIZES[name]) for each in value]
        elif name == "image_size" and isinstance(value, (list, tuple)):
            smaller = [min(each, _SIZE_OF[name]) for each in value]
        elif name == "attention_types":
            smaller = [[value[0][0], 1]]
        elif name in _PER_LAYER and isinstance(value, list) and value:
            smaller = [value[0], value[-1]]
        elif name in ("initializer_range", "init_std") and value == 0.02:
            # At the usual size, attention is nearly uniform, and a fault in it would not show.
            smaller = 0.1
        with contextlib.suppress(AttributeError, NotImplementedError):
            setattr(config, name, smaller)


def _candidate_inputs(model: Any) -> Iterator[dict[str, np.ndarray]]:
    """All the kinds that the model names, then the text alone, then the image or the sound."""
    random, config = np.random.default_rng(0), model.config
    accepted = inspect.signature(model.forward).parameters

    def normal(*shape: int) -> np.ndarray:
        return random.standard_normal((_BATCH, *shape), np.float32)

    tokens = random.integers(3, 24, (_BATCH, _LENGTH))
    mask = np.ones_like(tokens)
    mask[1, -2:] = 0
    text = {"input_ids": tokens, "attention_mask": mask} if "input_ids" in accepted else {}
    others = []
    if "pixel_values" in accepted:
        vision = getattr(config, "vision_config", config)
        size = np.broadcast_to(getattr(vision, "image_size", None) or 64, 2)
        channels = getattr(vision, "num_channels", 3)
        others.append({"pixel_values": normal(channels, *size)})
        if hasattr(vision, "num_frames"):
            others.append({"pixel_values": normal(vision.num_frames, channels, *size)})
    if "input_values" in accepted:
        shapes = [(8000,), (1, 2000), (getattr(config, "max_length", 1), 128)]
        others += [{"input_values": normal(*shape)} for shape in shapes]
    if "input_features" in accepted:
        shapes = [(getattr(config, "num_mel_bins", 80), 32), (32, 80), (32, 160)]
        others += [{"input_features": normal(*shape)} for shape in shapes]
    decoder = {"decoder_input_ids": tokens[:, :5]} if "decoder_input_ids" in accepted else {}
    for inputs in [*({**text, **each} for each in others), text, *others]:
        if inputs:
            yield {**inputs, **decoder}
