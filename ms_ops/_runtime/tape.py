"""Records an eager call for the backward pass, as a node with a gradient rule of our own.

The `bprop` of ops.Custom cannot serve here. It drops the second derivatives that reach a Parameter
through it, runs whether or not a gradient is wanted, and has MindSpore fill the gradients of unused
outputs with zeros, which leaks memory and, on a GPU, waits for the stream.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from mindspore import Tensor, ops

from .._mindspore.amp import call_uncast
from .._mindspore.autograd import Function, is_recording
from ..bprop import Rule

Wanted = tuple[bool, ...]


class Differentiable(NamedTuple):
    #: From the operands to the results.
    run: Callable[..., Any]
    #: Gives a rule with `gradients(operands, out, dout)`, which may skip those that are not wanted.
    rule: Callable[[Wanted], Rule]
    zeros_like: Callable[[Tensor], Tensor]


class _Layout(NamedTuple):
    """All that is kept of an operand that the rule does not read."""

    shape: tuple[int, ...]
    dtype: Any


def record(function: Differentiable, operands: tuple[Tensor, ...]) -> Any:
    """Runs the function, and puts it on the tape."""
    rule = function.rule((True,) * len(operands))
    if not rule.has_separate_kernels:
        return _Node.apply(function, *operands)
    # The engine tells a node that an operand needs its gradient even if `grad` did not ask for it,
    # but it does skip the nodes that lead to nothing wanted. So each operand gets its own node.
    held, fusion = _Held(function, operands), _Fusion(rule)
    # It runs the nodes that were made last first: the probe, then the branches by their index.
    indices = reversed(range(len(operands)))
    branches = [_Branch.apply(held, fusion, index, operands[index]) for index in indices]
    if rule.fused:
        branches[0] = _Probe.apply(fusion, branches[0])
    return _Join.apply(held, *branches)


def _save(node: Any, rule: Rule, operands: tuple[Tensor, ...], out: Any) -> None:
    """Through `save_for_backward`, which `recompute` and other hooks on saved tensors rely on."""
    results = out if isinstance(out, tuple) else (out,)
    node.rule, node.operand_count = rule, len(operands)
    if not rule.reads_operands:
        node.layouts = tuple([_Layout(each.shape, each.dtype) for each in operands])
    node.save_for_backward(
        *(operands if rule.reads_operands else ()), *(results if rule.reads_out else ())
    )


def _gradients(node: Any, dout: Any, fused: Callable[..., Any] | None = None) -> Any:
    saved = tuple(node.saved_tensors or ())
    count = node.operand_count if node.rule.reads_operands else 0
    operands, out = saved[:count] or node.layouts, saved[count:]
    return call_uncast(
        fused or node.rule.gradients, operands, out[0] if len(out) == 1 else out, dout
    )


class _Node(Function):
    @staticmethod
    def forward(node: Any, function: Differentiable, *operands: Tensor) -> Any:
        out = function.run(*operands)
        _save(node, function.rule(tuple(node.needs_input_grad[1:])), operands, out)
        if isinstance(out, tuple):
            indices = [each for each in out if not each.is_floating_point()]
            node.mark_non_differentiable(*indices)
            # With one float result, the backward pass runs only if that has a gradient.
            node.set_materialize_grads(False)
            node.zeros, node.results = function.zeros_like, [_Layout(x.shape, x.dtype) for x in out]
        return out

    @staticmethod
    def backward(node: Any, *dout: Tensor | None) -> Any:
        if len(dout) == 1:
            return (None, *_gradients(node, dout[0]))
        filled = [
            node.zeros(like) if each is None else each for each, like in zip(dout, node.results)
        ]
        return (None, *_gradients(node, tuple(filled)))


class _Held:
    """A call that has one result and does not read it in its rule, shared by its nodes."""

    def __init__(self, function: Differentiable, operands: tuple[Tensor, ...]) -> None:
        self.function, self.operands, self.out = function, operands, None


class _Fusion:
    """Lets the first of two branches compute the second's gradient too, if that will be wanted."""

    def __init__(self, rule: Rule) -> None:
        self.gradients = rule.fused
        self.second_is_waiting = False
        self.second_gradient: Tensor | None = None


class _Probe(Function):
    """Stands before the second branch in the backward pass, and runs only if that will."""

    @staticmethod
    def forward(node: Any, fusion: _Fusion, branch: Tensor) -> Tensor:
        node.fusion = fusion
        return call_uncast(ops.stop_gradient, branch)

    @staticmethod
    def backward(node: Any, dout: Tensor) -> Any:
        node.fusion.second_is_waiting = True
        return None, dout


class _Branch(Function):
    """From one operand to the result. The first of them runs the call."""

    @staticmethod
    def forward(node: Any, held: _Held, fusion: _Fusion, index: int, operand: Tensor) -> Tensor:
        if held.out is None:
            held.out = held.function.run(*held.operands)
        node.fusion, node.index = fusion, index
        wanted = tuple([each == index for each in range(len(held.operands))])
        _save(node, held.function.rule(wanted), held.operands, None)
        return call_uncast(ops.stop_gradient, held.out)

    @staticmethod
    def backward(node: Any, dout: Tensor) -> Any:
        fusion, gradient = node.fusion, None
        if node.index == 1:
            gradient, fusion.second_gradient = fusion.second_gradient, None
            fusion.second_is_waiting = False
        elif fusion.second_is_waiting and not is_recording():
            gradient, fusion.second_gradient = _gradients(node, dout, fusion.gradients)
        if gradient is None:
            gradient = _gradients(node, dout)[node.index]
        return None, None, None, gradient


class _Join(Function):
    """Gives the result's gradient to every branch."""

    @staticmethod
    def forward(node: Any, held: _Held, *branches: Tensor) -> Any:
        node.branch_count = len(branches)
        return held.out

    @staticmethod
    def backward(node: Any, dout: Tensor) -> Any:
        return (None,) + (dout,) * node.branch_count
