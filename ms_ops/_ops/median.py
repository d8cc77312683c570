"""median and nanmedian."""

from __future__ import annotations

from typing import Any

from mindspore import Tensor

from .. import _self_check as self_check
from .. import _twins as twins
from .._runtime.arguments import require_tensor
from .._runtime.axes import Axis, axis_options
from .._runtime.call import Operator
from .._runtime.launch import launcher
from ..bprop.median import rules

launch = launcher(Operator(rules, rule_options=("splits_evenly",)))


def median(
    input: Tensor, axis: Axis = -1, keepdims: bool = False, method: str = "lower"
) -> tuple[Tensor, Tensor]:
    """Finds the medians along some axes, and where they are, in linear time.

    The index is the position that a stable sort would put in the middle. Where there is a NaN, the
    result is NaN and the index is the first NaN's. With an int `axis` the gradient goes to the
    index; with a tuple or ``None`` it is split evenly among the elements that equal the result.

    Args:
        input (Tensor): Up to 16 axes, of a float type, int8, uint8, int16, uint16, int32 or int64.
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
    return find_median("median", input, axis, keepdims, method, False)


def nanmedian(
    input: Tensor, axis: Axis = -1, keepdims: bool = False, method: str = "lower"
) -> tuple[Tensor, Tensor]:
    """As :func:`ms_ops.median`, but leaves NaN out. Where all are NaN, it gives NaN and index 0.

    Examples:
        >>> import ms_ops
        >>> from mindspore import Tensor
        >>> values, indices = ms_ops.nanmedian(Tensor([1.0, float("nan"), 3.0, 2.0]))
        >>> print(values, indices)
        2.0 3
    """
    return find_median("nanmedian", input, axis, keepdims, method, True)


def find_median(
    display_name: str, input: Tensor, axis: Axis, keepdims: bool, method: str, ignore_nan: bool
) -> tuple[Tensor, Tensor]:
    require_tensor(display_name, "input", input)
    options = median_options(display_name, axis, keepdims, method, ignore_nan)
    return launch("Median", display_name, options, input)


def median_options(
    display_name: str, axis: Axis, keepdims: bool, method: str, ignore_nan: bool
) -> dict[str, Any]:
    axes, negative_axes = axis_options(display_name, axis)
    return {
        "axes": axes,
        "negative_axes": negative_axes,
        "keepdims": keepdims,
        "method": method,
        "ignore_nan": ignore_nan,
        "splits_evenly": axis is None or isinstance(axis, (tuple, list)),
    }


self_check.declare("median", lambda x: median(x)[0], [[[4, 1, 3, 2]]], [2], [[0, 0, 0, 1]])
twins.declare(
    twins.Function("ops.median", amp_as=["Median"]),
    twins.Function("ops.nanmedian", amp_as=["Median"]),
    twins.Function("mint.median"),
    twins.Primitive("ops.Median", ("global_median", "axis", "keep_dims", "ignore_nan")),
    twins.Primitive("ops.MedianGrad", ("global_median", "axis", "keep_dims")),
    changes="At ties the index is a stable sort's. An empty axis is a `ValueError`. mint's also "
    "runs on CPU.",
)
