"""Eager mode's automatic differentiation."""

from __future__ import annotations

import contextlib
import functools
import gc
import inspect
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import Any

from mindspore import Parameter, Tensor, nn, recompute

from . import Missing, getter, private, private_names

_FEATURE = "gradients in eager mode"
_executor = private("nn.cell._pynative_executor._executor", _FEATURE)
_requires_grad = private("nn.cell._pynative_executor._executor.requires_grad", _FEATURE)
_function = private("common._grad_function._Function", _FEATURE)
_node, _is_tracked, _is_leaf = map(
    getter, private_names("common.Tensor", "_grad_node _requires_grad _is_leaf", _FEATURE)
)
_number = getter(*private_names("_c_expression.BackwardNodePy", "_sequence_nr", _FEATURE))
#: The function in which `grad` and `vjp` run a forward pass, on newer releases and on older ones.
(_FORWARD_PASS,) = (
    ["_pynative_func_grad_forward"]
    if private("ops.composite.base._pynative_func_grad_forward")
    else private_names("ops.GradOperation.__call__", "_pynative_forward_run", _FEATURE)
)
_CELL_CALL, _IS_TOP_CELL = private_names("nn.Cell", "_complex_call is_top_cell", _FEATURE)
#: The functions in which `recompute(use_reentrant=False)` runs a block, on releases that have it.
_FIRST_RUN, _RERUN, BLOCK_WRAPPER, BLOCK = (
    private_names(
        "common.recompute.recompute_without_reentrant",
        "recompute_without_reentrant recompute_function wrapper_block block",
        _FEATURE,
    )
    if "use_reentrant" in inspect.signature(recompute).parameters
    else [""] * 4
)


def is_inside_grad() -> bool:
    """Whether `grad` is running the forward pass. Slow, but right after an exception too."""
    callers = traceback.walk_stack(None)
    return any(frame.f_code.co_name == _FORWARD_PASS for frame, _ in callers)


def grad_depth(frame: FrameType | None = None) -> int:
    """How many forward passes are being recorded, one inside another. A Cell with `set_grad` may
    start the outermost before its `grad` is called. What `recompute` runs again in a backward pass
    keeps the depth of its first run, so that it saves the same tensors."""
    depth, has_started_early, frame = 0, False, frame or sys._getframe()
    while frame is not None:
        name = frame.f_code.co_name
        if name == _FORWARD_PASS:
            depth, has_started_early = depth + 1, False
        elif name == _CELL_CALL:
            has_started_early |= getattr(frame.f_locals["self"], _IS_TOP_CELL)
        elif name in (_FIRST_RUN, _RERUN) and (notes := _notes_of_recompute(frame)) is not None:
            if "ms_ops_depth" not in notes:
                notes["ms_ops_depth"] = grad_depth(frame.f_back)
            return depth + int(notes["ms_ops_depth"])
        frame = frame.f_back
    return depth + has_started_early


def forget_top_cells() -> None:
    """A Cell that raised while it was the outermost of a `grad` goes on taking itself for that, and
    would end the next recording when it returns."""
    for each in gc.get_objects():
        # Not `isinstance`, which would ask proxies and lazy modules for their class.
        if issubclass(type(each), nn.Cell) and vars(each).get(_IS_TOP_CELL):
            setattr(each, _IS_TOP_CELL, False)


def recomputed_blocks() -> Iterator[tuple[dict[str, Any], bool]]:
    """For each running `recompute(use_reentrant=False)`, a place for notes that lasts from its
    first run to its others, and whether this is one of the others."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if (notes := _notes_of_recompute(frame)) is not None:
            yield notes, frame.f_code.co_name == _RERUN


def _notes_of_recompute(frame: FrameType) -> dict[str, Any] | None:
    block = frame.f_code.co_name in (_FIRST_RUN, _RERUN) and frame.f_locals.get(BLOCK_WRAPPER)
    return vars(block) if block else None


def _refuse_inside_grad() -> bool:
    return is_inside_grad() and (_function if _requires_grad else _requires_grad)()


#: Whether operators are being recorded for a backward pass. It stays true after an exception inside
#: `grad`.
is_recording: Callable[[], bool] = (_function and _requires_grad) or _refuse_inside_grad

#: True while `jit(capture_mode="trace")` makes a graph of the eager operators that run.
is_tracing: Callable[[], Any] = private("ops.primitive.jit_context") or (lambda: False)

#: The base class of a node with a backward pass of its own, as PyTorch's autograd.Function.
Function: type = (
    type("Function", (), {"apply": _function}) if isinstance(_function, Missing) else _function
)

#: Whether hooks, such as those of `recompute(use_reentrant=False)`, may see the saved tensors.
has_saved_tensor_hooks: Callable[[], bool] = private(
    "nn.cell._pynative_executor._executor.is_saved_tensor_hook_active"
) or (lambda: True)


@contextlib.contextmanager
def recording(is_enabled: bool) -> Iterator[None]:
    """Inside `grad`, turns the recording on or off, whatever an enclosing `_no_grad` says."""
    before = _executor.enable_grad()
    _executor.set_enable_grad(is_enabled)
    try:
        yield
    finally:
        _executor.set_enable_grad(before)


@functools.cache
def explain_backward_error(clue: str, message: str) -> None:
    """From now on, a backward pass whose error holds `clue` raises `message` from it."""
    owner = private("nn.cell._pynative_executor", _FEATURE)

    def explained(backward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        try:
            return backward(*args, **kwargs)
        except RuntimeError as error:
            if clue in str(error):
                raise RuntimeError(message) from error
            raise

    for name in {"grad", "grad_aux"} & set(dir(owner)):  # older releases have both
        setattr(owner, name, functools.partial(explained, getattr(owner, name)))


def needs_gradient(tensor: Tensor) -> bool:
    return is_recording() and _is_tracked(tensor)


def node_of(tensor: Tensor) -> Any:
    """The node that the tensor's gradient goes to, or None."""
    return _node(tensor) if _is_tracked(tensor) else None


class _Clock(Function):
    @staticmethod
    def forward(node: Any, leaf: Tensor) -> Tensor:
        return Tensor(0.0)


@functools.cache
def _leaf() -> Parameter:
    return Parameter(Tensor(0.0), name="ms_ops_clock")


def now() -> int:
    """Nodes are numbered as they are made. Every later one is above this. Only while recording."""
    tick = _Clock.apply(_leaf())  # Its node lasts only as long as it does.
    return int(_number(_node(tick))())


def nodes_since(start: int, tensors: Iterable[Tensor]) -> list[Any]:
    """The nodes in the tensors' history that were made after `now()` gave `start`."""
    found, waiting = {}, list(map(node_of, tensors))
    while waiting:
        node = waiting.pop()
        if node is None or node.is_leaf():
            continue
        number = _number(node)()
        if number > start and number not in found:
            found[number] = node
            waiting += [each for each, _ in node.next_functions]
    return list(found.values())


def follows_from(tensor: Tensor, sources: Iterable[Tensor]) -> bool:
    """Whether one of `sources`, which have histories and are not leaves, is in the tensor's."""
    wanted = {_number(node_of(each))() for each in sources}
    return any(_number(node)() in wanted for node in nodes_since(min(wanted) - 1, [tensor]))


def has_outdated_leaf(tensor: Tensor) -> bool:
    """Whether autograd remembers another shape or type for a Parameter or an input of `grad`, as
    after `set_dtype`. It would force that on the gradient from a `Function`."""
    # Releases without `_input_metadata` remember nothing.
    remembered = getattr(_is_leaf(tensor) and _node(tensor), "_input_metadata", None)
    if not remembered:
        return False
    return remembered[0].dtype != tensor.dtype or remembered[0].shape != tensor.shape
