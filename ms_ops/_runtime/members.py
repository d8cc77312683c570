"""Lists with a tensor for each of a model's parameters, which are their members.

A model has hundreds. A graph takes up to 40 ms to compile each turn of a loop over them, and an
eager loop can take as long as the kernel. So whatever can be is worked out once, from the layouts.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, Optional

import mindspore as ms
from mindspore import Parameter, Tensor

from .._mindspore import state
from .arguments import targets_gpu
from .compiling import CompileTimeStep, is_compiling
from .devices import kernel_of, native

#: Each member's shape and type, or None if it is not the kind of tensor that it must be.
Layouts = tuple[Optional[tuple[tuple[int, ...], Any]], ...]

# MindSpore's time for a launch grows with the square of its operands. This many give the least time
# per operand.
_EAGER_OPERANDS = 96


class MemberCheck(CompileTimeStep):
    """Called with Parameters and as many tensors, it returns what `check` does for their layouts.
    That runs in plain Python, in both modes."""

    def __init__(self, name: str, check: Callable[[Layouts, Layouts], Any]) -> None:
        super().__init__(name)
        self._check = functools.lru_cache(maxsize=16)(check)

    def __call__(self, targets: Sequence[Any], sources: Sequence[Any]) -> Any:
        return self._check(
            tuple([(x.shape, x.dtype) if isinstance(x, Parameter) else None for x in targets]),
            tuple([(x.shape, x.dtype) if isinstance(x, Tensor) else None for x in sources]),
        )

    def evaluate(self, *arguments: dict[str, Any]) -> Any:
        kinds = (state.describes_parameter, lambda dtype: isinstance(dtype, ms.dtype.TensorType))
        return self._check(*(
            tuple((tuple(shape), dtype.element_type()) if is_right_kind(dtype) else None
                  for shape, dtype in zip(members["shape"], members["dtype"]))
            for members, is_right_kind in zip(arguments, kinds)
        ))  # fmt: skip


def shapes_differ(target: tuple[int, ...], source: tuple[int, ...]) -> bool:
    """The kernel judges a dynamic shape."""
    return source != target and min(source, default=0) >= 0


@ms.constexpr(check=False)
def _most_members(kernel_name: str, argument: str) -> int:
    return kernel_of(kernel_name).arguments[argument].most


def members_per_launch(kernel_name: str, argument: str, lists: int) -> int:
    """For a kernel that takes so many lists of tensors, which are all as long as `argument`. A
    graph takes all that it can, since the kernel checks its variables before that launch writes."""
    most = _most_members(kernel_name, argument)
    return most if is_compiling() else min(most, _EAGER_OPERANDS // lists)


def start_burst() -> int:
    """For an Operator that `comes_in_bursts`. Python then prepares each launch while the last one
    runs, and sleeps through all the CPU kernels at once, in `end_burst`, which takes the result."""
    return 0 if is_compiling() else native.finished_kernels()


def end_burst(start: int, launches: int) -> None:
    if not is_compiling() and not targets_gpu():
        native.sleep_through_kernels(start, launches)
