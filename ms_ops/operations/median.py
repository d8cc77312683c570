"""median's drop-in classes."""

from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore import Tensor, nn

from .._ops.median import find_median, launch, median_options
from .._runtime.arguments import as_flag, is_float, require_tensor
from .._runtime.call import python_value
from .._runtime.launch import cast


class Median(nn.Cell):
    """:func:`ms_ops.median` with the arguments of MindSpore's primitive.

    Args:
        global_median (bool): Whether to reduce all axes, whatever `axis` is.
        axis (int): The axis to reduce.
        keep_dims (bool): Whether the reduced axes stay, with size 1.
        ignore_nan (bool): Whether to leave NaN out, as :func:`ms_ops.nanmedian` does.

    Inputs:
        - **x** (Tensor) - Of a float type, int8, uint8, int16, uint16, int32 or int64.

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
        self.axis = _axis("Median", axis)
        self.global_median = as_flag("Median", "global_median", global_median)
        self.keep_dims = as_flag("Median", "keep_dims", keep_dims)
        self.ignore_nan = as_flag("Median", "ignore_nan", ignore_nan)

    def extend_repr(self) -> str:
        return f"{_describe(self)}, ignore_nan={self.ignore_nan}"

    def construct(self, x: Tensor) -> tuple[Tensor, Tensor]:
        require_tensor("Median", "x", x)
        axis = None if self.global_median else self.axis
        return find_median("Median", x, axis, self.keep_dims, "lower", self.ignore_nan)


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
        self.axis = _axis("MedianGrad", axis)
        self.global_median = as_flag("MedianGrad", "global_median", global_median)
        self.keep_dims = as_flag("MedianGrad", "keep_dims", keep_dims)

    def extend_repr(self) -> str:
        return _describe(self)

    def construct(self, y_grad: Tensor, x: Tensor, y: Tensor, indices: Tensor) -> Tensor:
        require_tensor("MedianGrad", "y_grad", y_grad)
        require_tensor("MedianGrad", "x", x)
        axis = None if self.global_median else self.axis
        options = median_options("MedianGrad", axis, self.keep_dims, "lower", False)
        dy = cast(y_grad, x.dtype if is_float(x) else ms.float32)
        if self.global_median:
            require_tensor("MedianGrad", "y", y)
            return launch("MedianSpread", "MedianGrad", options, x, dy, y)
        require_tensor("MedianGrad", "indices", indices)
        return launch("MedianScatter", "MedianGrad", options, x, dy, indices)


def _axis(display_name: str, axis: Any) -> int:
    axis = python_value(axis)
    if isinstance(axis, bool) or not isinstance(axis, int):
        raise TypeError(f"{display_name}: axis must be an int, got {axis!r}")
    return axis


def _describe(cell: Median | MedianGrad) -> str:
    return f"global_median={cell.global_median}, axis={cell.axis}, keep_dims={cell.keep_dims}"
