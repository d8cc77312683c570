"""The twins of the convolutions in `mindspore.ops`, and the table's row for all of them."""

from __future__ import annotations

from typing import Any

from mindspore import Tensor, ops

from ... import _twins as twins
from ..._runtime.cpu_only import runs_cpu_kernels
from ..._runtime.mixed_precision import auto_type
from . import settings
from .mixed_precision import convolve_then_add_bias

_built_in_1d, _built_in_2d, _built_in_3d = ops.conv1d, ops.conv2d, ops.conv3d


def _conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    pad_mode: str = "valid",
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    if not runs_cpu_kernels():
        return _built_in_1d(input, weight, bias, stride, pad_mode, padding, dilation, groups)
    options = settings.as_in_ops("conv1d", 1, stride, pad_mode, padding, dilation, groups)
    dtype = auto_type("ops.conv1d", input, weight)
    return convolve_then_add_bias(input, weight, bias, "conv1d", "Conv", options, dtype, None)


def _conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    pad_mode: str = "valid",
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    if not runs_cpu_kernels():
        return _built_in_2d(input, weight, bias, stride, pad_mode, padding, dilation, groups)
    options = settings.as_in_ops("conv2d", 2, stride, pad_mode, padding, dilation, groups)
    dtype = auto_type("ops.conv2d", input, weight)
    return convolve_then_add_bias(input, weight, bias, "conv2d", "Conv", options, dtype, None)


def _conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    pad_mode: str = "valid",
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    if not runs_cpu_kernels():
        return _built_in_3d(input, weight, bias, stride, pad_mode, padding, dilation, groups)
    options = settings.as_in_ops("conv3d", 3, stride, pad_mode, padding, dilation, groups)
    dtype = auto_type("ops.conv3d", input, weight)
    return convolve_then_add_bias(input, weight, bias, "conv3d", "Conv", options, dtype, None)


def _layer(name: str, attribute: str, primitive: str, **others: Any) -> twins.Layer:
    bypassed = {
        attribute: twins.is_plain(primitive),
        "bias_add": twins.is_plain("BiasAdd"),
        **others,
    }
    return twins.Layer(f"nn.{name}", bypassed, amp_as=[primitive], is_for_cpu=True)


def _mint_layer(axes: int) -> twins.Layer:
    bypassed = {f"conv{axes}d": twins.is_plain(f"Conv{axes}D")}
    return twins.Layer(f"mint.nn.Conv{axes}d", bypassed, amp_as=[f"Conv{axes}DExt"])


_AS_IMAGE = {"expand_dims": twins.is_plain("ExpandDims"), "squeeze": twins.is_plain("Squeeze")}
_BY_GROUP = {
    "concat": twins.is_plain("Concat"),
    "split_0": twins.is_plain("Split"),
    "split_1": twins.is_plain("Split"),
}

twins.declare(
    twins.Function("ops.conv1d", _conv1d, amp_as=["Conv2D"]),
    twins.Function("ops.conv2d", _conv2d, amp_as=["Conv2D"]),
    twins.Function("ops.conv3d", _conv3d, amp_as=["Conv3D"]),
    _layer("Conv1d", "conv2d", "Conv2D", **_AS_IMAGE),
    _layer("Conv2d", "conv2d", "Conv2D"),
    _layer("Conv3d", "conv3d", "Conv3D", **_BY_GROUP),
    _layer("Conv1dTranspose", "conv2d_transpose", "Conv2DBackpropInput", **_AS_IMAGE),
    _layer("Conv2dTranspose", "conv2d_transpose", "Conv2DTranspose"),
    _layer("Conv3dTranspose", "conv3d_transpose", "Conv3DTranspose"),
    changes="On CPU they take every float type, and gradients do not drift. On GPU they stay "
    "MindSpore's. By hand, call `ms_ops.conv2d` and the like, which have mint's arguments.",
)
twins.declare(
    *(twins.Function(f"mint.nn.functional.conv{n}d", amp_as=[f"Conv{n}DExt"]) for n in (1, 2, 3)),
    twins.Function("mint.nn.functional.conv_transpose2d", amp_as=["ConvTranspose2D"]),
    *map(_mint_layer, (1, 2, 3)),
    twins.Layer("mint.nn.ConvTranspose2d", amp_as=["ConvTranspose2D"]),
    changes="They run on CPU and GPU.",
)
