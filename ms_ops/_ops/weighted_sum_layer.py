"""The layer that learns the weights of a weighted sum."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from mindspore import Parameter, Tensor, nn, ops

from .._mindspore.amp import call_uncast
from .._runtime import glue
from .._runtime.arguments import as_int
from .._runtime.call import python_value
from .._runtime.compiling import fail, is_compiling
from .._runtime.launch import widened
from .weighted_sum import require_input_count, weighted_sum

_FUSION_EPSILON = 1e-4


def _fuse(weights: Tensor) -> Tensor:
    positive = ops.relu(weights)
    return positive / (glue.broadcast_sum(positive) + _FUSION_EPSILON)


class WeightedSum(nn.Cell):
    r""":func:`ms_ops.weighted_sum` of a list of tensors, with learned weights. It starts as their
    mean.

    Args:
        num_inputs (int): From 1 to 64.
        normalize (str, optional): ``"softmax"`` uses the softmax of `weight`. ``"relu"`` is
            BiFPN's fast fusion, :math:`relu(w_i) / (\sum_j relu(w_j) + 10^{-4})`.

    Examples:
        >>> import ms_ops
        >>> from mindspore import Tensor
        >>> fuse = ms_ops.nn.WeightedSum(2, normalize="softmax")
        >>> print(fuse([Tensor([1.0, 2.0]), Tensor([3.0, 6.0])]))
        [2. 4.]
    """

    def __init__(self, num_inputs: int, normalize: str | None = None) -> None:
        super().__init__()
        num_inputs = as_int("WeightedSum", "num_inputs", num_inputs)
        normalize = python_value(normalize)
        require_input_count("WeightedSum", "num_inputs", num_inputs)
        if normalize not in (None, "softmax", "relu"):
            error = ValueError if isinstance(normalize, str) else TypeError
            raise error(
                f"WeightedSum: normalize must be one of None, 'softmax', 'relu', got {normalize!r}"
            )
        self.num_inputs, self.normalize = num_inputs, normalize
        start = {None: 1 / num_inputs, "softmax": 0, "relu": 1}[normalize]
        self.weight = Parameter(Tensor(np.full(num_inputs, start, np.float32)), name="weight")

    def construct(self, inputs: Sequence[Tensor]) -> Tensor:
        if isinstance(inputs, (list, tuple)) and len(inputs) != self.num_inputs:
            fail("ValueError", "WeightedSum: inputs must hold ", self.num_inputs, " tensors, got ",
                 len(inputs))  # fmt: skip
        weights = widened(self.weight)
        if self.normalize == "softmax":
            weights = glue.softmax(weights)
        elif self.normalize == "relu":
            weights = _fuse(weights) if is_compiling() else call_uncast(_fuse, weights)
        return weighted_sum(inputs, weights)

    def extend_repr(self) -> str:
        return f"num_inputs={self.num_inputs}, normalize={self.normalize!r}"
