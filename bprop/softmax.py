"""Gradients of softmax and log_softmax.

With p the softmax of x, SoftmaxGrad has three forms, which close on each other:

    softmax      J v = p (v - p.v)
    log_softmax  K v = v - p sum(v)
    centred      T v = v - p.v, the transpose of K
"""

from __future__ import annotations

from mindspore import Tensor

from . import Gradients, Kernels, Rule

#: Of the two kernels, for operators whose rules launch them.
OPTIONS = ("axis", "counted", "form", "hidden_is_zero")


def rules(kernels: Kernels) -> dict[str, Rule]:
    widened, gradient = kernels.widened, kernels("SoftmaxGrad")
    forms = ("softmax", "log_softmax", "centred")
    of_shares, of_logs, centred = (kernels("SoftmaxGrad", form=each) for each in forms)

    def of_softmax(x: Tensor, out: Tensor, dout: Tensor) -> Gradients:
        return (gradient(x, dout),)

    def of_j(x: Tensor, v: Tensor, out: Tensor, dout: Tensor) -> Gradients:
        x, v, dout = widened(x), widened(v), widened(dout)
        return of_shares(x, centred(x, dout) * centred(x, v)), of_shares(x, dout)

    def of_k(x: Tensor, v: Tensor, out: Tensor, dout: Tensor) -> Gradients:
        x, v = widened(x), widened(v)
        dv = centred(x, widened(dout))
        return dv * (of_logs(x, v) - v), dv

    def of_t(x: Tensor, v: Tensor, out: Tensor, dout: Tensor) -> Gradients:
        x, dout = widened(x), widened(dout)
        dv = of_logs(x, dout)
        return centred(x, widened(v)) * (dv - dout), dv

    of_form = dict(zip(forms, (of_j, of_k, of_t)))[kernels.options.get("form", "softmax")]
    return {"Softmax": Rule(of_softmax), "SoftmaxGrad": Rule(of_form)}
