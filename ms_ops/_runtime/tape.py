"""Records an eager call for the backward pass, as a node with a gradient rule of our own.

The `bprop` of ops.Custom cannot serve here. It drops the second derivatives that reach a Parameter
through it, runs whether or not a gradient is wanted, and has MindSpore fill the gradients of unused
outputs with zeros, which leaks memory and, on a GPU, waits for the stream.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any, NamedTuple

import mindspore as ms
from mindspore import Tensor, ops

from .._mindspore.amp import call_uncast, enclosing_float_type
from .._mindspore.autograd import Function, has_outdated_leaf, has_saved_tensor_hooks, is_recording
from ..bprop import Rule
from .snapshots import Watch, is_rerun_with_writes

Wanted = tuple[bool, ...]


class Differentiable(NamedTuple):
    #: From the operands to the results.
    run: Callable[..., Any]
    #: Gives a rule with `gradients(operands, out, dout)`, which may skip those that are not wanted.
    rule: Callable[[Wanted], Rule]
    zeros_like: Callable[[Tensor], Tensor]
    cast: Callable[[Tensor, Any], Tensor]

    def copy(self, tensor: Tensor) -> Tensor:
        """The elements in new memory. A GPU cannot multiply bfloat16."""
        if tensor.dtype == ms.bfloat16:
            return self.cast(self.cast(tensor, ms.float32), ms.bfloat16)
        copying = self._replace(run=lambda x: call_uncast(ops.mul, x, 1), rule=lambda _: COPY_RULE)
        return record(copying, (tensor,)) if is_recording() else copying.run(tensor)


COPY_RULE = Rule(lambda _, out, dout: (dout,), reads_operands=False)


class _Layout(NamedTuple):
    """All that is kept of an operand that the rule does not read."""

    shape: tuple[int, ...]
    dtype: Any


def record(function: Differentiable, operands: tuple[Tensor, ...]) -> Any:
    """Runs the function, and puts it on the tape."""
    if any(map(has_outdated_leaf, operands)):
        operands = tuple(map(_behind_built_in, operands))
    call = _Call(function, operands)
    if call.has_hooks and enclosing_float_type() is not None:
        # The hook of `recompute` runs an operator on each saved tensor, which would narrow it.
        return call_uncast(_add_nodes, call)
    return _add_nodes(call)


def _behind_built_in(operand: Tensor) -> Tensor:
    """A built-in's gradient reaches even an outdated leaf as it is."""
    is_outdated = has_outdated_leaf(operand)
    return call_uncast(ops.reshape, operand, operand.shape) if is_outdated else operand


def _add_nodes(call: _Call) -> Any:
    operands = call.operands
    rule = call.function.rule((True,) * len(operands))
    out = _add_branches(call, rule) if rule.has_separate_kernels else _Node.apply(call, *operands)
    if rule.reads_operands or rule.reads_out:
        results = (out if isinstance(out, tuple) else (out,)) if rule.reads_out else ()
        call.watch.start(operands if rule.reads_operands else (), results)
    return out


def _add_branches(call: _Call, rule: Rule) -> Tensor:
    """The engine tells a node that an operand needs its gradient even if `grad` did not ask for it,
    but it does skip the nodes that lead to nothing wanted. So each operand gets its own node."""
    operands, fusion = call.operands, _Fusion(rule)
    # It runs the nodes that were made last first: the probe, then the branches by their index.
    indices = reversed(range(len(operands)))
    branches = [_Branch.apply(call, fusion, index, operands[index]) for index in indices]
    if rule.fused:
        branches[0] = _Probe.apply(fusion, branches[0])
    return _Join.apply(call, *branches)


class _Call:
    """What a call's nodes share in the forward pass. They must not keep it."""

    def __init__(self, function: Differentiable, operands: tuple[Tensor, ...]) -> None:
        self.function, self.operands, self.out = function, operands, None
        self.watch, self.has_hooks = Watch(function.copy), has_saved_tensor_hooks()


#: Keeps an unread operand's place among the saved tensors.
_NOTHING = Tensor([0.0])


def _but_for_unread(rule: Rule, operands: Sequence[Any], others: Sequence[Any]) -> tuple[Any, ...]:
    return tuple([others[i] if i in rule.unread_operands else x for i, x in enumerate(operands)])


def _save(node: Any, call: _Call, wanted: Wanted, out: Any) -> None:
    """Through `save_for_backward`, which `recompute` and other hooks on saved tensors rely on."""
    rule, operands = call.function.rule(wanted), call.operands
    results = out if isinstance(out, tuple) else (out,)
    node.rule, node.operand_count = rule, len(operands)
    if not rule.reads_operands or rule.unread_operands:
        node.layouts = tuple([_Layout(each.shape, each.dtype) for each in operands])
        operands = _but_for_unread(rule, operands, [_NOTHING] * len(operands))
    saved = (*(operands if rule.reads_operands else ()), *(results if rule.reads_out else ()))
    node.watch, node.cast = call.watch, call.function.cast
    node.dtypes = [each.dtype for each in saved] if call.has_hooks else None
    if call.has_hooks and is_rerun_with_writes():
        saved = tuple(map(call.function.copy, saved))
    node.save_for_backward(*saved)


def _saved_tensors(node: Any) -> tuple[Tensor, ...]:
    saved = node.watch.as_saved(tuple(node.saved_tensors or ()))
    if not is_recording():
        node.watch.stop()
    # `recompute` runs built-ins again outside their `to_float`, and so may give wider types.
    return saved if node.dtypes is None else tuple(map(node.cast, saved, node.dtypes))


def _gradients(node: Any, dout: Any, fused: Callable[..., Any] | None = None) -> Any:
    saved = _saved_tensors(node)
    count = node.operand_count if node.rule.reads_operands else 0
    operands, out = saved[:count] or node.layouts, saved[count:]
    if node.rule.unread_operands:
        operands = _but_for_unread(node.rule, operands, node.layouts)
    return call_uncast(
        fused or node.rule.gradients, operands, out[0] if len(out) == 1 else out, dout
    )


class _Node(Function):
    @staticmethod
    def forward(node: Any, call: _Call, *operands: Tensor) -> Any:
        function = call.function
        out = function.run(*operands)
        _save(node, call, tuple(node.needs_input_grad[1:]), out)
        if isinstance(out, tuple):
            constant = [
                index in node.rule.constant_results or not each.is_floating_point()
                for index, each in enumerate(out)
            ]
            node.mark_non_differentiable(*compress(out, constant))
            # With one float result, the backward pass runs only if that has a gradient.
            node.set_materialize_grads(False)
            node.zeros = function.zeros_like
            node.results = [None if c else _Layout(x.shape, x.dtype) for x, c in zip(out, constant)]
        return out

    @staticmethod
    def backward(node: Any, *dout: Tensor | None) -> Any:
        if len(dout) == 1:
            return (None, *_gradients(node, dout[0]))
        filled = [
            node.zeros(like) if each is None and like else each
            for each, like in zip(dout, node.results)
        ]
        return (None, *_gradients(node, tuple(filled)))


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
    """From one operand to the result, which is one tensor that the rule does not read. The first
    of them runs the call."""

    @staticmethod
    def forward(node: Any, call: _Call, fusion: _Fusion, index: int, operand: Tensor) -> Tensor:
        if call.out is None:
            call.out = call.function.run(*call.operands)
        node.fusion, node.index = fusion, index
        _save(node, call, tuple([each == index for each in range(len(call.operands))]), None)
        return call_uncast(ops.stop_gradient, call.out)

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
    def forward(node: Any, call: _Call, *branches: Tensor) -> Any:
        node.branch_count = len(branches)
        return call.out

    @staticmethod
    def backward(node: Any, dout: Tensor) -> Any:
        return (None,) + (dout,) * node.branch_count
