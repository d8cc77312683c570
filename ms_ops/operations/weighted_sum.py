"""weighted_sum's drop-in class."""

from __future__ import annotations

from typing import Any

from mindspore import Tensor, nn

from .._ops.weighted_sum import combine, combine_in_place
from .._runtime.arguments import as_flag
from .._runtime.compiling import fail


class WeightedSum(nn.Cell):
    """:func:`ms_ops.weighted_sum` as Caffe2's operator, which takes `x0, w0, x1, w1, ...`.

    Args:
        grad_on_w (bool): Whether the weights get gradients. If not, they get zeros, and the
            backward pass does not read the inputs.
        in_place (bool): Whether to write into `x0`, as :func:`ms_ops.weighted_sum_` does.

    Examples:
        >>> from mindspore import Tensor
        >>> from ms_ops.operations import WeightedSum
        >>> x0, x1 = Tensor([1.0, 2.0]), Tensor([10.0, 20.0])
        >>> print(WeightedSum()(x0, Tensor([2.0]), x1, Tensor([0.5])))
        [ 7. 14.]
    """

    def __init__(self, grad_on_w: bool = False, in_place: bool = False) -> None:
        super().__init__()
        self.grad_on_w = as_flag("WeightedSum", "grad_on_w", grad_on_w)
        self.in_place = as_flag("WeightedSum", "in_place", in_place)

    def construct(self, *operands: Any) -> Tensor:
        if len(operands) % 2 == 1:
            fail("ValueError", "WeightedSum: the arguments must be pairs of an input and a ",
                 "weight, got ", len(operands), " arguments")  # fmt: skip
        if self.in_place:
            return combine_in_place("WeightedSum", operands[0::2], operands[1::2])
        return combine("WeightedSum", operands[0::2], operands[1::2], self.grad_on_w)

    def extend_repr(self) -> str:
        return f"grad_on_w={self.grad_on_w}, in_place={self.in_place}"
