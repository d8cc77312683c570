"""Between the tests' Arrays and MindSpore."""

import os
import subprocess
import sys

import mindspore as ms
import numpy as np
from mindspore import nn, ops

import ms_ops
from tools.libraries import ROOT

from .arrays import Array

TARGET = os.environ.get("MS_OPS_TEST_TARGET", "CPU")
#: `DIFFERENTIATE(function)(*inputs, dout)` gives the gradients of all the inputs.
DIFFERENTIATE = ops.GradOperation(get_all=True, sens_param=True)


def tensor(values, dtype="float32"):
    """From an Array, or from numbers and a type."""
    array = values if isinstance(values, Array) else Array.of(values, dtype)
    if array.dtype == "bfloat16":
        return ms.Tensor(array.values.astype(np.float32), ms.bfloat16)
    return ms.Tensor(array.storage())


def tensors(arrays):
    return tuple(tensor(array) for array in arrays)


def array(result):
    dtype = str(result.dtype).lower()
    # In NumPy, since MindSpore's GPU target cannot cast bfloat16.
    values = result.asnumpy()
    return Array.of(values.astype(np.float32) if dtype == "bfloat16" else values, dtype)


class Net(nn.Cell):
    """A function as a Cell, which is compiled in GRAPH_MODE and run eagerly in PYNATIVE_MODE."""

    def __init__(self, function):
        super().__init__()
        self.function = function

    def construct(self, *inputs):
        return self.function(*inputs)


class Holder(nn.Cell):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def construct(self, x):
        return self.layer(x)


class Model(nn.Cell):
    """Holds an operator's inputs as Parameters; its own input multiplies the first of them."""

    def __init__(self, operator, case, inputs):
        super().__init__()
        self.function = operator.function(ms_ops, case.options)
        self.weights = ms.ParameterTuple(
            [ms.Parameter(tensor(each), name=f"weight{i}") for i, each in enumerate(inputs)]
        )

    def construct(self, x):
        return self.function(x * self.weights[0], *self.weights[1:])


def run_python(*arguments, folder=ROOT, timeout=240, **variables):
    """A new interpreter, which imports from `folder` first."""
    environment = {**os.environ, "PYTHONPATH": f"{folder}:{ROOT}", **variables}
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
