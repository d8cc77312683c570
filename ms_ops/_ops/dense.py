"""dense and its layer: MindSpore's matrix product, then bias_add's kernel."""

from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore import Tensor, nn, ops

from .._amp import cast_by_level_o1
from .._tensors import cast, fail, is_float, require_tensor
from .bias_add import add_bias

_multiply_by_transpose = ops.MatMul(transpose_b=True)


def dense(
    input: Tensor, weight: Tensor, bias: Tensor | None = None, activation: str | None = None
) -> Tensor:
    """Computes ``activation(input @ weight.T + bias)``, with bias and activation in one pass.

    Args:
        input (Tensor): Shape :math:`(*, in)`, of a float type.
        weight (Tensor): Shape :math:`(out, in)`, of any float type. It is cast to the input's.
        bias (Tensor, optional): Shape :math:`(out,)`, of any float type.
        activation (str, optional): ``"relu"``, ``"gelu"`` (the tanh form) or ``"silu"``.

    Returns:
        Tensor of shape :math:`(*, out)`, with the type of `input`.

    Raises:
        TypeError: If an argument has another type than the above.
        ValueError: If the shapes do not fit, or `activation` has an unknown value.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> import ms_ops
        >>> from mindspore import Tensor
        >>> weight = Tensor([[1.0, 1.0], [1.0, -1.0]])
        >>> print(ms_ops.dense(Tensor([[1.0, 2.0]]), weight, Tensor([0.5, 0.5]), "relu"))
        [[3.5 0. ]]
    """
    _require_float("input", input)
    _require_float("weight", weight)
    if bias is not None:
        _require_float("bias", bias)
    shape, weight_shape = input.shape, weight.shape
    _check_shapes(shape, weight_shape)

    dtype = _product_type(input.dtype)
    is_matrix = _is_matrix(input)
    rows = cast(input, dtype)
    if not is_matrix:
        rows = _as_rows(rows)
    out = _product(rows, cast(cast(weight, input.dtype), dtype))
    if bias is not None:
        out = add_bias("dense", out, bias, "NHWC", activation)
    elif activation is not None:
        out = add_bias("dense", out, ops.zeros((weight_shape[0],), ms.float32), "NHWC", activation)
    if not is_matrix:
        out = ops.reshape(out, shape[:-1] + (weight_shape[0],))
    return cast(out, input.dtype)


class Dense(nn.Dense):
    """:class:`mindspore.nn.Dense` on :func:`ms_ops.dense`, with the same arguments and checkpoints.

    Args:
        in_channels (int): The size of the input's last axis.
        out_channels (int): The size of the output's last axis.
        weight_init (Union[Tensor, str, Initializer, numbers.Number], optional): As in MindSpore.
        bias_init (Union[Tensor, str, Initializer, numbers.Number], optional): As in MindSpore.
        has_bias (bool): Whether there is a bias.
        activation (Union[str, Cell, Primitive], optional): relu, gelu in its tanh form and silu are
            fused with the bias. Any other is applied afterwards.
        dtype (mindspore.dtype): The type of the parameters.

    Inputs:
        - **x** (Tensor) - Shape :math:`(*, in\\_channels)`.

    Returns:
        Tensor of shape :math:`(*, out\\_channels)`, with the type of `x`.

    Raises:
        TypeError: As for :class:`mindspore.nn.Dense` and :func:`ms_ops.dense`.
        ValueError: As for :class:`mindspore.nn.Dense` and :func:`ms_ops.dense`.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> import ms_ops
        >>> from mindspore import ops
        >>> layer = ms_ops.nn.Dense(4, 3, activation="gelu")
        >>> layer(ops.ones((2, 5, 4))).shape
        (2, 5, 3)
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: Any = None,
        bias_init: Any = None,
        has_bias: bool = True,
        activation: Any = None,
        dtype: Any = ms.float32,
    ) -> None:
        super().__init__(
            in_channels, out_channels, weight_init, bias_init, has_bias, activation, dtype
        )
        self.fused_activation = _fusable_name(self.activation)

    def construct(self, x: Tensor) -> Tensor:
        if self.fused_activation is not None or not self.activation_flag:
            return dense(x, self.weight, self.bias, self.fused_activation)
        out = dense(x, self.weight, self.bias)
        if _is_matrix(out):
            return self.activation(out)
        # The base class shows its activation a matrix, which matters to one that has an axis.
        return ops.reshape(self.activation(_as_rows(out)), out.shape)


cast_by_level_o1(Dense)


def _fusable_name(activation: Any) -> str | None:
    # Exact types, since a subclass may compute something else.
    if type(activation) is nn.GELU:
        return "gelu" if activation.approximate == "tanh" else None
    names = {nn.ReLU: "relu", ops.ReLU: "relu", ops.GeLU: "gelu", nn.SiLU: "silu"}
    return names.get(type(activation))


def _require_float(argument: str, value: Any) -> None:
    require_tensor("dense", argument, value)
    if not is_float(value):
        fail("TypeError", "dense: ", argument, " must have a float type, got ", value.dtype)


def _check_shapes(shape: Any, weight_shape: Any) -> None:
    """What a dynamic graph hides here, the matrix product checks when it runs."""
    if ops.is_sequence_shape_unknown(weight_shape):
        return
    if len(weight_shape) != 2:
        fail("ValueError", "dense: weight must have 2 axes, got ", len(weight_shape))
    if ops.is_sequence_shape_unknown(shape):
        return
    if len(shape) == 0:
        fail("ValueError", "dense: input must have 1 or more axes, got 0")
    given, wanted = shape[-1], weight_shape[1]
    if ops.isconstant(given) and ops.isconstant(wanted) and given != wanted:
        fail(
            "ValueError", f"dense: the last axis of input must match weight's {wanted}, got {given}"
        )


def _product_type(dtype: Any) -> Any:
    return ms.float32 if dtype == ms.bfloat16 and _target_is_cpu() else dtype


@ms.constexpr(reuse_result=False, check=False)
def _target_is_cpu() -> bool:
    return ms.get_context("device_target") == "CPU"


def _is_matrix(tensor: Tensor) -> bool:
    return not ops.is_sequence_shape_unknown(tensor.shape) and len(tensor.shape) == 2


def _as_rows(tensor: Tensor) -> Tensor:
    shape = tensor.shape
    if ops.is_sequence_shape_unknown(shape):
        return ops.reshape(tensor, (-1, shape[-1]))
    # Not -1, which has no meaning beside a size of 0.
    rows = 1
    for size in shape[:-1]:
        rows *= size
    return ops.reshape(tensor, (rows, shape[-1]))


def _product(rows: Tensor, weight: Tensor) -> Tensor:
    """MindSpore leaves a product over an empty axis uninitialised. Each of the three sizes is that
    axis once: in the product itself, or in the gradient of one of its factors."""
    batch, depth, width = rows.shape[0], rows.shape[1], weight.shape[0]
    product = _multiply_by_transpose(_zero_if_empty(rows, width), _zero_if_empty(weight, batch))
    return _zero_if_empty(product, depth)


def _zero_if_empty(tensor: Tensor, size: int) -> Tensor:
    """Where `size` is 0, zeros that also pass no gradient. Free for a size known to be more."""
    if ops.isconstant(size) and size > 0:
        return tensor
    return ops.masked_fill(tensor, ops.scalar_to_tensor(size, ms.int64) == 0, 0.0)
