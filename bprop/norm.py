"""Gradients of out = n * weight + bias, where n is x with its rows normalized.

The Jacobian of n is a symmetric map P, which is NormGrad without a weight. With M(u) for NormMean,
the derivative by x of <a, P g> is -(n M(a P g) + P a M(g n) + P g M(a n)).
"""

from __future__ import annotations

from mindspore import Tensor

from . import Gradients, Kernels, Rule


def rules(kernels: Kernels) -> dict[str, Rule]:
    widened, zeros_like, wanted = kernels.widened, kernels.zeros_like, kernels.wanted
    gradient, mean = kernels("NormGrad"), kernels("NormMean", has_weight=False)
    normalize, plain_gradient = (kernels(x, has_weight=False) for x in ("Norm", "NormGrad"))
    affine, affine_gradient = (kernels(x, has_weight=True) for x in ("Norm", "NormGrad"))
    frozen, plain_frozen = kernels("FrozenNorm"), kernels("FrozenNorm", has_weight=False)
    scale = kernels("Norm", statistics="none")
    scale_gradient = kernels("NormGrad", statistics="none", has_weight=False)

    def of_norm(
        x: Tensor,
        eps: Tensor,
        weight: Tensor | None,
        bias: Tensor | None,
        out: Tensor,
        dout: Tensor,
    ) -> Gradients:
        dx, dweight, dbias = gradient(x, eps, dout, weight)
        return dx, None, dweight, dbias

    def of_batch_norm(
        x: Tensor,
        eps: Tensor,
        weight: Tensor | None,
        bias: Tensor | None,
        out: Gradients,
        dout: Gradients,
    ) -> Gradients:
        return of_norm(x, eps, weight, bias, x, dout[0])

    def of_frozen(
        x: Tensor, eps: Tensor, centre: Tensor, variance: Tensor, weight: Tensor | None,
        bias: Tensor | None, out: Tensor, dout: Tensor,
    ) -> Gradients:  # fmt: skip
        """The running statistics are constants."""
        dx = frozen(dout, eps, zeros_like(centre), variance, weight)
        if not wanted[4] and not wanted[5]:
            return dx, None, None, None, None, None
        n = plain_frozen(widened(x), eps, centre, variance)
        _, dweight, dbias = scale_gradient(n, eps, widened(dout))
        return dx, None, None, None, dweight, dbias

    def of_gradient(
        x: Tensor, eps: Tensor, dy: Tensor, weight: Tensor | None, out: Gradients, dout: Gradients
    ) -> Gradients:
        x, dy, ddx = widened(x), widened(dy), widened(dout[0])
        n, g = normalize(x, eps), scale(dy, eps, weight)
        moved, dx = plain_gradient(x, eps, ddx)[0], plain_gradient(x, eps, g)[0]
        curved = (
            n * mean(x, eps, ddx * dx) + moved * mean(x, eps, g * n) + dx * mean(x, eps, ddx * n)
        )
        by_x = affine_gradient(x, eps, dy, dout[1])[0] - curved
        by_dy = scale(moved, eps, weight) + affine(x, eps, dout[1], dout[2])
        return by_x, None, by_dy, scale_gradient(moved, eps, dy)[1] if wanted[3] else None

    def of_mean(x: Tensor, eps: Tensor, values: Tensor, out: Tensor, dout: Tensor) -> Gradients:
        dvalues = mean(x, eps, dout)
        return -(normalize(x, eps) * mean(x, eps, values) * dvalues), None, dvalues

    return {
        "Norm": Rule(of_norm),
        "BatchNorm": Rule(of_batch_norm, constant_results=(1, 2)),
        "FrozenNorm": Rule(of_frozen),
        "NormGrad": Rule(of_gradient),
        "NormMean": Rule(of_mean),
    }
