"""dense and its layer: a matrix product, then bias_add's kernel for what that has not done."""

from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore import Tensor, nn, ops

from .. import _self_check as self_check
from .. import _twins as twins
from .._mindspore.amp import enclosing_float_type
from .._mindspore.cells import can_be_fused
from .._runtime import glue
from .._runtime.arguments import as_parameter, compute_type, is_float, require_float, require_tensor
from .._runtime.call import Operator
from .._runtime.compiling import fail, has_unknown_rank, is_compiling
from .._runtime.cpu_only import runs_cpu_kernels
from .._runtime.launch import cast, cast_float, launcher, result_type, widened
from .._runtime.mixed_precision import auto_type, autocast, call_in_type
from ..bprop.dense import rules
from .bias_add import add_bias
from .gelu import GELU
from .matrix_product import (
    as_matrix,
    as_rows,
    from_rows,
    has_rank,
    leading_sizes,
    product_rows,
)

# The bias's gradient is bias_add's kernel, whose options the rules pass on.
_OPERATOR = Operator(
    rules,
    rule_options=("data_format", "activation", "order"),
    batched_kernels=("Dense", "DenseInputGrad"),
)
launch = launcher(_OPERATOR, follows_to_float=False)

#: The types that MindSpore's own dense takes, besides the floats.
_BUILT_IN_TYPES = (ms.int8, ms.uint8, ms.int16, ms.int32, ms.int64, ms.complex64, ms.complex128)
_built_in = ops.Dense()

_GELUS = (nn.GELU, GELU)
_FUSABLE = {nn.ReLU: "relu", ops.ReLU: "relu", ops.GeLU: "gelu", nn.SiLU: "silu"}


def dense(
    input: Tensor, weight: Tensor, bias: Tensor | None = None, activation: str | None = None
) -> Tensor:
    """Computes ``activation(input @ weight.T + bias)``, with the bias and activation fused.

    Args:
        input (Tensor): Shape :math:`(*, in)`, of a float type. Integer and complex operands of one
            type, without an activation, go to MindSpore's own operator.
        weight (Tensor): Shape :math:`(out, in)` or :math:`(in,)`, of any float type. It is cast to
            the input's.
        bias (Tensor, optional): Shape :math:`(out,)`, :math:`(1,)` or :math:`()`, of any float
            type.
        activation (str, optional): ``"relu"``, ``"gelu"`` (the tanh form), ``"gelu_erf"`` or
            ``"silu"``.

    Returns:
        Tensor of shape :math:`(*, out)`, or :math:`(*)` for a weight with one axis, with the type
        of `input`.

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
    input, weight, bias = autocast("ops.dense", input, weight, bias)
    return apply_dense(input, weight, bias, activation)


def apply_dense(
    input: Tensor, weight: Tensor, bias: Tensor | None, activation: str | None
) -> Tensor:
    """dense, once mixed precision has chosen the types."""
    require_tensor("dense", "input", input)
    if input.dtype in _BUILT_IN_TYPES and activation is None:
        return _built_in_dense(input, weight, bias)
    require_float("dense", "input", input)
    require_float("dense", "weight", weight)
    if bias is not None:
        require_float("dense", "bias", bias)
    _check_shapes(input.shape, weight.shape)
    if not is_compiling():
        # A graph casts the inputs of a Cell with `to_float` itself.
        input = cast(input, enclosing_float_type() or input.dtype)

    # Our product takes no half types, and MindSpore's no bfloat16.
    is_ours = runs_cpu_kernels()
    dtype = compute_type(input) if is_ours or input.dtype == ms.bfloat16 else input.dtype
    x, matrix = cast(input, dtype), cast(cast(weight, input.dtype), dtype)
    apply = _with_own_product if is_ours else _with_built_in_product
    if has_rank(weight, 2):
        return cast(apply(x, matrix, _for_any_width(bias, matrix), activation), input.dtype)
    # One row, or a rank that only the running graph knows.
    rows = as_matrix(matrix)
    out = apply(x, rows, _for_any_width(bias, rows), activation)
    return cast(glue.reshape_result(out, leading_sizes(x) + leading_sizes(matrix)), input.dtype)


def dense_by_columns(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`x @ weight + bias`, for a weight (in, out). That is dense's gradient by its input."""
    x, weight, bias = autocast("ops.dense", x, weight, bias)
    if not runs_cpu_kernels():
        return apply_dense(x, glue.swap_axes(weight, 0, 1), bias, None)
    wide = compute_type(x)
    product = launch("DenseInputGrad", "dense", {}, cast(x, wide), cast(weight, wide))
    return cast(add_bias("dense", product, bias, "NHWC", None), result_type(x))


def _for_any_width(bias: Tensor | None, matrix: Tensor) -> Tensor | None:
    """Broadcasts a bias of which a dynamic graph cannot yet tell whether it is shared."""
    if bias is None or not is_compiling() or has_rank(bias, 0):
        return bias
    if ops.isconstant(bias.shape) and (bias.shape != (1,) or ops.isconstant(matrix.shape[0])):
        return bias
    wide = widened(bias)
    return wide + ops.zeros((matrix.shape[0],), wide.dtype)


def _with_built_in_product(
    x: Tensor, matrix: Tensor, bias: Tensor | None, activation: str | None
) -> Tensor:
    return from_rows(_finish(product_rows(x, matrix), matrix.shape[0], bias, activation), x)


def _with_own_product(
    x: Tensor, matrix: Tensor, bias: Tensor | None, activation: str | None
) -> Tensor:
    # bias_add's kernels need two axes.
    may_be_vector = has_unknown_rank(x.shape) or len(x.shape) == 1
    batch, width = as_rows(x) if may_be_vector else x, matrix.shape[0]
    if activation is None and bias is not None and not _is_shared(bias, width):
        out = launch("Dense", "dense", {}, batch, matrix, as_parameter(bias, x))
    else:
        out = _finish(launch("Dense", "dense", {}, batch, matrix), width, bias, activation)
    return from_rows(out, x) if may_be_vector else out


def _finish(product: Tensor, width: Any, bias: Tensor | None, activation: str | None) -> Tensor:
    """Adds the bias, and applies the activation."""
    if bias is None and activation is None:
        return product
    if bias is None:
        bias = ops.zeros((width,), ms.float32)
    elif _is_shared(bias, width):
        # The whole product is a single channel.
        single, column = glue.reshape(widened(bias), (1,)), glue.reshape(product, (product.size, 1))
        return glue.reshape_result(
            add_bias("dense", column, single, "NHWC", activation), product.shape
        )
    return add_bias("dense", product, bias, "NHWC", activation)


def _is_shared(bias: Tensor, width: Any) -> bool:
    """Whether one bias serves several outputs."""
    if has_rank(bias, 0):
        return True
    shape = bias.shape
    return ops.isconstant(shape) and shape == (1,) and ops.isconstant(width) and width != 1


def _built_in_dense(input: Tensor, weight: Any, bias: Any) -> Tensor:
    for argument, value in (("weight", weight), ("bias", input if bias is None else bias)):
        require_tensor("dense", argument, value)
        if value.dtype != input.dtype:
            fail("TypeError", "dense: ", argument, " must have input's type ",
                 input.dtype, ", got ", value.dtype)  # fmt: skip
    _check_shapes(input.shape, weight.shape)
    return _built_in(input, weight, bias)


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
        if type(activation) in _GELUS:
            return {"tanh": "gelu", "none": "gelu_erf"}.get(activation.approximate)
        if type(activation) is nn.ReLU and type(activation.relu) is not ops.ReLU:
            return None
        return _FUSABLE.get(type(activation))


class Dense(nn.Dense):
    """:class:`mindspore.nn.Dense` on :func:`ms_ops.dense`, with the same arguments and checkpoints.

    A relu, gelu or silu `activation` is fused with the bias. Any other is applied afterwards.
    """

    fused_activation = _FusedActivation()
    #: The type in which AMP level O1 has asked it to compute.
    amp_dtype = None

    def construct(self, x: Tensor) -> Tensor:
        require_tensor("dense", "input", x)
        fused = self.fused_activation if is_float(x) else None
        bias = self.bias if self.has_bias else None
        dtype = auto_type("nn.Dense", x, self.weight)
        if dtype is None:
            out = call_in_type(self.amp_dtype, apply_dense, x, self.weight, bias, fused)
        elif bias is None:
            out = apply_dense(cast_float(x, dtype), self.weight, None, fused)
        else:
            # Under level "auto" the base class narrows its product, but not its bias.
            product = apply_dense(cast_float(x, dtype), self.weight, None, None)
            product, bias = autocast("ops.BiasAdd", product, bias)
            out = from_rows(add_bias("dense", as_rows(product), bias, "NHWC", fused), product)
        if fused is not None or not self.activation_flag:
            return out
        # The base class shows its activation a matrix, which matters to one that has an axis.
        return from_rows(self.activation(as_rows(out)), out, is_saved=True)


def _check_shapes(shape: Any, weight_shape: Any) -> None:
    """What a dynamic graph hides here, the matrix product checks when it runs."""
    if has_unknown_rank(weight_shape):
        return
    if len(weight_shape) not in (1, 2):
        fail("ValueError", "dense: weight must have 1 or 2 axes, got ", len(weight_shape))
    if has_unknown_rank(shape):
        return
    if len(shape) == 0:
        fail("ValueError", "dense: input must have 1 or more axes, got 0")
    given, wanted = shape[-1], weight_shape[-1]
    if ops.isconstant(given) and ops.isconstant(wanted) and given != wanted:
        fail(
            "ValueError", f"dense: the last axis of input must match weight's {wanted}, got {given}"
        )


self_check.declare("dense", dense, [[[1, 2]], [[3, 4]], [5]], [[16]], [[3, 4]])
twins.declare(
    twins.Function("ops.dense", amp_as=["Dense"]),
    twins.Function("mint.nn.functional.linear", amp_as=["Dense"]),
    twins.Layer(
        "nn.Dense",
        bypassed={
            "matmul": ops.MatMul(transpose_b=True),
            "bias_add": ops.BiasAdd(),
            "reshape": ops.Reshape(),
            "shape_op": ops.Shape(),
            "activation.relu": ops.ReLU(),
        },
        amp_as=["MatMul"],
    ),
    twins.Layer("mint.nn.Linear", bypassed={"dense": ops.Dense()}, amp_as=["Dense"]),
    changes="A fused relu keeps NaN. On CPU the weight's gradient does not drift with the batch "
    "size.",
)
