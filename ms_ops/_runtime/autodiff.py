"""Turns a rule of bprop/ into the gradients that MindSpore wants, for graphs and eager mode alike.

A rule gives gradients in any float type, and for each item of a vmap. Here they get their operand's
type, and are summed over the items that share the operand.
"""

from __future__ import annotations

import functools
import linecache
import sys
import types
from collections.abc import Callable
from typing import Any

import mindspore as ms
from mindspore import Tensor, ops

from ..bprop import Rule
from . import added_axis, composition, scratch
from .call import KernelCall
from .compiling import fail
from .siblings import Cast, Siblings

# A float32 sum of more terms than this may drift beyond the promised accuracy.
_LONGEST_NARROW_SUM = 128


def find_rule(siblings: Siblings) -> Rule:
    """The call's rule, with `gradients(operands, out, dout)` that match the operands."""
    rule = siblings.declared_rule()
    if rule.gradients:
        fused = rule.fused and _matching_operands(rule.fused, siblings, siblings.gaps)
        gradients = _matching_operands(rule.gradients, siblings, siblings.gaps)
        return rule._replace(gradients=gradients, fused=fused)
    if rule.composition:
        return Rule(_matching_operands(composition.gradients(siblings), siblings, ()))
    return Rule(_refusal(siblings.call))


def _matching_operands(
    raw_gradients: Callable[..., Any], siblings: Siblings, gaps: tuple[int, ...]
) -> Callable[..., Any]:
    wanted, vmap_axes, cast = siblings.operands_wanted, siblings.call.vmap_axes, siblings.cast
    places = tuple(place for place in range(len(wanted) + len(gaps)) if place not in gaps)

    def gradients(operands: tuple[Tensor, ...], out: Any, dout: Any) -> Any:
        arguments: tuple[Any, ...] = operands + (out, dout)
        for gap in gaps:
            arguments = arguments[:gap] + (None,) + arguments[gap:]
        found = raw_gradients(*arguments)
        matched: tuple[Tensor | None, ...] = ()
        for index in range(len(wanted)):
            gradient = found[places[index]] if wanted[index] else None
            if gradient is not None:
                if vmap_axes > 0:
                    gradient = _sum_over_sharing_items(gradient, operands[index], vmap_axes, cast)
                gradient = cast(gradient, operands[index].dtype)
            matched += (gradient,)
        return matched

    return gradients


def _refusal(call: KernelCall) -> Callable[..., Any]:
    message = f"{call.display_name}: derivatives of this order are not implemented"
    if call.kernel.is_in_place:
        message = f"{call.display_name}: an in-place operator has no gradient"

    def refuse(operands: Any, out: Any, dout: Any) -> Any:
        return fail("RuntimeError", message)

    return refuse


def _sum_over_sharing_items(
    gradient: Tensor, operand: Tensor, vmap_axes: int, cast: Cast
) -> Tensor:
    shared: tuple[int, ...] = ()
    items = 1
    for axis in range(vmap_axes):
        if operand.shape[axis] == 1 and gradient.shape[axis] != 1:
            shared += (axis,)
            items *= gradient.shape[axis]
    if not shared:
        return gradient
    is_wide = gradient.dtype == ms.float64 or items > _LONGEST_NARROW_SUM
    summed = cast(gradient, ms.float64 if is_wide else ms.float32)
    return ops.ReduceSum(keep_dims=True)(summed, shared)


def make_bprop(siblings: Siblings, adds_axis: bool) -> Callable[..., Any]:
    """The function that a graph calls to differentiate the primitive."""
    zeros_like, of_results = siblings.zeros_like, find_rule(siblings).gradients
    assert of_results
    if adds_axis:
        of_results = added_axis.hide_from_gradients(of_results)
    gradients = scratch.hide_from_gradients(siblings.call.kernel, of_results)

    def of_inputs(header: Tensor, operands: tuple[Tensor, ...], out: Any, dout: Any) -> Any:
        found = gradients(operands, out, dout)
        results: tuple[Tensor, ...] = (header,)
        for index in range(len(operands)):
            results += (zeros_like(operands[index]) if found[index] is None else found[index],)
        return results

    return _with_named_arguments(len(siblings.operands_wanted))(of_inputs)


@functools.cache
def _with_named_arguments(operand_count: int) -> Callable[..., Callable[..., Any]]:
    """A graph refuses `def bprop(*args)`, and compiles only functions whose source it can read."""
    names = "".join(f"input{index}, " for index in range(operand_count))
    source = (
        "def wrap(gradients):\n"
        f"    def bprop(header, {names}out, dout):\n"
        f"        return gradients(header, ({names}), out, dout)\n"
        "    return bprop\n"
    )
    module = types.ModuleType(f"{__name__}_{operand_count}")
    module.__file__ = filename = f"<{module.__name__}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    sys.modules[module.__name__] = module
    exec(compile(source, filename, "exec"), vars(module))
    return module.wrap
