"""Gradients of out = A(value, locations, weights), which is linear in the value and in the weights.

Each kernel takes directions, and then works with A differentiated by the locations along all of
them. A gradient by the locations is one more direction, so the two kernels close on each other.
"""

from __future__ import annotations

from typing import Any

from mindspore import Tensor

from . import Gradients, Kernels, Rule

_NONE_FOR_THE_LEVELS = (None, None)


def rules(kernels: Kernels) -> dict[str, Rule]:
    widened = kernels.widened
    attend = kernels("DeformableAttention")
    differentiate = kernels("DeformableAttentionGrad")

    def attend_gradients(count: int, dy: Tensor, *operands: Tensor) -> Gradients:
        """Of sum(dy * attend(*operands)), by the first three operands and the first `count`
        directions."""
        point, directions = operands[:5] + (dy,), operands[5:]
        gradients = differentiate(*(point + directions))
        for index in range(count):
            others = directions[:index] + directions[index + 1 :]
            gradients += (differentiate(*(point + others))[1],)
        return gradients

    def attend_rule(*arguments: Tensor) -> Gradients:
        operands, dy = arguments[:-2], arguments[-1]
        found = attend_gradients(len(operands) - 5, dy, *operands)
        return found[:3] + _NONE_FOR_THE_LEVELS + found[3:]

    def differentiate_rule(*arguments: Any) -> Gradients:
        # Each of the three results, times its own gradient, is sum(dy * A) with one change: another
        # value, one more direction, or other weights. The steps run in the compute type, so that
        # half types are rounded once.
        value, locations, weights = [widened(each) for each in arguments[:3]]
        dvalue, dlocations, dweights = [widened(each) for each in arguments[-1]]
        dy, directions = widened(arguments[5]), tuple([widened(each) for each in arguments[6:-2]])
        shared, count = arguments[3:5] + directions, len(directions)
        with_dvalue = (dvalue, locations, weights) + shared
        with_dlocations = (value, locations, weights) + shared + (dlocations,)
        with_dweights = (value, locations, dweights) + shared

        via_value = attend_gradients(count, dy, *with_dvalue)
        via_locations = attend_gradients(count, dy, *with_dlocations)
        via_weights = attend_gradients(count, dy, *with_dweights)
        gradients = (
            via_locations[0] + via_weights[0],
            via_value[1] + via_locations[1] + via_weights[1],
            via_value[2] + via_locations[2],
        )
        ddy = attend(*with_dvalue) + attend(*with_dlocations) + attend(*with_dweights)
        ddirections = [
            via_value[i] + via_locations[i] + via_weights[i] for i in range(3, 3 + count)
        ]
        return gradients + _NONE_FOR_THE_LEVELS + (ddy,) + tuple(ddirections)

    return {
        "DeformableAttention": Rule(attend_rule),
        "DeformableAttentionGrad": Rule(differentiate_rule),
    }
