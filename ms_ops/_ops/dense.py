"""dense and its layer: MindSpore's matrix product, then bias_add's kernel."""

from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore import Tensor, nn, ops

from .._mindspore.state import can_be_fused
from .._runtime.arguments import is_float, require_tensor
from .._runtime.compiling import fail, is_compiling
from .._runtime.launch import cast, initialise
from .bias_add import add_bias
from .matrix_product import as_rows, from_rows, product_rows

_FUSABLE = {nn.ReLU: "relu", ops.ReLU: "relu", ops.GeLU: "gelu", nn.SiLU: "silu"}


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
    _check_shapes(input.shape, weight.shape)

    # MindSpore has no bfloat16 product, on either device.
    dtype = ms.float32 if input.dtype == ms.bfloat16 else input.dtype
    x = cast(input, dtype)
    rows = product_rows(x, cast(cast(weight, input.dtype), dtype))
    if bias is None and activation is not None:
        bias = ops.zeros((weight.shape[0],), ms.float32)
    if bias is not None:
        rows = add_bias("dense", rows, bias, "NHWC", activation)
    return cast(from_rows(rows, x), input.dtype)


class _FusedActivation:
    """The kernel's name for the layer's present activation, or None if it cannot be fused. It is
    not a `property`, whose source a graph would try to compile."""

    def __get__(self, layer: Dense | None, owner: type) -> str | None:
        if layer is None or not layer.activation_flag:
            return None
        activation = layer.activation
        if isinstance(activation, nn.Cell) and not can_be_fused(activation, layer):
            return None
        # Exact types, since a subclass may compute something else.
        if type(activation) is nn.GELU:
            return "gelu" if activation.approximate == "tanh" else None
        return _FUSABLE.get(type(activation))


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

    fused_activation = _FusedActivation()
    #: The type in which AMP level O1 has asked it to compute.
    amp_dtype = None

    def construct(self, x: Tensor) -> Tensor:
        fused, bias = self.fused_activation, self.bias if self.has_bias else None
        if self.amp_dtype is None:
            out = dense(x, self.weight, bias, fused)
        else:
            out = cast(dense(cast(x, self.amp_dtype), self.weight, bias, fused), ms.float32)
        if fused is not None or not self.activation_flag:
            return out
        # The base class shows its activation a matrix, which matters to one that has an axis.
        return from_rows(self.activation(as_rows(out)), out)


def _require_float(argument: str, value: Any) -> None:
    require_tensor("dense", argument, value)
    if not is_compiling() and value.has_init:
        initialise("dense", value)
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
