"""median, nanmedian and their drop-in classes."""

from __future__ import annotations

import numbers
from typing import Any, Union

import mindspore as ms
from mindspore import Tensor, nn, ops

from .._aot import launcher
from .._devices import current_kernel
from .._tensors import FLOAT_TYPES, cast, fail, require_tensor
from ..bprop.median import rules

Axis = Union[int, tuple[int, ...], None]

_launch = launcher(rules)


def median(
    input: Tensor, axis: Axis = -1, keepdims: bool = False, method: str = "lower"
) -> tuple[Tensor, Tensor]:
    """Finds the medians along some axes, and where they are, in linear time.

    The index is the position that a stable sort would put in the middle. Where there is a NaN, the
    result is NaN and the index is the first NaN's. With an int `axis` the gradient goes to the
    index; with a tuple or ``None`` it is split evenly among the elements that equal the result.

    Args:
        input (Tensor): Up to 16 axes, of a float type, int8, uint8, int16, int32 or int64.
        axis (Union[int, tuple[int], None]): The axes to reduce; ``None`` means all. Over several
            axes the index is row-major within them.
        keepdims (bool): Whether the reduced axes stay, with size 1.
        method (str): For an even count, the ``"lower"`` or the ``"higher"`` of the two middle
            values, or their ``"midpoint"`` (floats only; the index is the lower one's).

    Returns:
        The values, with the type of `input`, and their int64 indices.

    Raises:
        TypeError: If an argument has another type than the above.
        ValueError: If an axis is out of range, named twice or empty, or `method` is unknown.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> import ms_ops
        >>> from mindspore import Tensor
        >>> x = Tensor([[4.0, 1.0, 3.0, 2.0], [5.0, 5.0, 5.0, 0.0]])
        >>> values, indices = ms_ops.median(x)
        >>> print(values, indices)
        [2. 5.] [3 0]
        >>> print(ms_ops.median(x, None, method="midpoint")[0])
        3.5
    """
    return _median("median", input, axis, keepdims, method, False)


def nanmedian(
    input: Tensor, axis: Axis = -1, keepdims: bool = False, method: str = "lower"
) -> tuple[Tensor, Tensor]:
    """As :func:`median`, but leaves NaN out. Where all are NaN, it gives NaN and index 0.

    Args:
        input (Tensor): Up to 16 axes, of a float type, int8, uint8, int16, int32 or int64.
        axis (Union[int, tuple[int], None]): The axes to reduce; ``None`` means all.
        keepdims (bool): Whether the reduced axes stay, with size 1.
        method (str): ``"lower"``, ``"higher"`` or ``"midpoint"``, for an even count of numbers.

    Returns:
        The values, with the type of `input`, and their int64 indices.

    Raises:
        TypeError: If an argument has another type than the above.
        ValueError: If an axis is out of range, named twice or empty, or `method` is unknown.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> import ms_ops
        >>> from mindspore import Tensor
        >>> values, indices = ms_ops.nanmedian(Tensor([1.0, float("nan"), 3.0, 2.0]))
        >>> print(values, indices)
        2.0 3
    """
    return _median("nanmedian", input, axis, keepdims, method, True)


class Median(nn.Cell):
    """:func:`ms_ops.median` with the arguments of MindSpore's primitive.

    Args:
        global_median (bool): Whether to reduce all axes, whatever `axis` is.
        axis (int): The axis to reduce.
        keep_dims (bool): Whether the reduced axes stay, with size 1.
        ignore_nan (bool): Whether to leave NaN out, as :func:`ms_ops.nanmedian` does.

    Inputs:
        - **x** (Tensor) - Of a float type, int8, uint8, int16, int32 or int64.

    Outputs:
        The lower medians, and their int64 indices. A global median's index is into the flat `x`.

    Raises:
        TypeError: If an argument has another type than the above.
        ValueError: If `axis` is out of range or empty.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> from mindspore import Tensor
        >>> from ms_ops.operations import Median
        >>> y, indices = Median(axis=0)(Tensor([[5, 1, 2], [3, 5, 7], [1, 6, 4]]))
        >>> print(y, indices)
        [3 5 4] [1 1 2]
    """

    def __init__(
        self,
        global_median: bool = False,
        axis: int = 0,
        keep_dims: bool = False,
        ignore_nan: bool = False,
    ) -> None:
        super().__init__()
        _check_arguments(
            "Median", axis, global_median=global_median, keep_dims=keep_dims, ignore_nan=ignore_nan
        )
        self.global_median, self.axis = global_median, axis
        self.keep_dims, self.ignore_nan = keep_dims, ignore_nan

    def construct(self, x: Tensor) -> tuple[Tensor, Tensor]:
        require_tensor("Median", "x", x)
        axis = None if self.global_median else self.axis
        return _median("Median", x, axis, self.keep_dims, "lower", self.ignore_nan)


class MedianGrad(nn.Cell):
    """The gradient of :class:`Median`, with the arguments of MindSpore's primitive.

    Args:
        global_median (bool): Whether the median was of all axes. The gradient is then split evenly
            among the elements that equal `y`; otherwise it goes to `indices`.
        axis (int): The axis that was reduced.
        keep_dims (bool): Whether the reduced axes stayed, with size 1.

    Inputs:
        - **y_grad** (Tensor) - The gradient by `y`.
        - **x** (Tensor) - The input of :class:`Median`.
        - **y** (Tensor) - Its first output. Only a global median reads it.
        - **indices** (Tensor) - Its second output. A global median does not read it. An index out
          of range makes the gradient of its whole slice NaN.

    Outputs:
        Tensor with the shape of `x` and its type, or float32 if that is an integer type.

    Raises:
        TypeError: If an argument has another type than the above.
        ValueError: If the shapes do not fit, or `axis` is out of range or empty.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> from mindspore import Tensor
        >>> from ms_ops.operations import Median, MedianGrad
        >>> x = Tensor([2, 9, 2, 0])
        >>> print(MedianGrad(global_median=True)(Tensor(3), x, *Median(global_median=True)(x)))
        [1.5 0.  1.5 0. ]
    """

    def __init__(self, global_median: bool = False, axis: int = 0, keep_dims: bool = False) -> None:
        super().__init__()
        _check_arguments("MedianGrad", axis, global_median=global_median, keep_dims=keep_dims)
        self.global_median, self.axis, self.keep_dims = global_median, axis, keep_dims

    def construct(self, y_grad: Tensor, x: Tensor, y: Tensor, indices: Tensor) -> Tensor:
        require_tensor("MedianGrad", "y_grad", y_grad)
        require_tensor("MedianGrad", "x", x)
        axis = None if self.global_median else self.axis
        options = _options("MedianGrad", axis, self.keep_dims, "lower", False)
        dy = cast(y_grad, x.dtype if x.dtype in FLOAT_TYPES else ms.float32)
        if self.global_median:
            require_tensor("MedianGrad", "y", y)
            return _launch("MedianSpread", options, x, dy, y)
        require_tensor("MedianGrad", "indices", indices)
        return _launch("MedianScatter", options, x, dy, indices)


def _median(
    function: str, input: Tensor, axis: Axis, keepdims: bool, method: str, ignore_nan: bool
) -> tuple[Tensor, Tensor]:
    require_tensor(function, "input", input)
    return _launch("Median", _options(function, axis, keepdims, method, ignore_nan), input)


def _options(
    function: str, axis: Axis, keepdims: bool, method: str, ignore_nan: bool
) -> dict[str, Any]:
    # A variable would reach _encode_axis as None, which means all axes.
    if axis is not None and not ops.isconstant(axis):
        fail("TypeError", function, ": axis must be known when the graph compiles, got a ",
             "variable; pass a Python constant")  # fmt: skip
    axes, negative_axes, splits_evenly = _encode_axis(function, axis)
    return {
        "function": function,
        "axes": axes,
        "negative_axes": negative_axes,
        "keepdims": keepdims,
        "method": method,
        "ignore_nan": ignore_nan,
        "splits_evenly": splits_evenly,
    }


@ms.constexpr(check=False, reuse_result=False)
def _encode_axis(function: str, axis: Any) -> tuple[int, int, bool]:
    """The masks of the axes counted from the front and from the back, which only the kernel can
    join, since a graph may not know the rank; and whether ties share the gradient."""
    if axis is None:
        return 0, 0, True
    is_sequence = isinstance(axis, (tuple, list))
    most = current_kernel("Median").options["axes"]["largest"].bit_length()
    masks = [0, 0]
    for each in axis if is_sequence else (axis,):
        if isinstance(each, bool) or not isinstance(each, (int, numbers.Integral)):
            raise TypeError(
                f"{function}: axis must be an int, a tuple of ints or None, got {axis!r}"
            )
        number = int(each)
        if not -most <= number < most:
            raise ValueError(
                f"{function}: axis must be one of the input's {most} axes at most, got {axis}"
            )
        bit = 1 << max(number, ~number)
        if masks[number < 0] & bit:
            raise ValueError(f"{function}: axis must name each axis once, got {axis}")
        masks[number < 0] |= bit
    if not any(masks):
        raise ValueError(f"{function}: axis must name an axis or be None, got {axis}")
    return masks[0], masks[1], is_sequence


def _check_arguments(operator: str, axis: Any, **flags: Any) -> None:
    if isinstance(axis, bool) or not isinstance(axis, int):
        raise TypeError(f"{operator}: axis must be an int, got {axis!r}")
    for name, value in flags.items():
        if not isinstance(value, bool):
            raise TypeError(f"{operator}: {name} must be a bool, got {value!r}")
