"""weighted_sum, its in-place form and its drop-in class."""

from __future__ import annotations

import traceback
from collections.abc import Sequence
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Parameter, Tensor, nn, ops
from mindspore.nn.cell import _pynative_executor

from .._aot import launcher
from .._devices import kernel_of, library_for
from .._tensors import as_parameter, cast, fail, is_float, require_tensor
from ..bprop.weighted_sum import rules

_launch = launcher(rules)

_NUMBERS = (int, float, np.integer, np.floating)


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
    return _sum("weighted_sum", inputs, weights, True)


def weighted_sum_(inputs: Sequence[Tensor], weights: Tensor | Sequence[Tensor | float]) -> Tensor:
    """Writes :func:`weighted_sum` into `inputs[0]`, without a temporary.

    Args:
        inputs (Union[list, tuple]): As for :func:`weighted_sum`. The first is a Parameter, which
            may appear again among the others.
        weights (Union[Tensor, list, tuple]): As for :func:`weighted_sum`.

    Returns:
        `inputs[0]`, updated.

    Raises:
        TypeError: If `inputs[0]` is not a Parameter, and as for :func:`weighted_sum`.
        ValueError: As for :func:`weighted_sum`.
        RuntimeError: Under `grad` or `vmap`. A graph raises under `grad` only if a gradient reaches
            the result; if not, it treats the update as it does :func:`mindspore.ops.assign`.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> import ms_ops
        >>> from mindspore import Parameter, Tensor
        >>> average = Parameter(Tensor([4.0, 8.0]), name="average")
        >>> _ = ms_ops.weighted_sum_([average, Tensor([0.0, 4.0])], [0.75, 0.25])
        >>> print(average.asnumpy())
        [3. 7.]
    """
    return _sum_in_place("weighted_sum_", inputs, weights)


class WeightedSum(nn.Cell):
    """Caffe2's operator, which takes each input followed by its weight.

    Args:
        grad_on_w (bool): Whether the weights get gradients. If not, they get zeros, and the
            backward pass does not read the inputs.
        in_place (bool): Whether to write into `x0`, as :func:`ms_ops.weighted_sum_` does.

    Inputs:
        - **x0, w0, x1, w1, ...** - 1 to 64 tensors of one shape, each followed by a one-element
          tensor or a Python number.

    Returns:
        Tensor with the shape and type of `x0`.

    Raises:
        TypeError: If an option is not a bool, and as for :func:`ms_ops.weighted_sum`.
        ValueError: If the last input has no weight, and as for :func:`ms_ops.weighted_sum`.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> from mindspore import Tensor
        >>> from ms_ops.operations import WeightedSum
        >>> x0, x1 = Tensor([1.0, 2.0]), Tensor([10.0, 20.0])
        >>> print(WeightedSum()(x0, Tensor([2.0]), x1, Tensor([0.5])))
        [ 7. 14.]
    """

    def __init__(self, grad_on_w: bool = False, in_place: bool = False) -> None:
        super().__init__()
        for name, value in (("grad_on_w", grad_on_w), ("in_place", in_place)):
            if not isinstance(value, bool):
                raise TypeError(f"WeightedSum: {name} must be a bool, got {value!r}")
        self.grad_on_w, self.in_place = grad_on_w, in_place

    def construct(self, *operands: Any) -> Tensor:
        if len(operands) % 2 == 1:
            fail("ValueError", "WeightedSum: the arguments must be pairs of an input and a ",
                 "weight, got ", len(operands), " arguments")  # fmt: skip
        if self.in_place:
            return _sum_in_place("WeightedSum", operands[0::2], operands[1::2])
        return _sum("WeightedSum", operands[0::2], operands[1::2], self.grad_on_w)

    def extend_repr(self) -> str:
        return f"grad_on_w={self.grad_on_w}, in_place={self.in_place}"


def _sum(function: str, inputs: Any, weights: Any, grad_on_w: bool) -> Tensor:
    options = {"function": function, "grad_on_w": grad_on_w}
    return _launch("WeightedSum", options, *_operands(function, inputs, weights))


def _sum_in_place(function: str, inputs: Any, weights: Any) -> Tensor:
    operands = _operands(function, inputs, weights)
    if not isinstance(inputs[0], Parameter):
        fail("TypeError", function, ": inputs[0] must be a Parameter, got a plain Tensor, such as ",
             "a view or a cast by to_float, to which a write would be lost")  # fmt: skip
    _refuse_recording(function)
    done = _launch("WeightedSumInPlace", {"function": function, "grad_on_w": False}, *operands)
    return ops.depend(inputs[0], done)


@ms.constexpr(reuse_result=False, check=False)
def _refuse_recording(function: str) -> None:
    """An eager backward pass never reaches the kernel's own refusal, as nothing uses its output."""
    # The flag alone would not do: it stays up after an exception inside `grad`.
    if _pynative_executor.requires_grad() and any(
        frame.f_code.co_name == "_pynative_forward_run" for frame, _ in traceback.walk_stack(None)
    ):
        raise RuntimeError(f"{function}: an in-place operator has no gradient")


def _operands(function: str, inputs: Any, weights: Any) -> tuple[Tensor, ...]:
    """The inputs, then the weights as one tensor of the compute type."""
    if not isinstance(inputs, (list, tuple)):
        fail("TypeError", function, ": inputs must be a list or tuple, got ", type(inputs))
    require_input_count(function, "the number of inputs", len(inputs))
    for each in inputs:
        require_tensor(function, "every input", each)
    if isinstance(weights, (list, tuple)):
        if len(weights) != len(inputs):
            fail("ValueError", function, ": weights must have one entry for each of the ",
                 len(inputs), " inputs, got ", len(weights))  # fmt: skip
        dtype = ms.float64 if inputs[0].dtype == ms.float64 else ms.float32
        weights = _join_weights(function, weights, dtype)
    elif not isinstance(weights, Tensor):
        fail("TypeError", function, ": weights must be a Tensor, list or tuple, got ",
             type(weights))  # fmt: skip
    return tuple(inputs) + (as_parameter(weights, inputs[0]),)


@ms.constexpr(check=False)
def require_input_count(function: str, subject: str, count: int) -> None:
    # The CPU's, since a layer may be built before the device target is chosen.
    most = 1 + kernel_of(library_for("CPU"), "WeightedSum").extra_inputs
    if not 1 <= count <= most:
        raise ValueError(f"{function}: {subject} must be from 1 to {most}, got {count}")


def _join_weights(function: str, weights: Any, dtype: Any) -> Tensor:
    has_tensor = False
    for weight in weights:
        if isinstance(weight, Tensor):
            has_tensor = True
        elif isinstance(weight, bool) or not isinstance(weight, _NUMBERS):
            fail("TypeError", function, ": every weight must be a Tensor or a number, got ",
                 type(weight))  # fmt: skip
    if not has_tensor and ops.isconstant(weights):
        return _constant(tuple(weights), dtype)
    return ops.concat([_as_vector(function, weight, dtype) for weight in weights])


def _as_vector(function: str, weight: Any, dtype: Any) -> Tensor:
    if not isinstance(weight, Tensor):
        if ops.isconstant(weight):
            return _constant((weight,), dtype)
        return ops.reshape(ops.scalar_to_tensor(weight, dtype), (1,))
    if not is_float(weight):
        fail("TypeError", function, ": every weight must have a float type, got ", weight.dtype)
    shape = weight.shape
    if ops.isconstant(shape):
        if shape == (1,):
            return cast(weight, dtype)
        if weight.size != 1:
            fail("ValueError", function, ": every weight must have one element, got shape ", shape)
    return ops.reshape(cast(weight, dtype), (1,))


@ms.constexpr(reuse_result=False, check=False)
def _constant(numbers: tuple[float, ...], dtype: Any) -> Tensor:
    """Through NumPy, since MindSpore's operators round a Python number to float32."""
    return Tensor(np.array(numbers, np.float64 if dtype == ms.float64 else np.float32))
