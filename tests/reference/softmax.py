import numpy as np


def logs(x, axis):
    vector = np.atleast_1d(x)
    shifted = vector - vector.real.max(axis, keepdims=True, initial=-np.inf)
    with np.errstate(divide="ignore"):
        return (shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))).reshape(np.shape(x))


def total(values, axis):
    return values.sum(axis, keepdims=True) if np.ndim(values) else values


def forward(x, compute, form, axis):
    return logs(x, axis) if form == "log_softmax" else np.exp(logs(x, axis))


def backward(x, dout, compute, form, axis):
    shares = np.exp(logs(x, axis))
    if form == "log_softmax":
        return (dout - shares * total(dout, axis),)
    centred = dout - total(shares * dout, axis)
    return (centred if form == "centred" else shares * centred,)
