"""moving_average_."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Iterator, ValuesView
from typing import Any

import mindspore as ms
from mindspore import Parameter, Tensor, ops

from .. import _self_check as self_check
from .._mindspore import state
from .._runtime.arguments import as_parameter
from .._runtime.call import Operator
from .._runtime.compiling import CompileTimeStep, fail, is_compiling
from .._runtime.in_place import PLAIN_TENSOR, prepare_writes
from .._runtime.launch import FLOAT_TYPES, launcher
from .._runtime.members import (
    Layouts,
    MemberCheck,
    end_burst,
    members_per_launch,
    shapes_differ,
    start_burst,
)
from .._runtime.scalars import as_vector, require_number

_NAME = "moving_average_"
_ASSIGNED_TYPES = (ms.bool_, ms.uint32, ms.uint64)
#: Short of 1, the narrowest type first. aot_kernels/moving_average/moving_average.h says why.
_LARGEST_DECAYS = {ms.bfloat16: 1 - 2**-6, ms.float16: 1 - 2**-9}

launch = launcher(Operator(lambda kernels: {}, comes_in_bursts=True))


@state.takes_exact_floats
def moving_average_(
    averages: Iterable[Parameter], values: Iterable[Tensor], decay: float | Tensor
) -> None:
    """Updates ``average += (1 - decay) * (value - average)`` in place, for a whole model at once.

    A decay of 0 copies and one of 1 keeps, and an average that equals its value keeps its bits.
    Integer and bool members are always copied.

    Args:
        averages (Sequence[Parameter]): Any number, of any shapes, and of any types but complex.
        values (Sequence[Tensor]): One for each average, of its shape. A float average takes any
            float type, and another average its own.
        decay (Union[float, Tensor]): A number or a one-element tensor, from 0 to 1. Short of 1, a
            float16 average takes at most 0.998 and a bfloat16 one 0.984.

    Returns:
        None.

    Raises:
        TypeError: If an argument has another type than the above.
        ValueError: If the lengths or the shapes do not fit, `decay` is out of range, or an iterator
            has no members left.
        RuntimeError: Under `grad` or `vmap`.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> import ms_ops
        >>> from mindspore import Parameter, Tensor
        >>> average = Parameter(Tensor([4.0, 8.0]), name="average")
        >>> ms_ops.moving_average_([average], [Tensor([0.0, 4.0])], 0.75)
        >>> print(average.asnumpy())
        [3. 7.]
    """
    targets, sources = _as_tuple("averages", averages), _as_tuple("values", values)
    has_unusual_types, narrowest_type = _check_members(targets, sources)
    require_number(_NAME, "decay", decay)
    wide_decay = as_vector(_NAME, "decay", decay, ms.float64)
    _check_decay(decay, narrowest_type)
    targets = prepare_writes(_NAME, targets, sources)
    if has_unusual_types:
        targets, sources = _for_the_kernel(targets, sources)
    most = members_per_launch("MovingAverage", "averages", 2)
    burst, starts = start_burst(), range(0, len(targets), most)
    for start in starts:
        operands = targets[start : start + most] + sources[start : start + most] + (wide_decay,)
        launch("MovingAverage", _NAME, {}, *operands)
    end_burst(burst, len(starts))


def _as_tuple(argument: str, members: Any) -> tuple[Any, ...]:
    if isinstance(members, (list, tuple)):
        return tuple(members)
    if is_compiling() or not _is_iterator(members):
        fail("TypeError", _NAME, ": ", argument, " must be a list or tuple, got ", type(members))
    found = tuple(members)
    if not found and _can_be_used_up(members):
        fail("ValueError", _NAME, ": ", argument, " is an iterator with no members left; ",
             "pass a list, or a new iterator at each call")  # fmt: skip
    return found


def _is_iterator(members: Any) -> bool:
    """As `Cell.get_parameters()` gives, or a dict's values."""
    return isinstance(members, (Iterator, ValuesView))


def _can_be_used_up(members: Any) -> bool:
    return isinstance(members, Iterator)


class _CheckDecay(CompileTimeStep):
    """The kernel checks a decay that only a running graph knows."""

    def __call__(self, decay: Any, narrowest_type: Any) -> bool:
        number = float(decay.asnumpy().item() if isinstance(decay, Tensor) else decay)
        if not 0 <= number <= 1:
            raise ValueError(f"{_NAME}: decay must be from 0 to 1, got {number}")
        if _LARGEST_DECAYS.get(narrowest_type, 1) < number < 1:
            raise ValueError(
                f"{_NAME}: a {str(narrowest_type).lower()} average cannot move with a decay of "
                f"{number}; keep the averages in float32, or the decay at most "
                f"{_LARGEST_DECAYS[narrowest_type]:.3f}"
            )
        return True

    def evaluate(self, *arguments: dict[str, Any]) -> bool:
        decay, narrowest_type = (each["value"] for each in arguments)
        if isinstance(decay, Tensor) and not isinstance(decay, Parameter) and decay.size == 1:
            return self(decay, narrowest_type)
        return not isinstance(decay, numbers.Real) or self(decay, narrowest_type)


_check_decay = _CheckDecay("check_decay")


def _for_the_kernel(targets: Any, sources: Any) -> tuple[Any, Any]:
    """Assigns the members that it has no type for, and casts the values that it cannot read."""
    kept_targets: tuple[Parameter, ...] = ()
    kept_sources: tuple[Tensor, ...] = ()
    for index in range(len(targets)):
        target, source = targets[index], sources[index]
        if target.dtype in _ASSIGNED_TYPES:
            ops.assign(target, source)
        else:
            is_mixed = (target.dtype == ms.float64) != (source.dtype == ms.float64)
            kept_targets += (target,)
            kept_sources += (as_parameter(source, target) if is_mixed else source,)
    return kept_targets, kept_sources


def _check_layouts(averages: Layouts, values: Layouts) -> tuple[bool, Any]:
    """Raises for a bad member before anything is written. Returns whether types are unusual, and
    the narrowest half type among the averages, or float32."""
    if len(averages) != len(values):
        raise ValueError(
            f"{_NAME}: values must have one entry for each of the {len(averages)} averages, "
            f"got {len(values)}"
        )
    has_unusual_types = False
    for index, (average, value) in enumerate(zip(averages, values)):
        if average is None:
            raise TypeError(f"{_NAME}: averages[{index}] must be a Parameter, not {PLAIN_TENSOR}")
        if value is None:
            raise TypeError(f"{_NAME}: values[{index}] must be a Tensor")
        (shape, dtype), (value_shape, value_dtype) = average, value
        if dtype in (ms.complex64, ms.complex128):
            raise TypeError(
                f"{_NAME}: averages[{index}] must have a float, integer or bool type, got {dtype}"
            )
        if shapes_differ(shape, value_shape):
            raise ValueError(
                f"{_NAME}: values[{index}] must have its average's shape {shape}, got {value_shape}"
            )
        if value_dtype != dtype and not (dtype in FLOAT_TYPES and value_dtype in FLOAT_TYPES):
            raise TypeError(
                f"{_NAME}: values[{index}] must have a type that fits its average's {dtype}, "
                f"got {value_dtype}"
            )
        has_unusual_types |= dtype in _ASSIGNED_TYPES or (dtype == ms.float64) != (
            value_dtype == ms.float64
        )
    types = {average[1] for average in averages if average}
    return has_unusual_types, next((x for x in _LARGEST_DECAYS if x in types), ms.float32)


_check_members = MemberCheck("check_members", _check_layouts)


def _average_once(start: Tensor, value: Tensor) -> Tensor:
    average = Parameter(start, name="average")
    moving_average_([average], [value], 0.75)
    return average


self_check.declare("moving_average", _average_once, [[4, 8], [0, 4]], [3, 7])
