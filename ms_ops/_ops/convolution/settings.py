"""From the arguments of PyTorch's and of MindSpore's convolutions to the kernels' options."""

from __future__ import annotations

import functools
import math
from typing import Any

from ..._runtime.call import python_value
from ..._runtime.compiling import constexpr

#: The kernels' options (aot_kernels/convolution/convolution.h).
Options = dict[str, Any]
Sizes = tuple[int, ...]

PER_AXIS = ("stride", "dilation", "padding_before", "padding_after", "output_padding")
_LARGEST = 2**31 - 1
#: The options travel as the sizes of an empty array, and NumPy limits their product.
_LARGEST_PRODUCT = 2**57


def _sizes(name: str, argument: str, value: Any, count: int, least: int) -> Sizes:
    values = tuple(map(python_value, value if isinstance(value, (tuple, list)) else [value]))
    expected = f"{name}: {argument} must be an int" + (f" or {count} ints" if count > 1 else "")
    if any(type(each) is not int for each in values):
        raise TypeError(f"{expected}, got {value!r}")
    if len(values) not in (1, count) or not all(least <= each <= _LARGEST for each in values):
        raise ValueError(f"{expected} from {least} to {_LARGEST}, got {value!r}")
    return values * (count // len(values))


@functools.lru_cache(maxsize=1024)
def _options(name: str, groups: int, same: bool, *per_axis: Sizes) -> Options:
    options: Options = {"spatial_axes": len(per_axis[0]), "groups": groups, "same": same}
    for option, values in zip(PER_AXIS, per_axis):
        options.update({f"{option}_{axis}": value for axis, value in enumerate(values)})
    if math.prod(filter(None, options.values())) > _LARGEST_PRODUCT:
        raise ValueError(f"{name}: the options' product must be at most 2^57, got {options}")
    return options


def _common(name: str, axes: int, stride: Any, dilation: Any, groups: Any) -> tuple[Any, ...]:
    if isinstance(groups, (tuple, list)):
        raise TypeError(f"{name}: groups must be an int, got {groups!r}")
    return (
        _sizes(name, "stride", stride, axes, 1),
        _sizes(name, "dilation", dilation, axes, 1),
        _sizes(name, "groups", groups, 1, 1)[0],
    )


@constexpr
def as_in_pytorch(
    name: str, axes: int, stride: Any, padding: Any, dilation: Any, groups: Any
) -> Options:
    stride, dilation, groups = _common(name, axes, stride, dilation, groups)
    word = padding if isinstance(padding, str) else None
    if word not in (None, "same", "valid") or (word == "same" and max(stride) > 1):
        raise ValueError(f"{name}: padding may be 'valid', or 'same' at stride 1, got {padding!r}")
    widths = _sizes(name, "padding", 0 if word else padding, axes, 0)
    return _options(name, groups, word == "same", stride, dilation, widths, widths)


@constexpr
def transposed_as_in_pytorch(
    name: str, axes: int, stride: Any, padding: Any, output_padding: Any, groups: Any, dilation: Any
) -> Options:
    stride, dilation, groups = _common(name, axes, stride, dilation, groups)
    widths = _sizes(name, "padding", padding, axes, 0)
    extra = _sizes(name, "output_padding", output_padding, axes, 0)
    if any(size >= max(limits) for size, *limits in zip(extra, stride, dilation)):
        raise ValueError(
            f"{name}: output_padding must be below stride or dilation, got {output_padding!r}"
        )
    return _options(name, groups, False, stride, dilation, widths, widths, extra)


@constexpr
def as_in_ops(
    name: str, axes: int, stride: Any, pad_mode: Any, padding: Any, dilation: Any, groups: Any
) -> Options:
    stride, dilation, groups = _common(name, axes, stride, dilation, groups)
    widths = _sizes(name, "padding", padding, axes, 0)
    if not isinstance(pad_mode, str):
        raise TypeError(f"{name}: pad_mode must be a str, got {pad_mode!r}")
    mode = pad_mode.lower()
    if mode not in ("same", "valid", "pad"):
        raise ValueError(f"{name}: pad_mode must be 'same', 'valid' or 'pad', got {pad_mode!r}")
    if mode != "pad" and any(widths):
        raise ValueError(f"{name}: padding must be 0 unless pad_mode is 'pad', got {padding!r}")
    return _options(name, groups, mode == "same", stride, dilation, widths, widths)


def of_primitive(
    name: str, axes: int, attributes: Any, groups: int, is_transposed: bool
) -> Options:
    """Of the primitive in one of MindSpore's layers. Those of 1-D layers have two axes."""
    stride, dilation = (
        attributes.get(f"{each}s", attributes[each])[-axes:] for each in ("stride", "dilation")
    )
    widths = (attributes.get("pad_list") or attributes["pad"])[-2 * axes :]
    mode, extra = attributes["pad_mode"].lower(), attributes.get("output_padding", (0, 0))[-axes:]
    if is_transposed and mode == "valid":
        # Each input then has at least a stride's worth of results.
        windows = zip(attributes["kernel_size"][-axes:], stride, dilation)
        extra = tuple(max(step - (size - 1) * gap - 1, 0) for size, step, gap in windows)
    return _options(
        name, groups, mode == "same", stride, dilation, widths[::2], widths[1::2], extra
    )


@constexpr
def per_axis(options: Options, option: str) -> Sizes:
    return tuple(options.get(f"{option}_{axis}", 0) for axis in range(options["spatial_axes"]))
