"""cross_entropy and its layer."""

from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore import Tensor, nn, ops

from .. import _self_check as self_check
from .. import _twins as twins
from .._mindspore.state import takes_exact_floats
from .._runtime import glue
from .._runtime.arguments import is_float, is_int, optional_parameter, require_tensor, targets_gpu
from .._runtime.call import Operator
from .._runtime.compiling import constexpr, fail, is_compiling
from .._runtime.launch import cast, launcher, result_type, widened
from .._runtime.mixed_precision import autocast, call_in_type
from .._runtime.scalars import float_operand
from ..bprop.cross_entropy import OPTIONS, rules

_NAME = "cross_entropy"
launch = launcher(
    Operator(rules, rule_options=(*OPTIONS, "reduction", "holds", "has_probabilities")),
    follows_to_float=False,
)


@takes_exact_floats
def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """Computes the cross entropy between ``softmax(input)`` and `target`, as PyTorch does.

    Args:
        input (Tensor): Logits of a float type, with shape :math:`(C,)` or :math:`(N, C, *)`.
        target (Tensor): Classes as int32 or int64, in the shape of `input` without :math:`C`. Or
            probabilities of any float type, in its shape.
        weight (Tensor, optional): Shape :math:`(C,)`, of any float type.
        ignore_index (int): A class whose samples count for nothing.
        reduction (str): ``"none"``, ``"sum"`` or ``"mean"``. With classes, the mean is weighted by
            their `weight`.
        label_smoothing (float): The share of each target that is spread over all the classes.

    Returns:
        Tensor with the type of `input`: a loss for each sample, or one for all.

    Raises:
        TypeError: If an argument has another type than the above.
        ValueError: If the shapes do not fit, or a class or an option is out of range. On a GPU,
            such a class gives NaN.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> import ms_ops
        >>> from mindspore import Tensor
        >>> print(f"{ms_ops.cross_entropy(Tensor([[5e7] * 4]), Tensor([2])).item():.4f}")
        1.3863
    """
    (input,) = autocast("ops.cross_entropy", input)
    return apply_cross_entropy(input, target, weight, ignore_index, reduction, label_smoothing)


@takes_exact_floats
def apply_cross_entropy(
    x: Tensor, target: Tensor, weight: Any, ignore_index: int, reduction: str, smoothing: float
) -> Tensor:
    """cross_entropy, once mixed precision has chosen the type."""
    require_tensor(_NAME, "input", x)
    require_tensor(_NAME, "target", target)
    dtype, has_probabilities = result_type(x), is_float(target)
    spread = float_operand(_NAME, "label_smoothing", smoothing)
    ignored = float_operand(_NAME, "ignore_index", _checked(ignore_index, has_probabilities))
    if not 0 <= smoothing <= 1:
        fail("ValueError", _NAME, ": label_smoothing must be from 0 to 1, got ", smoothing)
    if has_probabilities and target.dtype != x.dtype and is_float(x):
        x = widened(x)
        target = cast(target, x.dtype)
    weight = optional_parameter(_NAME, "weight", weight, x)
    if not is_compiling() and not targets_gpu():
        _require_classes_in_range(x, target, ignore_index)
    if weight is None or has_probabilities or reduction != "mean":
        options = {"reduction": reduction, "has_probabilities": has_probabilities}
        return cast(
            launch("CrossEntropy", _NAME, options, x, target, spread, ignored, weight), dtype
        )
    options = {"reduction": "sum", "has_probabilities": False}
    total = launch("CrossEntropy", _NAME, options, x, target, spread, ignored, weight)
    options = {"reduction": "sum", "has_probabilities": False, "holds": "nothing"}
    unsmoothed = float_operand(_NAME, "label_smoothing", 0)
    weights = launch("CrossEntropy", _NAME, options, x, target, unsmoothed, ignored, weight)
    return cast(glue.in_own_types(ops.div, total, weights), dtype)


@constexpr
def _checked(ignore_index: Any, has_probabilities: bool) -> int:
    if not is_int(ignore_index):
        raise TypeError(f"{_NAME}: ignore_index must be a constant int, got {ignore_index!r}")
    if has_probabilities and int(ignore_index) >= 0:
        raise ValueError(f"{_NAME}: probabilities take no ignore_index, got {ignore_index}")
    return int(ignore_index)


def _require_classes_in_range(x: Tensor, target: Tensor, ignore_index: int) -> None:
    """The kernel's own error would surface at some later line."""
    if x.ndim == 0 or target.dtype not in (ms.int32, ms.int64):
        return
    classes, count = target.asnumpy(), x.shape[min(x.ndim - 1, 1)]
    wrong = classes[((classes < 0) | (classes >= count)) & (classes != ignore_index)]
    if wrong.size:
        raise ValueError(
            f"{_NAME}: target must hold classes from 0 to {count - 1} or ignore_index, "
            f"got {wrong[0]}"
        )


@takes_exact_floats
def _in_ops(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """MindSpore's passes over `ignore_index` with probabilities, and its classes may keep their
    axis."""
    require_tensor(_NAME, "input", input)
    require_tensor(_NAME, "target", target)
    ignored = -100 if is_float(target) else ignore_index
    if not is_float(target) and target.ndim == input.ndim and input.ndim > 0:
        target = ops.squeeze(target, min(input.ndim - 1, 1))
    return cross_entropy(input, target, weight, ignored, reduction, label_smoothing)


class CrossEntropyLoss(nn.CrossEntropyLoss):
    """:class:`mindspore.nn.CrossEntropyLoss` on :func:`ms_ops.cross_entropy`."""

    #: The type in which AMP level O1 has asked it to compute.
    amp_dtype = None

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        rest = (labels, self.weight, self.ignore_index, self.reduction, self.label_smoothing)
        return call_in_type(self.amp_dtype, _in_ops, logits, *rest)


self_check.declare(_NAME, cross_entropy, [[[7, 7]], [[1, 0]]], 0.6931472, [[-0.5, 0.5]])
twins.declare(
    twins.Function("ops.cross_entropy", _in_ops, amp_as=["LogSoftmax"]),
    twins.Function("mint.nn.functional.cross_entropy", amp_as=["LogSoftmaxExt"]),
    twins.Layer("nn.CrossEntropyLoss", amp_as=["LogSoftmax"]),
    twins.Layer("mint.nn.CrossEntropyLoss", amp_as=["LogSoftmaxExt"]),
    changes="Large logits and -inf give the right loss, and a class out of range is an error, "
    "or on a GPU NaN. mint's also runs on CPU.",
)
