"""kthvalue."""

from __future__ import annotations

from mindspore import Tensor

from .. import _self_check as self_check
from .._runtime.arguments import require_tensor
from .._runtime.axes import axis_options
from .._runtime.call import Operator
from .._runtime.compiling import fail
from .._runtime.launch import launcher
from ..bprop.median import rules

# Its derivatives are median's kernels, which do not declare k.
launch = launcher(Operator(rules, rule_options=("k",)))


def kthvalue(
    input: Tensor, k: int, axis: int = -1, keepdims: bool = False
) -> tuple[Tensor, Tensor]:
    """Finds the k-th smallest element along an axis, and where it is, in linear time.

    The order is a stable sort's, with NaN last. The gradient goes to the index.

    Args:
        input (Tensor): Up to 16 axes, of a float type, int8, uint8, int16, uint16, int32 or int64.
        k (int): From 1 to the length of the axis.
        axis (int): The axis to reduce.
        keepdims (bool): Whether it stays, with size 1.

    Returns:
        The values, with the type of `input`, and their int64 indices.

    Raises:
        TypeError: If an argument has another type than the above.
        ValueError: If `k` or `axis` is out of range.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> import ms_ops
        >>> from mindspore import Tensor
        >>> print(*ms_ops.kthvalue(Tensor([2, 9, 2, 0, 2]), 2))
        2 0
    """
    require_tensor("kthvalue", "input", input)
    if axis is None or isinstance(axis, (tuple, list, float, str)):
        fail("TypeError", "kthvalue: axis must be an int, got ", axis)
    axes, negative_axes = axis_options("kthvalue", axis)
    options = {"axes": axes, "negative_axes": negative_axes, "keepdims": keepdims, "k": k}
    return launch("KthValue", "kthvalue", options, input)


self_check.declare("kthvalue", lambda x: kthvalue(x, 3)[0], [[4, 1, 3, 2]], 3, [0, 0, 1, 0])
