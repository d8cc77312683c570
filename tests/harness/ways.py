"""The kinds of operand that users pass, and the ways in which they run a network."""

import contextlib
import inspect
import sys

import mindspore as ms
import numpy as np
import pytest
from mindspore import nn, ops
from mindspore.common.initializer import Initializer, initializer

import ms_ops

from .framework import tensor


def _view(operand):
    """Every other element of a larger tensor, with its axes reversed twice."""
    return tensor(np.repeat(operand.values.T, 2, 0), operand.dtype)[1::2].T


def _parameter_set_from_a_view(operand, name):
    parameter = ms.Parameter(tensor(np.zeros(operand.shape), operand.dtype), name=name)
    return parameter.set_data(tensor(operand.values.ravel(), operand.dtype).reshape(operand.shape))


class _Values(Initializer):
    def __init__(self, values):
        super().__init__()
        self.values = values

    def _initialize(self, arr):
        arr[...] = self.values


def _uninitialised(operand):
    return initializer(_Values(operand.values), operand.shape, getattr(ms, operand.dtype))


# From an Array and a name.
KINDS = {
    "tensor": lambda operand, name: tensor(operand),
    "view": lambda operand, name: _view(operand),
    "uninitialised": lambda operand, name: _uninitialised(operand),
    "parameter": lambda operand, name: ms.Parameter(tensor(operand), name=name),
    "parameter-from-view": _parameter_set_from_a_view,
    "uninitialised-parameter": lambda operand, name: ms.Parameter(_uninitialised(operand), name),
}


class Holder(nn.Cell):
    """`function` of operands that are all its Parameters, or else all its inputs. The first input
    is added to the result, since MindSpore cannot export or recompute a Cell that has none."""

    def __init__(self, function, operands):
        super().__init__()
        self.function = function
        holds = isinstance(operands[0], ms.Parameter)
        self.weights = ms.ParameterTuple(operands if holds else ())

    def construct(self, zero, *inputs):
        return self.function(*inputs, *self.weights) + zero


class _Loss(nn.Cell):
    def __init__(self, net):
        super().__init__(auto_prefix=False)
        self.net = net

    def construct(self, dout, *inputs):
        out = self.net(*inputs)
        return (out.astype(dout.dtype) * dout).sum(), out


needs_cell_recompute_by_hooks = pytest.mark.skipif(
    "use_reentrant" not in inspect.signature(nn.Cell.recompute).parameters,
    reason="this MindSpore's Cell.recompute has no use_reentrant",
)


class _Recomputed(nn.Cell):
    def __init__(self, net, **options):
        super().__init__(auto_prefix=False)
        self.net, self.options = net, options

    def construct(self, *inputs):
        return ms.recompute(self.net, *inputs, **self.options)


class _Jitted(nn.Cell):
    def __init__(self, net, **options):
        super().__init__(auto_prefix=False)
        self.net = net

        def call(*inputs):
            return net(*inputs)

        self.call = ms.jit(call, **options)

    def construct(self, *inputs):
        return self.call(*inputs)


@contextlib.contextmanager
def graph_mode(strict=False):
    ms.set_context(mode=ms.GRAPH_MODE, jit_syntax_level=ms.STRICT if strict else ms.LAX)
    try:
        yield
    finally:
        ms.set_context(mode=ms.PYNATIVE_MODE, jit_syntax_level=ms.LAX)


def _value_and_gradients(net, inputs, dout):
    """The gradients of the operands, wherever they are."""
    if any(each.has_init for each in inputs):
        # MindSpore cannot initialise a tensor that is an input of grad.
        return net(*inputs), None
    weights, positions = net.trainable_params(), tuple(range(2, 1 + len(inputs)))
    step = ms.value_and_grad(_Loss(net), positions or None, weights or None, has_aux=True)
    (_, out), gradients = step(dout, *inputs)
    return out, gradients if isinstance(gradients, tuple) else (gradients,)


def _in_graph_mode(strict):
    def run(*arguments):
        with graph_mode(strict):
            return _value_and_gradients(*arguments)

    return run


def _wrapped(wrap, **options):
    return lambda net, *rest: _value_and_gradients(wrap(net, **options), *rest)


def _exported(net, inputs, dout):
    """Into the working directory. A loaded graph has no gradients."""
    ms.export(net, *inputs, file_name="net", file_format="MINDIR")
    return ms_ops.load_mindir("net.mindir")(*inputs), None


# From a Holder, its inputs and the result's gradient to the result and the operands' gradients,
# or None where MindSpore has none.
WAYS = {
    "eager": _value_and_gradients,
    "graph": _in_graph_mode(strict=False),
    "strict": _in_graph_mode(strict=True),
    "fullgraph": _wrapped(_Jitted, fullgraph=True),
    "to_float": _wrapped(lambda net: net.to_float(ms.float16)),
    "recomputed": _wrapped(_Recomputed),
    "recomputed-by-hooks": _wrapped(_Recomputed, use_reentrant=False),
    "exported": _exported,
}


# MindSpore finds a traced graph by its function's id, which a later function could inherit.
_KEPT_ALIVE = []


def captured(function, capture_mode, monkeypatch):
    if capture_mode == "bytecode" and sys.version_info >= (3, 12):
        pytest.skip("MindSpore reads no bytecode of Python 3.12")
    # Tracing reads the source of every caller, and xdist's workers start from code that has none.
    stack = inspect.stack
    monkeypatch.setattr(inspect, "stack", lambda: [each for each in stack() if each.code_context])
    _KEPT_ALIVE.append(function)
    return ms.jit(function, capture_mode=capture_mode)


def run(way, kind, function, operands, dout):
    has_hooks = "use_reentrant" in inspect.signature(ms.recompute).parameters
    if way == "recomputed-by-hooks" and not has_hooks:
        pytest.skip(f"MindSpore {ms.__version__} has one way to recompute")
    made = [KINDS[kind](each, f"operand{index}") for index, each in enumerate(operands)]
    net = Holder(function, made)
    inputs = [ops.zeros(dout.shape, tensor(dout).dtype), *(() if net.weights else made)]
    return WAYS[way](net, inputs, tensor(dout))
