"""Activations."""

from __future__ import annotations

from typing import Any

from mindspore import Tensor, mint, ops

from ..._mindspore.autograd import needs_gradient
from ..._ops.hardtanh import clamp
from ..._runtime.arguments import is_float
from ..._runtime.compiling import fail
from ..._runtime.cpu_only import runs_cpu_kernels
from ..._runtime.launch import widened
from ...mint.nn.functional import softmax
from .common import fill, is_variable, like, log_of_one_plus_exp, scaled
from .faster.common import trying_eagerly
from .faster.silu import silu as faster_silu
from .higher_order import is_nested
from .table import supplies
from .writing import deliver, operand

_relu, _silu = mint.nn.functional.relu, trying_eagerly(faster_silu, mint.nn.functional.silu)
_call_softmax = ops.Softmax.__call__
_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805


@supplies("F.relu", partly=True)
def relu(input: Tensor, inplace: bool = False) -> Tensor:
    return deliver(_relu(operand(input, inplace)), input, inplace)


@supplies("F.relu_")
def relu_(input: Tensor) -> Tensor:
    return relu(input, True)


@supplies("F.silu", partly=True)
def silu(input: Tensor, inplace: bool = False) -> Tensor:
    return deliver(_silu(operand(input, inplace)), input, inplace)


def _clamp(x: Tensor, min_val: Any, max_val: Any) -> Tensor:
    if is_float(x) and _is_constant(min_val) and _is_constant(max_val) and runs_cpu_kernels():
        return clamp(x, min_val, max_val)
    return fill(fill(x, x <= min_val, min_val), x >= max_val, max_val)


def _is_constant(limit: Any) -> bool:
    return not isinstance(limit, Tensor) and not is_variable(limit)


@supplies("F.hardtanh")
def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """Unlike a clamp, it has a gradient of 0 at its limits."""
    if min_val > max_val:
        fail("ValueError", "hardtanh: min_val is above max_val: ", min_val, " and ", max_val)
    clamped = _clamp(widened(operand(input, inplace)), min_val, max_val)
    return deliver(like(clamped, input), input, inplace)


@supplies("F.hardtanh_")
def hardtanh_(input: Tensor, min_val: float = -1.0, max_val: float = 1.0) -> Tensor:
    return hardtanh(input, min_val, max_val, True)


@supplies("mint.nn.Hardtanh.construct")
def _hardtanh_layer(self: Any, input: Tensor) -> Tensor:
    return hardtanh(input, self.min_val, self.max_val, self.inplace)


@supplies("F.relu6")
def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    return hardtanh(input, 0.0, 6.0, inplace)


@supplies("F.threshold")
def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    x = widened(operand(input, inplace))
    return deliver(like(fill(x, x <= threshold, value), input), input, inplace)


@supplies("F.threshold_")
def threshold_(input: Tensor, threshold: float, value: float) -> Tensor:
    return _threshold(input, threshold, value, True)


_threshold = threshold


@supplies("F.leaky_relu")
def leaky_relu(input: Tensor, negative_slope: float = 0.01) -> Tensor:
    x = widened(input)
    return like(mint.where(x > 0, x, scaled(x, negative_slope)), input)


@supplies("F.elu")
def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    x = widened(operand(input, inplace))
    curve = ops.expm1(fill(x, x > 0, 0)) if is_nested() else ops.Elu()(x)
    return deliver(like(mint.where(x > 0, x, scaled(curve, alpha)), input), input, inplace)


@supplies("F.elu_")
def elu_(input: Tensor, alpha: float = 1.0) -> Tensor:
    return elu(input, alpha, True)


@supplies("F.selu")
def selu(input: Tensor) -> Tensor:
    return like(scaled(elu(widened(input), _SELU_ALPHA), _SELU_SCALE), input)


@supplies("F.softplus")
def softplus(input: Tensor, beta: float = 1, threshold: float = 20) -> Tensor:
    """MindSpore's has no gradient."""
    x = widened(input)
    steep = scaled(x, beta)
    return like(
        mint.where(steep > threshold, x, scaled(log_of_one_plus_exp(steep), 1 / beta)), input
    )


@supplies("F.mish")
def mish(input: Tensor) -> Tensor:
    """tanh(softplus(x)) is n / (n + 2), which avoids the built-in tanh's error of 1e-4."""
    x = widened(input)
    growth = ops.exp(fill(x, x > 20, 20))
    n = growth * (growth + 2)
    return like(x * n / (n + 2), input)


@supplies("F.logsigmoid")
def logsigmoid(input: Tensor) -> Tensor:
    return like(-log_of_one_plus_exp(-widened(input)), input)


@supplies("Tensor.softmax")
def older_softmax(input: Tensor, axis: int = -1, dtype: Any = None) -> Tensor:
    return softmax(input, axis, dtype)


@supplies("ops.Softmax.__call__", partly=True)
def call_softmax(self: ops.Softmax, input: Tensor) -> Tensor:
    """The primitive. After its eager gradient over one element, every later softmax gradient of the
    process is wrong. Nor has that gradient a derivative."""
    if len(self.axis) == 1 and needs_gradient(input):
        return softmax(input, self.axis[0])
    return _call_softmax(self, input)
