from .bias_add import activate

ACTIVATIONS = {"none": "gelu_erf", "tanh": "gelu"}


def forward(x, compute, approximate="none"):
    return activate(x, ACTIVATIONS[approximate])[0]


def backward(x, dout, compute, approximate="none"):
    return (dout * activate(x, ACTIVATIONS[approximate])[1],)
