"""Launches kernels by name, eagerly or into a graph, with their gradient and vmap rules attached."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor, ops

from . import _devices
from ._autodiff import make_bprop, without_scratch
from ._batching import Launch, make_vmap_rule
from ._library import Kernel
from ._primitive import KernelPrimitive, errors_named, type_name
from ._tensors import fail
from .bprop import Kernels, Rule

Options = dict[str, Any]
Rules = Callable[[Kernels], dict[str, Rule]]

# Graphs carry only plain constants, so they know an operator's rules by the name of their module.
_rules: dict[str, Rules] = {}
_primitives: dict[tuple[Any, ...], tuple[KernelPrimitive, Tensor, bool]] = {}


def launcher(rules: Rules) -> Launch:
    """Gives an operator its `launch(kernel, options, *operands)`.

    `options` holds Python values under the names that the kernels declare, and the library checks
    them. Two names are special: "function" replaces the name in error messages, and
    "deterministic" is filled in from MindSpore's setting.
    """
    operator = rules.__module__
    _rules[operator] = rules

    def launch(kernel: str, options: Options, *operands: Tensor) -> Any:
        if not ops.isconstant(options):
            fail("TypeError", "ms_ops: the options of ", kernel, " must be known when the graph ",
                 "compiles, but one is a variable; pass Python constants")  # fmt: skip
        return _launch(operator, kernel, options, 0, False, operands)

    return launch


def _launch(
    operator: str,
    kernel: str,
    options: Options,
    mapped_axes: int,
    keep_scratch: bool,
    operands: tuple[Tensor, ...],
) -> Any:
    primitive, header, has_scratch = _find_primitive(
        operator, kernel, options, mapped_axes, len(operands), operands[0].dtype
    )
    outputs = primitive(header, *operands)
    return without_scratch(outputs) if has_scratch and not keep_scratch else outputs


def _bind(operator: str, kernel: str, options: Options, mapped_axes: int, raw: bool) -> Launch:
    def launch(*operands: Tensor) -> Any:
        return _launch(operator, kernel, options, mapped_axes, raw, operands)

    return launch


class _Siblings:
    """The `Kernels` that a primitive's gradient rule is handed."""

    def __init__(self, operator: str, options: Options, mapped_axes: int, operands: int) -> None:
        self._operator = operator
        self.options, self.mapped_axes, self.operands = options, mapped_axes, operands

    def __call__(self, name: str, /, **changes: Any) -> Launch:
        return _bind(self._operator, name, {**self.options, **changes}, self.mapped_axes, False)


# The device target and determinism can change between two compilations with the same arguments.
@ms.constexpr(reuse_result=False, check=False)
def _find_primitive(
    operator: str, name: str, options: Options, mapped_axes: int, operands: int, dtype: Any
) -> tuple[KernelPrimitive, Tensor, bool]:
    kernel = _devices.current_library().kernels[name]
    if "deterministic" in kernel.options:
        options = {**options, "deterministic": ms.get_context("deterministic") == "ON"}
    # By repr, since 1 equals True and a bad value need not be hashable.
    key = (kernel, repr(options), mapped_axes, operands, dtype)
    found = _primitives.get(key)
    if found is None:
        found = _make_primitive(operator, kernel, options, mapped_axes, operands, type_name(dtype))
        _primitives[key] = found
    return found


def _make_primitive(
    operator: str, kernel: Kernel, options: Options, mapped_axes: int, operands: int, dtype: str
) -> tuple[KernelPrimitive, Tensor, bool]:
    function = options.get("function", kernel.function)
    with errors_named(kernel, function):
        header = kernel.header(options, mapped_axes, operands, dtype)
    rule = _rules[operator](_Siblings(operator, options, mapped_axes, operands)).get(kernel.name)
    primitive = KernelPrimitive(
        kernel,
        function,
        operands,
        identity=f"{header.shape} {options}",
        bprop=make_bprop(kernel, function, rule, operands, mapped_axes),
        vmap_rule=make_vmap_rule(
            kernel,
            function,
            unmapped=_bind(operator, kernel.name, options, mapped_axes, True),
            mapped=_bind(operator, kernel.name, options, mapped_axes + 1, True),
        ),
    )
    header_tensor = Tensor(np.empty(header.shape, header.dtype))
    return primitive, header_tensor, kernel.library.has_scratch_output
