import numpy as np

from .softmax import logs


class _Terms:
    """With the classes as the last axis."""

    def __init__(self, x, target, weight, reduction, smoothing, ignore_index):
        self.axis = min(x.ndim - 1, 1)
        self.logs = np.moveaxis(logs(x, self.axis), self.axis, -1)
        count, self.has_classes = x.shape[self.axis], target.dtype.kind == "i"
        self.weight = np.ones(count) if weight is None else weight
        if self.has_classes:
            self.kept = (target != ignore_index)[..., None]
            self.given = self.kept * (target[..., None] == np.arange(count))
            mean = (self.given * self.weight).sum()
        else:
            self.kept, self.given = 1, np.moveaxis(target, self.axis, -1)
            mean = np.prod(self.given.shape[:-1], dtype=float)
        self.smoothed = self.kept * (self.given * (1 - smoothing) + smoothing / count)
        self.losses = -(self.smoothed * self.weight * self.logs).sum(-1)
        self.divisor = mean if reduction == "mean" else 1


def forward(x, target, weight=None, *, compute, reduction, smoothing, ignore_index=-100):
    terms = _Terms(x, target, weight, reduction, smoothing, ignore_index)
    return terms.losses if reduction == "none" else terms.losses.sum() / terms.divisor


def backward(x, target, *rest, compute, reduction, smoothing, ignore_index=-100):
    *weight, dout = rest
    terms = _Terms(x, target, *(weight or [None]), reduction, smoothing, ignore_index)
    dloss = np.asarray(dout / terms.divisor)[..., None]
    shares = dloss * terms.smoothed * terms.weight
    dx = np.exp(terms.logs) * shares.sum(-1, keepdims=True) - shares
    dtarget = -dloss * (1 - smoothing) * terms.weight * terms.logs
    by_weight = -dloss * terms.smoothed * terms.logs
    if terms.has_classes and reduction == "mean":
        by_weight = by_weight - dloss * terms.given * terms.losses.sum() / terms.divisor
    dx, dtarget = (np.moveaxis(each, -1, terms.axis) for each in (dx, dtarget))
    dweight = by_weight.sum(tuple(range(x.ndim - 1)))
    return (dx, None if terms.has_classes else dtarget, dweight)[: 2 + len(weight)]
