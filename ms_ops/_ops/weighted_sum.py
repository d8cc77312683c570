"""weighted_sum and its in-place form."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import mindspore as ms
from mindspore import Parameter, Tensor, ops

from .. import _self_check as self_check
from .._mindspore import state
from .._runtime import glue
from .._runtime.arguments import as_parameter, compute_type, require_tensor
from .._runtime.call import Operator
from .._runtime.compiling import fail
from .._runtime.devices import kernel_of
from .._runtime.in_place import PLAIN_TENSOR, prepare_writes
from .._runtime.launch import launcher
from .._runtime.scalars import as_vector, constant, require_number
from ..bprop.weighted_sum import rules

launch = launcher(Operator(rules))


@state.takes_exact_floats
def weighted_sum(inputs: Sequence[Tensor], weights: Tensor | Sequence[Tensor | float]) -> Tensor:
    r"""Computes :math:`\sum_i weights_i \cdot inputs_i`, reading each input once.

    Args:
        inputs (Union[list, tuple]): 1 to 64 tensors of one shape. They have one float type, or mix
            float32 with one half type.
        weights (Union[Tensor, list, tuple]): One for each input, as a 1-D tensor of any float
            type, or as one-element tensors and Python numbers.

    Returns:
        Tensor with the shape and type of `inputs[0]`. A half result is rounded once.

    Raises:
        TypeError: If an argument has another type than the above.
        ValueError: If there are no inputs or more than 64, or the shapes do not fit.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> import ms_ops
        >>> from mindspore import Tensor
        >>> print(ms_ops.weighted_sum([Tensor([1.0, 2.0]), Tensor([10.0, 20.0])], [2, 0.5]))
        [ 7. 14.]
    """
    return combine("weighted_sum", inputs, weights, True)


@state.takes_exact_floats
def weighted_sum_(inputs: Sequence[Tensor], weights: Tensor | Sequence[Tensor | float]) -> Tensor:
    """Writes :func:`ms_ops.weighted_sum` into `inputs[0]`, without a temporary, and returns it.

    `inputs[0]` is a Parameter, which may appear again among the others. Under `grad` or `vmap` it
    is a RuntimeError. A graph raises under `grad` only if a gradient reaches the result; if not, it
    treats the update as it does :func:`mindspore.ops.assign`.

    Examples:
        >>> import ms_ops
        >>> from mindspore import Parameter, Tensor
        >>> average = Parameter(Tensor([4.0, 8.0]), name="average")
        >>> _ = ms_ops.weighted_sum_([average, Tensor([0.0, 4.0])], [0.75, 0.25])
        >>> print(average.asnumpy())
        [3. 7.]
    """
    return combine_in_place("weighted_sum_", inputs, weights)


@state.takes_exact_floats
def combine(display_name: str, inputs: Any, weights: Any, grad_on_w: bool) -> Tensor:
    options = {"grad_on_w": grad_on_w}
    return launch("WeightedSum", display_name, options, *_operands(display_name, inputs, weights))


@state.takes_exact_floats
def combine_in_place(display_name: str, inputs: Any, weights: Any) -> Tensor:
    operands = _operands(display_name, inputs, weights)
    if not isinstance(inputs[0], Parameter):
        fail("TypeError", display_name, ": inputs[0] must be a Parameter, got ", PLAIN_TENSOR)
    (target,) = prepare_writes(display_name, inputs[:1], inputs[1:])
    return ops.depend(target, launch("WeightedSumInPlace", display_name, {}, *operands))


@state.takes_exact_floats
def _operands(display_name: str, inputs: Any, weights: Any) -> tuple[Tensor, ...]:
    """The inputs, then the weights as one tensor of the compute type."""
    if not isinstance(inputs, (list, tuple)):
        fail("TypeError", display_name, ": inputs must be a list or tuple, got ", type(inputs))
    require_input_count(display_name, "the number of inputs", len(inputs))
    for each in inputs:
        require_tensor(display_name, "every input", each)
    if isinstance(weights, (list, tuple)):
        if len(weights) != len(inputs):
            fail("ValueError", display_name, ": weights must have one entry for each of the ",
                 len(inputs), " inputs, got ", len(weights))  # fmt: skip
        weights = _join_weights(display_name, weights, compute_type(inputs[0]))
    elif not isinstance(weights, Tensor):
        fail("TypeError", display_name, ": weights must be a Tensor, list or tuple, got ",
             type(weights))  # fmt: skip
    return tuple(inputs) + (as_parameter(weights, inputs[0]),)


@ms.constexpr(check=False)
def require_input_count(display_name: str, subject: str, count: int) -> None:
    most = kernel_of("WeightedSum").arguments["inputs"].most
    if not 1 <= count <= most:
        raise ValueError(f"{display_name}: {subject} must be from 1 to {most}, got {count}")


@state.takes_exact_floats
def _join_weights(display_name: str, weights: Any, dtype: Any) -> Tensor:
    has_tensor = False
    for weight in weights:
        require_number(display_name, "every weight", weight)
        has_tensor = has_tensor or isinstance(weight, Tensor)
    if not has_tensor and ops.isconstant(weights):
        return constant(tuple(weights), dtype)
    return glue.join([as_vector(display_name, "every weight", weight, dtype) for weight in weights])


self_check.declare(
    "weighted_sum", lambda a, b: weighted_sum([a, b], [3, 4]), [[1, 2], [10, 20]], [43, 86], [3, 3]
)
