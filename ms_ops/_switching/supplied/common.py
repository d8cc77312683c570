"""What several stand-ins need."""

from __future__ import annotations

from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor, mint, ops

from ..._mindspore import context
from ..._runtime.arguments import is_float
from ..._runtime.compiling import constexpr, fail, is_compiling
from ..._runtime.launch import cast, widened


def require_choice(function: str, argument: str, value: Any, choices: tuple[Any, ...]) -> None:
    if value not in choices:
        fail("ValueError", function, ": ", argument, " must be one of ", choices, ", got ", value)


def require_unset(function: str, argument: str, value: Any) -> None:
    if value is not None:
        fail("ValueError", function, ": ", argument, " is supported only on Ascend")


def require_eager(what: str) -> None:
    if is_compiling():
        fail("RuntimeError", what, " works only in eager mode on this device target")


@constexpr
def require_own_device(function: str, device: str | None) -> None:
    if device is not None and device.upper() != context.device_target():
        raise ValueError(
            f"{function}: device must be the device target, {context.device_target()!r}, "
            f"got {device!r}"
        )


def as_float(x: Tensor) -> Tensor:
    """Integers and bools become float32, as in PyTorch."""
    return x if is_float(x) or ops.is_complex(x) else ops.cast(x, ms.float32)


def as_bool(x: Tensor) -> Tensor:
    return x if x.dtype == ms.bool_ else x != 0


def computable(x: Tensor) -> Tensor:
    """In a type that the built-ins can sort and sum."""
    return ops.cast(x, ms.int32) if x.dtype == ms.bool_ else widened(x)


def movable(x: Tensor) -> Tensor:
    """In a type that the built-ins can gather and select, which bfloat16 is not."""
    return widened(x) if x.dtype == ms.bfloat16 else x


def like(result: Tensor, x: Tensor) -> Tensor:
    return cast(result, x.dtype)


def number(value: Any, dtype: Any) -> Tensor:
    """A tensor of that type. Arithmetic with a Python float would round it to float32."""
    if isinstance(value, Tensor):
        return cast(value, dtype)
    return ops.scalar_to_tensor(value, dtype) if is_variable(value) else _constant(value, dtype)


def is_variable(value: Any) -> bool:
    """Whether only the running graph will know a number or a shape."""
    return is_compiling() and not ops.isconstant(value)


@constexpr
def _constant(value: Any, dtype: Any) -> Tensor:
    return from_numpy(np.asarray(value), dtype)


def from_numpy(values: np.ndarray, dtype: Any) -> Tensor:
    if dtype == ms.bfloat16:
        return Tensor(values.astype(np.float32), dtype)
    return Tensor(values.astype(str(dtype).lower()))


def is_empty(x: Tensor) -> bool:
    """False where only the running graph will know."""
    return not is_variable(x.shape) and 0 in x.shape


def promoted(*tensors: Tensor) -> Any:
    """The type of arithmetic on these."""
    dtype = tensors[0].dtype
    for each in tensors:
        if each.dtype != dtype:
            dtype = (ops.ones(1, dtype) * ops.ones(1, each.dtype)).dtype
    return dtype


def scaled(x: Tensor, factor: Any) -> Tensor:
    if not isinstance(factor, Tensor) and not is_variable(factor) and factor == 1:
        return x
    return x * number(factor, x.dtype)


def fill(x: Tensor, mask: Tensor, value: Any) -> Tensor:
    """`value` where `mask` is true. On CPU `where` takes 20 times as long with a scalar."""
    return ops.masked_fill(x, mask, number(value, x.dtype))


def axis_of(dim: int, rank: int) -> int:
    """`dim` counted from the front. A 0-d tensor counts as having one axis."""
    rank = max(rank, 1)
    if not -rank <= dim < rank:
        fail("ValueError", "dim must be from ", -rank, " to ", rank - 1, ", got ", dim)
    return dim % rank


@constexpr
def axes_of(dim: Any, rank: int) -> tuple[int, ...]:
    """None, and an empty sequence, mean every axis."""
    dims = (dim,) if isinstance(dim, (int, np.integer)) else dim or range(rank)
    return tuple(axis_of(int(each), rank) for each in dims) if rank else ()


@constexpr
def per_axis(argument: str, value: Any, count: int) -> tuple[Any, ...]:
    """One value for each of `count` axes, from one for all or one for each."""
    values = tuple(value) if isinstance(value, (tuple, list)) else (value,)
    if len(values) not in (1, count):
        raise ValueError(f"{argument} must be one value or {count}, got {value}")
    values = tuple(each.item() if hasattr(each, "item") else each for each in values)
    return values * (count // len(values))


def sizes_of(arguments: Any) -> tuple[Any, ...]:
    """From `f(2, 3)` or `f((2, 3))`."""
    if len(arguments) == 1 and isinstance(arguments[0], (tuple, list)):
        arguments = arguments[0]
    return tuple([int(each) if isinstance(each, Tensor) else each for each in arguments])


def resized(shape: tuple[int, ...], axis: int, *sizes: int) -> tuple[int, ...]:
    """`shape` with `sizes` in the place of one axis."""
    return shape[:axis] + sizes + shape[axis + 1 :]


def along(vector: Tensor, axis: int, rank: int) -> Tensor:
    """Shaped to broadcast along one axis."""
    return vector.reshape((-1,) + (1,) * (rank - 1 - axis))


def product(sizes: Any) -> int:
    total = 1
    for size in sizes:
        total *= size
    return total


def log_of_one_plus_exp(x: Tensor) -> Tensor:
    """In float64, since the built-in softplus and float32's log1p lose digits."""
    wide = ops.cast(x, ms.float64)
    is_positive = wide > 0
    small = ops.exp(mint.where(is_positive, -wide, wide))
    return like(fill(wide, ~is_positive, 0) + ops.log1p(small), x)
