"""The parts of Llama's decoder layer."""

import numpy as np

from . import attention, norm


def by_head(x, width):
    return x.reshape(*x.shape[:2], x.shape[2] // width, width)


def _turned(heads):
    first, second = np.split(heads, 2, -1)
    return np.concatenate([-second, first], -1)


def rotary(x, cos, sin):
    heads = by_head(x, cos.shape[-1])
    return (heads * cos[:, :, None] + _turned(heads) * sin[:, :, None]).reshape(x.shape)


def rotary_gradients(x, cos, sin, dout):
    heads, dheads = by_head(x, cos.shape[-1]), by_head(dout, cos.shape[-1])
    dx = dheads * cos[:, :, None] - _turned(dheads * sin[:, :, None])
    tables = ((dheads * each).sum(2) for each in (heads, _turned(heads)))
    return dx.reshape(x.shape), *(attention.summed_to(each, cos.shape) for each in tables)


def _normalized(x, weight, eps):
    return norm.forward(x, weight, compute=None, kind="rms", size=weight.shape, eps=eps)


def mlp_half(x, eps, scales, gate, up, down):
    hidden = _normalized(x, scales, eps)
    opening = hidden @ gate.T
    return x + (opening / (1 + np.exp(-opening)) * (hidden @ up.T)) @ down.T


def attention_half(x, eps, scale, cos, sin, keys, values, mask, scales, *weights):
    """The new hidden states, keys and values."""
    hidden, biases = _normalized(x, scales, eps), weights[4:] or (0, 0, 0)
    q, k, v = (hidden @ weight.T + bias for weight, bias in zip(weights, biases))
    q, k, v = (
        by_head(each, cos.shape[-1]).swapaxes(1, 2)
        for each in (rotary(q, cos, sin), rotary(k, cos, sin), v)
    )
    keys, values = np.concatenate([keys, k], 2), np.concatenate([values, v], 2)
    mixed = attention.forward(
        q, keys, values, mask[..., : keys.shape[2]], compute=None, scale=scale
    )
    return x + mixed.reshape(len(x), 1, -1) @ weights[3].T, keys, values
