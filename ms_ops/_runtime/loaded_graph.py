"""The Cells that run a loaded graph, and refuse the gradients that would be wrong."""

from __future__ import annotations

from typing import Any

from mindspore import Tensor, nn, ops

from .._mindspore.autograd import is_inside_grad, is_recording
from ..bprop import Rule
from . import tape
from .compiling import fail
from .launch import cast


def _refuse(*unused: Any) -> Any:
    return fail(
        "RuntimeError",
        "load_mindir: a loaded graph has no gradient, since MindIR holds no gradient rules. Load a "
        "checkpoint into the network instead, export its gradient function, or apply "
        "ops.stop_gradient to the result.",
    )


class _Guard(nn.Cell):
    def construct(self, results: Any) -> Any:
        return results

    def bprop(self, results: Any, out: Any, dout: Any) -> Any:
        return (_refuse(),)


class LoadedGraph(nn.GraphCell):
    """Refuses an eager gradient, which MindSpore would silently make zero."""

    def __call__(self, *inputs: Any, **keywords: Any) -> Any:
        out = super().__call__(*inputs, **keywords)
        if not is_recording():
            # Given to `grad` itself, a GraphCell does not even start the recording.
            return _refuse() if self.requires_grad and is_inside_grad() else out
        tensors = [each for each in inputs if isinstance(each, Tensor)]
        return _guarded(out, (*tensors, *self.trainable_params()))


class LoadedGraphWithKernels(LoadedGraph):
    """Also refuses a compiled gradient. MindSpore has one for built-ins, and fails obscurely on
    our kernels."""

    def __init__(self, graph: Any, is_dynamic: bool) -> None:
        super().__init__(graph)
        # In a graph the guard refuses unwanted gradients too, short of a stop_gradient. A dynamic
        # graph without Parameters is the one kind that MindSpore can freeze without that.
        self.guard = nn.Identity() if is_dynamic and not self.parameters_dict() else _Guard()

    def construct(self, *inputs: Any) -> Any:
        """Runs only as part of another graph."""
        return self.guard(self.graph(*inputs))


def _guarded(out: Any, sources: tuple[Tensor, ...]) -> Any:
    if isinstance(out, (tuple, list)):
        return type(out)(_guarded(each, sources) for each in out)
    if not isinstance(out, Tensor) or not out.is_floating_point():
        return out
    rule = Rule(_refuse, reads_operands=False)
    guard = tape.Differentiable(lambda *_: out, lambda _: rule, ops.zeros_like, cast)
    return tape.record(guard, sources)
