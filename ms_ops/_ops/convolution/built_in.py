"""The four kernels on MindSpore's primitives, which on a GPU are cuDNN's. They add no bias.

A graph differentiates the primitives itself. An eager call is a node of ours with our rule, so it
has every order, and its saved operands survive writes and `recompute` as a kernel's do.
"""

from __future__ import annotations

import functools
from typing import Any

from mindspore import Parameter, Tensor, ops

from ..._mindspore.amp import call_exempt, exempt_from_auto
from ..._mindspore.autograd import is_recording
from ..._mindspore.convolution import GRADIENTS
from ..._runtime import autodiff, glue, tape
from ..._runtime.call import KernelCall, Launch
from ..._runtime.launch import cast, widened, zeros_like
from ..._runtime.siblings import Siblings
from .settings import Options, Sizes, constexpr, per_axis


@exempt_from_auto
def in_graph(kernel: str, options: Options, x: Tensor, weight: Tensor) -> Tensor:
    return _convolve(options, x, weight) if kernel == "Conv" else _transpose(options, x, weight)


def eagerly(call: KernelCall) -> Launch:
    if call.key not in _eager_calls:
        _eager_calls[call.key] = _make_eager_call(call)
    return _eager_calls[call.key]


_eager_calls: dict[str, Launch] = {}


def _make_eager_call(call: KernelCall) -> Launch:
    def run(*operands: Tensor) -> Tensor:
        return call_exempt(compute, operands)

    def compute(operands: tuple[Tensor, ...]) -> Tensor:
        # These primitives go on inferring from a Parameter's first shape after it has been resized.
        tensors = [x.reshape(x.shape) if isinstance(x, Parameter) else x for x in operands]
        # For the reason of `glue.reshape_result`.
        return glue.as_alias(_KERNELS[call.kernel.name](call.options, *tensors))

    @functools.cache
    def rule(wanted: tape.Wanted) -> Any:
        return autodiff.find_rule(Siblings(call, wanted, eagerly, cast, widened, zeros_like))

    function = tape.Differentiable(run, rule, zeros_like, cast)
    return lambda *operands: tape.record(function, operands) if is_recording() else run(*operands)


def _convolve(options: Options, x: Tensor, weight: Tensor) -> Tensor:
    primitive = _primitive("Conv", options, weight.shape)
    out = _like(primitive(_as_image(x), _as_image(weight)), x)
    rows, columns = _unread_windows(options)
    if rows == 0 and columns == 0:
        return out
    return out[:, :, : out.shape[2] - rows, : out.shape[3] - columns] * 1


def _transpose(options: Options, x: Tensor, weight: Tensor) -> Tensor:
    stride, extra = per_axis(options, "stride"), per_axis(options, "output_padding")
    dilation, padding = per_axis(options, "dilation"), per_axis(options, "padding_before")
    shape: tuple[int, ...] = (x.shape[0], weight.shape[1] * options["groups"])
    for i in (0, 1):
        last_start = (x.shape[2 + i] - 1) * stride[i] - 2 * padding[i]
        shape += (last_start + (weight.shape[2 + i] - 1) * dilation[i] + 1 + extra[i],)
    primitive = _primitive("ConvInputGrad", options, weight.shape)
    return primitive(_with_unread(options, x), weight, shape)


def _input_gradient(options: Options, dout: Tensor, weight: Tensor, x: Tensor) -> Tensor:
    primitive = _primitive("ConvInputGrad", options, weight.shape)
    operands = _as_image(_with_unread(options, dout)), _as_image(weight)
    # The primitives for volumes take their operands in the other order.
    return _like(primitive(*operands[:: -1 if x.ndim == 5 else 1], _as_image(x).shape), x)


def _weight_gradient(options: Options, dout: Tensor, weight: Tensor, x: Tensor) -> Tensor:
    primitive = _primitive("ConvWeightGrad", options, weight.shape)
    operands = _as_image(_with_unread(options, dout)), _as_image(x)
    return _like(primitive(*operands[:: -1 if x.ndim == 5 else 1], _as_image(weight).shape), x)


_KERNELS: dict[str, Launch] = {
    "Conv": _convolve,
    "ConvTranspose": _transpose,
    "ConvInputGrad": _input_gradient,
    "ConvWeightGrad": _weight_gradient,
}


def _as_image(tensor: Tensor) -> Tensor:
    return tensor.unsqueeze(2) if tensor.ndim == 3 else tensor


def _like(image: Tensor, x: Tensor) -> Tensor:
    return image.squeeze(2) if x.ndim == 3 else image


@constexpr
def _unread_windows(options: Options) -> Sizes:
    """An `output_padding` as large as the stride makes room for windows that have no output."""
    return tuple(
        options.get(f"output_padding_{i}", 0) // options.get(f"stride_{i}", 1) for i in (0, 1)
    )


def _with_unread(options: Options, dout: Tensor) -> Tensor:
    rows, columns = _unread_windows(options)
    return ops.pad(dout, (0, columns, 0, rows)) if rows > 0 or columns > 0 else dout


@constexpr
def _primitive(kernel: str, options: Options, weight_shape: Sizes) -> Any:
    count, _, *window = weight_shape
    stride, dilation = per_axis(options, "stride"), per_axis(options, "dilation")
    widths = [*zip(per_axis(options, "padding_before"), per_axis(options, "padding_after"))]
    if options["same"]:  # which here has a stride of 1
        totals = [(size - 1) * step for size, step in zip(window, dilation)]
        widths = [(total // 2, total - total // 2) for total in totals]
    if len(window) == 1:
        window, stride, dilation, widths = (
            [1, *window],
            (1, *stride),
            (1, *dilation),
            [(0, 0), *widths],
        )
    return _cached(
        kernel, count, tuple(window), sum(widths, ()), stride, dilation, options["groups"]
    )


@functools.lru_cache(maxsize=1024)
def _cached(kernel: str, count: int, window: Sizes, pad: Sizes, *rest: Any) -> Any:
    if kernel == "Conv" or len(window) == 3:
        kind = {"Conv": ops.Conv3D if len(window) == 3 else ops.Conv2D, **GRADIENTS[3]}[kernel]
        return kind(count, window, 1, "pad", pad, *rest)
    stride, dilation, groups = rest
    return GRADIENTS[2][kernel](
        count, window, "pad", pad, pad, 1, stride, (1, 1, *dilation), groups
    )
