import numpy as np

from .bias_add import activate


def forward(x, weight, bias, compute, activation=None):
    return activate(x @ weight.T + bias, activation)[0]


def backward(x, weight, bias, dout, compute, activation=None):
    dz = dout * activate(x @ weight.T + bias, activation)[1]
    batch = tuple(range(x.ndim - 1))
    return dz @ weight, np.tensordot(dz, x, (batch, batch)), dz.sum(batch)
