"""median_filter and its layer."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import mindspore as ms
from mindspore import Tensor, nn, ops

from .. import _self_check as self_check
from .._runtime.arguments import is_deterministic, is_int, require_tensor
from .._runtime.call import Operator, python_value
from .._runtime.compiling import fail, is_compiling
from .._runtime.devices import kernel_of
from .._runtime.launch import launcher
from ..bprop.median_filter import rules

_NAME = "median_filter"

launch = launcher(Operator(rules))


def median_filter(
    input: Tensor, kernel_size: int | Sequence[int], padding_mode: str = "replicate"
) -> Tensor:
    """Replaces each pixel of a signal, image or volume with the median of the window around it.

    A window with a NaN gives NaN. The gradient goes to the pixel that a stable sort of the
    row-major window puts in the middle.

    Args:
        input (Tensor): Shape :math:`(N, C, *size)` with 1 to 3 spatial axes, of a float type, int8,
            uint8, int16, uint16, int32 or int64.
        kernel_size (Union[int, tuple[int]]): An odd size, or one for each spatial axis. It may
            exceed the image.
        padding_mode (str): ``"replicate"``, ``"reflect"`` (the edge is not repeated),
            ``"symmetric"`` (it is), ``"circular"`` or ``"zeros"``.

    Returns:
        Tensor with the shape and type of `input`.

    Raises:
        TypeError: If an argument has another type than the above.
        ValueError: If a size is even, the sizes do not fit the axes, or `padding_mode` is unknown.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> import ms_ops
        >>> from mindspore import Tensor
        >>> print(ms_ops.median_filter(Tensor([[[1, 9, 2, 8, 3]]]), 3))
        [[[1 2 8 3 3]]]
    """
    require_tensor(_NAME, "input", input)
    if is_compiling() and not ops.isconstant(kernel_size):
        fail("TypeError", _NAME, ": kernel_size must be known when the graph compiles, got a ",
             "variable; pass a Python constant")  # fmt: skip
    count, first, second, third = _encode_sizes(_NAME, kernel_size)
    options = {
        "sizes": count,
        "size0": first,
        "size1": second,
        "size2": third,
        "padding_mode": padding_mode,
        "deterministic": is_deterministic(),
    }
    return launch("MedianFilter", _NAME, options, input)


@functools.cache
def _declared_options() -> Any:
    return kernel_of("MedianFilter").options


@ms.constexpr(check=False, reuse_result=False)
def _encode_sizes(name: str, kernel_size: Any) -> tuple[int, ...]:
    """How many sizes there are, or 0 for one that serves every axis; then three sizes."""
    is_sequence = isinstance(kernel_size, (tuple, list))
    sizes = tuple(kernel_size) if is_sequence else (kernel_size,)
    if not all(map(is_int, sizes)):
        raise TypeError(
            f"{name}: kernel_size must be an int or a tuple of ints, got {kernel_size!r}"
        )
    most = _declared_options()["size0"]["largest"]
    if not 1 <= len(sizes) <= 3 or not all(0 < x < most and x % 2 for x in sizes):
        raise ValueError(
            f"{name}: kernel_size must be 1 to 3 odd sizes from 1 to {most - 1}, got {kernel_size}"
        )
    count = len(sizes) if is_sequence else 0
    return (count, *map(int, sizes), *[1] * (3 - len(sizes)))


class MedianFilter(nn.Cell):
    """:func:`ms_ops.median_filter` as a layer, with the function's options.

    Examples:
        >>> import ms_ops
        >>> from mindspore import Tensor
        >>> print(ms_ops.nn.MedianFilter(3, "reflect")(Tensor([[[1.0, 9.0, 2.0, 8.0, 3.0]]])))
        [[[9. 2. 8. 3. 8.]]]
    """

    def __init__(self, kernel_size: int | Sequence[int], padding_mode: str = "replicate") -> None:
        super().__init__()
        count, *sizes = _encode_sizes("MedianFilter", kernel_size)
        modes = _declared_options()["padding_mode"]["choices"].split()
        if padding_mode not in modes:
            error = ValueError if isinstance(padding_mode, str) else TypeError
            raise error(f"MedianFilter: padding_mode must be one of {modes}, got {padding_mode!r}")
        self.kernel_size = tuple(sizes[:count]) if count else sizes[0]
        self.padding_mode = python_value(padding_mode)

    def construct(self, x: Tensor) -> Tensor:
        return median_filter(x, self.kernel_size, self.padding_mode)

    def extend_repr(self) -> str:
        return f"kernel_size={self.kernel_size}, padding_mode={self.padding_mode}"


self_check.declare(
    "median_filter", lambda x: median_filter(x, 3), [[[[1, 9, 2]]]], [[[1, 2, 2]]], [[[1, 0, 2]]]
)
