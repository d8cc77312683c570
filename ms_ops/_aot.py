"""Launches kernels by name, eagerly or into a graph, with their gradient and vmap rules."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor, ops

from . import _devices
from ._amp import eager_float_type
from ._autodiff import make_bprop
from ._batching import Launch, make_vmap_rule
from ._library import Kernel
from ._primitive import Described, KernelPrimitive, describe, errors_named, type_name
from ._tensors import cast, is_float, widened
from .bprop import Kernels, Rule

Options = dict[str, Any]
# The primitive, its header tensor, and whether its last output is scratch.
Prepared = tuple[KernelPrimitive, Tensor, bool]
Rules = Callable[[Kernels], dict[str, Rule]]

# Graphs carry only plain constants, so they know an operator's rules by the name of their module.
_rules: dict[str, Rules] = {}
_primitives: dict[tuple[Any, ...], Prepared] = {}


def launcher(rules: Rules) -> Launch:
    """Gives an operator its `launch(kernel, options, *operands)`.

    `options` holds Python values under the names that the kernels declare, and the library checks
    them. Two names are special: "function" replaces the name in error messages, and
    "deterministic" is filled in from MindSpore's setting.
    """
    operator = rules.__module__
    _rules[operator] = rules

    def launch(kernel: str, options: Options, *operands: Tensor) -> Any:
        wanted = eager_float_type()
        if wanted is None or operands[0].dtype == wanted or not is_float(operands[0]):
            return _launch(operator, kernel, options, 0, False, operands)
        if _devices.current_kernel(kernel).written_input >= 0:
            # A widened copy would take the write.
            return _launch(operator, kernel, options, 0, False, operands)
        # Narrowing the results instead of the operands leaves weights and grids exact.
        wide = tuple([widened(operand) for operand in operands])
        outputs = _launch(operator, kernel, options, 0, False, wide)
        if isinstance(outputs, tuple):
            return tuple([cast(each, wanted) if is_float(each) else each for each in outputs])
        return cast(outputs, wanted)

    return launch


def _launch(
    operator: str,
    kernel: str,
    options: Options,
    mapped_axes: int,
    keep_scratch: bool,
    operands: tuple[Tensor, ...],
) -> Any:
    primitive, header, has_scratch = _prepare(operator, kernel, options, mapped_axes, *operands)
    outputs = primitive(header, *operands)
    if keep_scratch or not has_scratch:
        return outputs
    return outputs[0] if len(outputs) == 2 else outputs[:-1]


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


class _Prepare(ops.PrimitiveWithInfer):
    """`_find_primitive` as a step that a graph takes while it compiles.

    It is what `ms.constexpr` makes, but sees the operands' shapes even where they are dynamic.
    """

    def __init__(self) -> None:
        super().__init__("ms_ops_prepare")
        self.set_const_prim(True)
        self.add_prim_attr("constexpr_prim", True)
        # The device target can change between two compilations with the same arguments.
        self.add_prim_attr("forbid_reuse_result", True)

    def __call__(
        self, operator: str, name: str, options: Options, mapped_axes: int, *operands: Tensor
    ) -> Prepared:
        described = tuple([(operand.shape, operand.dtype) for operand in operands])
        return _find_primitive(operator, name, options, mapped_axes, described)

    def __infer__(self, *arguments: dict[str, Any]) -> dict[str, Any]:
        operator, name, options, mapped_axes = (each["value"] for each in arguments[:4])
        _require_constants(name, options, arguments[2]["dtype"])
        found = _find_primitive(operator, name, options, mapped_axes, describe(arguments[4:]))
        return {"dtype": None, "shape": None, "value": found}


_prepare = _Prepare()


def _require_constants(name: str, options: Options, types: Sequence[Any]) -> None:
    """A variable arrives as None, and only its type tells it from a real None."""
    for (option, value), dtype in zip(options.items(), types):
        if value is None and dtype is not None:
            function = options.get("function", _devices.current_kernel(name).function)
            raise TypeError(
                f"{function}: {option} must be known when the graph compiles, got a variable; "
                "pass a Python constant"
            )


def _find_primitive(
    operator: str, name: str, options: Options, mapped_axes: int, operands: Described
) -> Prepared:
    kernel = _devices.current_kernel(name)
    if "deterministic" in kernel.options:
        options = {**options, "deterministic": _devices.is_deterministic()}
    count, dtype = len(operands), operands[0][1]
    # By repr, since 1 equals True and a bad value need not be hashable.
    key = (kernel, repr(options), mapped_axes, count, dtype)
    found = _primitives.get(key)
    if found is None:
        found = _make_primitive(operator, kernel, options, mapped_axes, count, type_name(dtype))
        _primitives[key] = found
    # Left to MindSpore's own inference, every bad argument would be a RuntimeError.
    found[0].infer(((found[1].shape, ms.uint8),) + operands)
    return found


def _make_primitive(
    operator: str, kernel: Kernel, options: Options, mapped_axes: int, operands: int, dtype: str
) -> Prepared:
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
