"""Runs and differentiates a rule's composition of other operators in place of its kernel.

The functions here take their operands as one tuple. Neither vmap nor a graph that is handed a
function at compile time can take one of `*operands`.
"""

from __future__ import annotations

import dataclasses
from typing import Any

import mindspore as ms
from mindspore import Tensor, ops

from .._abi.library import RESULT_MASK
from . import devices
from .call import Launch
from .siblings import Cast, Siblings

_vjp = ops.GradOperation(get_all=True, sens_param=True)


def in_place_of_kernel(siblings: Siblings, dtype: Any, is_recorded: bool) -> Launch | None:
    """The composition, if it must run a call whose first operand has this type. An eager call that
    `is_recorded` for a backward pass needs it if the rule has no gradients of its own."""
    call, rule = siblings.call, siblings.declared_rule()
    has_kernel = call.kernel.library is call.library
    if not rule.composition:
        if not has_kernel:
            raise devices.lacks_kernel(call.library, call.kernel.name)
        return None
    if has_kernel and dtype not in rule.composed_types and (rule.gradients or not is_recorded):
        return None
    of_wanted, mask = _wanted_results(siblings), call.options.get(RESULT_MASK, ())
    unwanted = tuple(index for index, is_wanted in enumerate(mask) if not is_wanted)

    def run(operands: tuple[Tensor, ...]) -> Any:
        results = of_wanted(operands)
        for index in unwanted:
            results = results[:index] + (None,) + results[index:]
        return results

    return run


def gradients(siblings: Siblings) -> Launch:
    """As a rule's, for a graph, and with no None for an absent operand."""
    function, indices = _wanted_results(siblings), _wanted_indices(siblings)

    def unpacked(*operands: Tensor) -> Any:
        return function(operands)

    def of_composition(*arguments: Any) -> tuple[Tensor, ...]:
        dout = arguments[-1]
        wanted_dout = dout if indices is None else tuple([dout[index] for index in indices])
        return _vjp(unpacked)(*(arguments[:-2] + (wanted_dout,)))

    return of_composition


def _wanted_indices(siblings: Siblings) -> tuple[int, ...] | None:
    mask = siblings.options.get(RESULT_MASK)
    return mask and tuple(index for index, is_wanted in enumerate(mask) if is_wanted)


def _wanted_results(siblings: Siblings) -> Launch:
    """From the kernel's operands, with their vmap axes, to the results that its mask names."""
    one_item = dataclasses.replace(siblings, call=dataclasses.replace(siblings.call, vmap_axes=0))
    compose: Any = one_item.declared_rule().composition
    gaps, indices = siblings.gaps, _wanted_indices(siblings)

    def of_item(operands: Any) -> Any:
        for gap in gaps:
            operands = operands[:gap] + (None,) + operands[gap:]
        results = compose(*operands)
        return results if indices is None else tuple([results[index] for index in indices])

    function: Launch = of_item
    for _ in range(siblings.call.vmap_axes):
        function = _over_first_axis(function, siblings.cast)
    return function


def _over_first_axis(function: Launch, cast: Cast) -> Launch:
    """Each operand has that axis at full size or 1."""

    def mapped(operands: tuple[Tensor, ...]) -> Any:
        size = 1
        for operand in operands:
            size = size if operand.shape[0] == 1 else operand.shape[0]
        return ms.vmap(function)(tuple([_repeated(each, size, cast) for each in operands]))

    return mapped


def _repeated(tensor: Tensor, size: int, cast: Cast) -> Tensor:
    # A graph cannot broadcast bfloat16.
    movable = cast(tensor, ms.float32) if tensor.dtype == ms.bfloat16 else tensor
    return cast(ops.broadcast_to(movable, (size,) + tensor.shape[1:]), tensor.dtype)
