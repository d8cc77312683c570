"""Gradients of out = softmax(scale * q k^T + mask) v.

The first gradient by q, k and v is one kernel, which holds no scores. All the others are written
with the three products and softmax's gradient, which close on each other.
"""

from __future__ import annotations

from typing import Any

from mindspore import Tensor

from . import Gradients, Kernels, Rule, softmax

#: Those of softmax's kernels, for attention's weights.
OVER_KEYS = {"axis": 0, "counted": "from_last", "hidden_is_zero": True}
_PRODUCTS = ("AttentionScores", "AttentionMixKeys", "AttentionMixQueries")


def rules(kernels: Kernels) -> dict[str, Rule]:
    wanted, zeros_like = kernels.wanted, kernels.zeros_like
    gradient, masked_scores = kernels("AttentionGrad"), kernels("AttentionScores")
    mask_gradient = kernels("AttentionMaskGrad")
    scores, mix_keys, mix_queries = (kernels(x, is_causal=False) for x in _PRODUCTS)
    dots, mix_values, mix_douts = (kernels(x, is_causal=False, scale="one") for x in _PRODUCTS)
    to_weights, through_weights, centred = (
        kernels(name, form=form, **OVER_KEYS)
        for name, form in (
            ("Softmax", "softmax"),
            ("SoftmaxGrad", "softmax"),
            ("SoftmaxGrad", "centred"),
        )
    )

    def of_attention(
        q: Tensor, k: Tensor, v: Tensor, scale: Any, mask: Any, out: Gradients, dout: Gradients
    ) -> Gradients:
        dq, dk, dv = gradient(q, k, v, out[0], out[1], dout[0], scale, mask)
        if not wanted[4]:
            return dq, dk, dv, None, None
        dscores = through_weights(masked_scores(q, k, scale, mask), dots(dout[0], v))
        return dq, dk, dv, None, mask_gradient(q, k, dscores, mask, scale)

    def of_gradient(
        q: Tensor, k: Tensor, v: Tensor, result: Tensor, statistics: Tensor, dy: Tensor,
        scale: Any, mask: Any, out: Gradients, dout: Gradients,
    ) -> Gradients:  # fmt: skip
        # The result and the statistics follow from the other operands, whose gradients cover them.
        ddq, ddk, ddv = dout[0], dout[1], dout[2]
        s, dweights = masked_scores(q, k, scale, mask), dots(dy, v)
        weights, dscores = to_weights(s), through_weights(s, dweights)
        ddscores = scores(ddq, k, scale) + scores(q, ddk, scale)
        ddweights = through_weights(s, ddscores)
        by_s = through_weights(s, dots(dy, ddv) + centred(s, ddscores) * centred(s, dweights))
        by_q = mix_keys(q, ddk, dscores, scale) + mix_keys(q, k, by_s, scale)
        by_k = mix_queries(ddq, k, dscores, scale) + mix_queries(q, k, by_s, scale)
        by_dy = mix_values(q, v, ddweights) + mix_values(q, ddv, weights)
        by_mask = mask_gradient(q, k, by_s, mask, scale) if wanted[7] else None
        return by_q, by_k, mix_douts(dy, k, ddweights), None, None, by_dy, None, by_mask

    def of_scores(
        q: Tensor, k: Tensor, scale: Any, mask: Any, out: Tensor, dout: Tensor
    ) -> Gradients:
        dq = mix_keys(q, k, dout, scale) if wanted[0] else None
        dk = mix_queries(q, k, dout, scale) if wanted[1] else None
        return dq, dk, None, mask_gradient(q, k, dout, mask, scale) if wanted[3] else None

    def of_mixed_keys(
        q: Tensor, k: Tensor, w: Tensor, scale: Any, out: Tensor, dout: Tensor
    ) -> Gradients:
        return None, mix_queries(dout, k, w, scale), scores(dout, k, scale), None

    def of_mixed_queries(
        q: Tensor, k: Tensor, w: Tensor, scale: Any, out: Tensor, dout: Tensor
    ) -> Gradients:
        return mix_keys(q, dout, w, scale), None, scores(q, dout, scale), None

    def of_mask_gradient(
        q: Tensor, k: Tensor, dscores: Tensor, mask: Tensor, scale: Any, out: Tensor, dout: Tensor
    ) -> Gradients:
        return None, None, dots(zeros_like(q), zeros_like(k), None, dout), None, None

    return {
        **softmax.rules(kernels),
        "Attention": Rule(of_attention, reads_out=True),
        "AttentionGrad": Rule(of_gradient),
        "AttentionScores": Rule(of_scores),
        "AttentionMixKeys": Rule(of_mixed_keys),
        "AttentionMixQueries": Rule(of_mixed_queries),
        "AttentionMaskGrad": Rule(of_mask_gradient),
    }
