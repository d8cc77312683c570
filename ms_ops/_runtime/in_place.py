"""What a kernel that writes into Parameters needs before it is launched."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mindspore import Parameter, Tensor

from .._mindspore import autograd, memory
from .compiling import CompileTimeStep, is_compiling

#: Ends the message for a target that is not a Parameter.
PLAIN_TENSOR = (
    "a plain Tensor, such as a view or a cast by to_float, to which a write would be lost"
)


class _SideEffect(CompileTimeStep):
    """A graph drops a call that returns nothing, unless it finds a primitive with a side effect
    named in the function's source. Ours are only looked up while it compiles, so this stands in."""

    def __init__(self) -> None:
        super().__init__("side_effect")
        self.add_prim_attr("side_effect_mem", True)

    def evaluate(self, *arguments: dict[str, Any]) -> bool:
        return True


_mark_side_effect = _SideEffect()


def prepare_writes(
    display_name: str, targets: Sequence[Parameter], sources: Sequence[Tensor] | None
) -> Any:
    """Returns `targets`. Use them: a graph warns of a bare call whose side effect has vanished.

    A target that shares its memory with another, or with one of the `sources`, gets its own. With
    None for those, tied targets stay tied."""
    if is_compiling():
        _mark_side_effect()
    else:
        _prepare_eager_writes(display_name, targets, sources)
    return targets


def _prepare_eager_writes(
    display_name: str, targets: Sequence[Parameter], sources: Sequence[Tensor] | None
) -> None:
    # An eager backward pass never reaches the kernel's own refusal, as nothing uses its output.
    if autograd.is_recording() and autograd.is_inside_grad():
        raise RuntimeError(f"{display_name}: an in-place operator has no gradient")
    owners = {memory.address(each): each for each in sources or () if isinstance(each, Parameter)}
    for target in targets:
        # MindSpore would hand the kernel a copy of a view, and the write would be lost.
        if memory.is_view(target):
            memory.end_view(target)
        # `average.set_data(weight)` copies nothing, so the two would stay equal for ever.
        address = sources is not None and memory.address(target)
        if address and owners.setdefault(address, target) is not target:
            memory.move_to_new_memory(target)
    memory.announce_writes(targets)
