"""median's drop-in classes."""

from __future__ import annotations

import mindspore as ms
from mindspore import Tensor, nn

from .._ops.median import find_median, launch, median_options
from .._runtime.arguments import as_flag, as_int, is_float, require_tensor
from .._runtime.launch import cast


class Median(nn.Cell):
    """`mindspore.ops.Median` on :func:`ms_ops.median`, or with `ignore_nan`
    :func:`ms_ops.nanmedian`.

    It gives the lower medians and their indices. With `global_median` it reduces all axes, whatever
    `axis` is, and the index is into the flat `x`.
    """

    def __init__(
        self,
        global_median: bool = False,
        axis: int = 0,
        keep_dims: bool = False,
        ignore_nan: bool = False,
    ) -> None:
        super().__init__()
        self.axis = as_int("Median", "axis", axis)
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
    """The gradient of :func:`ms_ops.median`, with :class:`Median`'s options.

    It takes `y_grad`, then the input `x` and the results `y` and `indices`. With `global_median`
    the gradient is split evenly among the elements that equal `y`. Otherwise it goes to `indices`,
    where one that is out of range makes its whole slice NaN. For an integer `x` it is float32.

    Examples:
        >>> from mindspore import Tensor
        >>> from ms_ops.operations import Median, MedianGrad
        >>> x = Tensor([2, 9, 2, 0])
        >>> print(MedianGrad(global_median=True)(Tensor(3), x, *Median(global_median=True)(x)))
        [1.5 0.  1.5 0. ]
    """

    def __init__(self, global_median: bool = False, axis: int = 0, keep_dims: bool = False) -> None:
        super().__init__()
        self.axis = as_int("MedianGrad", "axis", axis)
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


def _describe(cell: Median | MedianGrad) -> str:
    return f"global_median={cell.global_median}, axis={cell.axis}, keep_dims={cell.keep_dims}"
