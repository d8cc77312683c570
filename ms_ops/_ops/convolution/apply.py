"""Runs a convolution whose options are known, on our kernels or on MindSpore's."""

from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore import Tensor, ops

from ..._abi.library import Spec
from ..._mindspore.amp import enclosing_float_type
from ..._runtime import glue
from ..._runtime.arguments import compute_type, require_float, targets_gpu
from ..._runtime.call import KernelCall, Operator
from ..._runtime.compiling import fail, has_unknown_rank, is_compiling
from ..._runtime.cpu_only import runs_cpu_kernels
from ..._runtime.launch import cast, launcher
from ...bprop.convolution import rules
from ..bias_add import add_bias
from ..matrix_product import has_rank
from . import built_in
from .settings import PER_AXIS, Options, constexpr

# The bias's gradient is bias_add's kernel, which is handed all the options of both.
_OPERATOR = Operator(
    rules,
    rule_options=(
        *("data_format", "activation", "order", "spatial_axes", "groups", "same"),
        *(f"{option}_{axis}" for option in PER_AXIS for axis in range(3)),
    ),
)
launch = launcher(_OPERATOR, follows_to_float=False)


def convolve(
    input: Tensor, weight: Tensor, bias: Tensor | None, name: str, kernel: str, options: Options
) -> Tensor:
    """`kernel` is "Conv" or "ConvTranspose", and errors name the function `name`."""
    require_float(name, "input", input)
    require_float(name, "weight", weight)
    if bias is not None:
        require_float(name, "bias", bias)
    # A graph casts the inputs of a Cell with `to_float` itself.
    result_type = input.dtype if is_compiling() else enclosing_float_type() or input.dtype
    # Our kernels take no half types, and cuDNN through MindSpore no bfloat16.
    is_ours = runs_cpu_kernels()
    is_half = not is_ours and input.dtype == ms.float16 and weight.dtype == ms.float16
    dtype = ms.float16 if is_half else compute_type(input)
    x, filters = cast(input, dtype), cast(weight, dtype)
    addend = None if bias is None else cast(bias, compute_type(input) if targets_gpu() else dtype)
    apply, rank = _on_our_kernels if is_ours else _on_built_ins, options["spatial_axes"] + 2
    if not has_unknown_rank(x.shape) and not has_rank(x, rank - 1):
        return cast(apply(x, filters, addend, name, kernel, options), result_type)
    # No batch axis, or a rank that only the running graph knows.
    added = int(len(x.shape) == rank - 1)
    batch = glue.reshape(x, ((1,) + x.shape)[1 - added :])
    out = apply(batch, filters, addend, name, kernel, options)
    return cast(glue.reshape_result(out, out.shape[added:]), result_type)


def _on_our_kernels(
    x: Tensor, weight: Tensor, bias: Tensor | None, name: str, kernel: str, options: Options
) -> Tensor:
    return launch(kernel, name, options, x, weight, bias)


def _on_built_ins(
    x: Tensor, weight: Tensor, bias: Tensor | None, name: str, kernel: str, options: Options
) -> Tensor:
    shapes = (x.shape, weight.shape) + (() if bias is None else (bias.shape,))
    shape = _checked_shape(name, kernel, options, shapes) if ops.isconstant(shapes) else None
    if shape is not None and 0 in shape:
        return glue.zeros_from(shape, x, weight)
    if x.dtype == ms.float64:
        fail("TypeError", name, ": float64 needs the CPU target, since MindSpore's GPU lacks it")
    if shape is not None and 0 in weight.shape:
        out = glue.zeros_from(shape, x, weight)
    elif is_compiling():
        out = built_in.in_graph(kernel, options, x, weight)
    else:
        call = KernelCall.on_current_device(_OPERATOR, kernel, name, options)
        out = built_in.eagerly(call)(x, weight)
    if bias is None:
        return out
    return add_bias(name, out, bias, "NCHW", None) if targets_gpu() else _add_bias(out, bias)


@constexpr
def _checked_shape(name: str, kernel: str, options: Options, shapes: Any) -> tuple[int, ...]:
    """The result's. The kernel's rules raise the same errors on every device."""
    call = KernelCall.on_current_device(_OPERATOR, kernel, name, options)
    header = call.header(["float32"] * len(shapes))
    return call.infer([header, *(Spec(shape, "float32") for shape in shapes)])[0].shape


_add_bias = ops.BiasAdd()
