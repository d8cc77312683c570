import numpy as np


def step(state, gradient, number, *, lr, weight_decay, betas, eps, maximize, corrects_bias):
    """`state` is the parameter, its mean and its square, and for AMSGrad the largest square."""
    parameter, mean, square, *largest = state
    gradient = -gradient if maximize else gradient
    mean = betas[0] * mean + (1 - betas[0]) * gradient
    square = betas[1] * square + (1 - betas[1]) * gradient**2
    largest = [np.maximum(each, square) for each in largest]
    first, second = (1 - beta**number if corrects_bias else 1 for beta in betas)
    change = mean / first / (np.sqrt([square, *largest][-1] / second) + eps)
    return [parameter * (1 - lr * weight_decay) - lr * change, mean, square, *largest]
