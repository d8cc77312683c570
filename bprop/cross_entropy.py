"""Gradients of cross_entropy.

On logs, the loss is linear in each of the logs, the probabilities, the weight and its own
gradient. On logits it is that after log_softmax. The first gradient by the logits is one kernel,
and all the others come from the linear form.
"""

from __future__ import annotations

from typing import Any

from mindspore import Tensor

from . import Gradients, Kernels, Rule, norm, softmax

#: Of the other operators' kernels that these rules launch.
OPTIONS = (*softmax.OPTIONS, "statistics", "groups", "has_weight")


def rules(kernels: Kernels) -> dict[str, Rule]:
    cast, widened, zeros_like = kernels.cast, kernels.widened, kernels.zeros_like
    holds = kernels.options.get("holds", "logits")
    wants_target = kernels.options["has_probabilities"] and kernels.wanted[1:2] == (True,)
    wants_weight = kernels.wanted[-1]
    gradient = kernels("CrossEntropyGrad")
    linear, linear_gradient = (
        kernels(x, holds="logs") for x in ("CrossEntropy", "CrossEntropyGrad")
    )
    log_softmax = kernels("Softmax", counted="as_classes", form="log_softmax")
    # A share of 0 must cancel the log of a masked class, and of a masked sample that is ignored.
    finite_logs = kernels("Softmax", counted="as_classes", form="log_softmax", hidden_is_zero=True)
    centred = kernels("SoftmaxGrad", counted="as_classes", form="centred")
    sum_by_class = kernels("NormGrad", statistics="none", groups=1, has_weight=False)

    def by_target(logs: Tensor, smoothing: Tensor, ignored: Tensor, dy: Tensor, weight: Any) -> Any:
        if not wants_target:
            return None
        unsmoothed = linear_gradient(logs, logs, zeros_like(smoothing), ignored, dy, weight)
        return unsmoothed * cast(1 - smoothing, unsmoothed.dtype)

    def by_weight(
        logs: Tensor, target: Tensor, smoothing: Tensor, ignored: Tensor, dy: Tensor
    ) -> Any:
        if not wants_weight:
            return None
        slopes = linear_gradient(logs, target, smoothing, ignored, dy)
        return sum_by_class(logs, smoothing, slopes)[1]

    def of_loss(
        x: Tensor, target: Tensor, smoothing: Tensor, ignored: Tensor, weight: Tensor | None,
        out: Tensor, dout: Tensor,
    ) -> Gradients:  # fmt: skip
        dx = None if holds == "nothing" else gradient(x, target, smoothing, ignored, dout, weight)
        if not wants_target and not wants_weight:
            return dx, None, None, None, None
        logs = zeros_like(widened(x)) - 1 if holds == "nothing" else widened(x)
        finite = finite_logs(logs) if holds == "logits" and wants_weight else logs
        logs = log_softmax(logs) if holds == "logits" and wants_target else logs
        dweight = by_weight(finite, widened(target), smoothing, ignored, dout)
        return dx, by_target(logs, smoothing, ignored, dout, weight), None, None, dweight

    def of_gradient(
        x: Tensor, target: Tensor, smoothing: Tensor, ignored: Tensor, dy: Tensor,
        weight: Tensor | None, out: Tensor, dout: Tensor,
    ) -> Gradients:  # fmt: skip
        x, target, moved = widened(x), widened(target), widened(dout)
        dx = None
        if holds == "logits":
            moved = centred(x, moved)
            whole = gradient(x, target, smoothing, ignored, dy, weight)
            dx = moved * (whole - linear_gradient(x, target, smoothing, ignored, dy, weight))
        ddy = linear(moved, target, smoothing, ignored, weight)
        dtarget = by_target(moved, smoothing, ignored, dy, weight)
        return dx, dtarget, None, None, ddy, by_weight(moved, target, smoothing, ignored, dy)

    own = {"CrossEntropy": Rule(of_loss), "CrossEntropyGrad": Rule(of_gradient)}
    return {**norm.rules(kernels), **softmax.rules(kernels), **own}
