import numpy as np


def forward(*operands, compute):
    *inputs, weights = operands
    return np.tensordot(weights, np.stack(inputs), 1)


def backward(*operands, compute):
    *inputs, weights, dout = operands
    return (*(weight * dout for weight in weights), np.array([np.sum(x * dout) for x in inputs]))
