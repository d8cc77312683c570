"""Gradients of out = A(value, locations, weights), which is linear in the value and in the weights.

Each kernel takes directions, and then works with A differentiated by the locations along all of
them. A gradient by the locations is one more direction, so the two kernels close on each other.
"""

from __future__ import annotations

from typing import Any

from mindspore import Tensor

from .._runtime.launch import widened
from . import Kernels, Rule

_NONE_FOR_THE_LEVELS = (None, None)


def rules(kernels: Kernels) -> dict[str, Rule]:
    attend = kernels("DeformableAttention")
    differentiate = kernels("DeformableAttentionGrad")

    def by_directions(operand_count: int, *arguments: Tensor) -> tuple[Tensor, ...]:
        """Of sum(dy * A), by each direction. The arguments are `differentiate`'s."""
        gradients: tuple[Tensor, ...] = ()
        for index in range(6, operand_count):
            gradients += (differentiate(*(arguments[:index] + arguments[index + 1 :]))[1],)
        return gradients

    def attend_rule(*arguments: Tensor) -> tuple[Tensor | None, ...]:
        operands = arguments[:5] + (arguments[-1],) + arguments[5:-2]
        found = differentiate(*operands)
        return found + _NONE_FOR_THE_LEVELS + by_directions(len(operands), *operands)

    def differentiate_rule(*arguments: Any) -> tuple[Tensor | None, ...]:
        # The three gradients, times their own gradients, add up to sum(dy * (A1 + A2 + A3)), where
        # A1 has another value, A2 one more direction and A3 other weights. The steps run in the
        # compute type, so that half types are rounded once.
        value, locations, weights = (
            widened(arguments[0]),
            widened(arguments[1]),
            widened(arguments[2]),
        )
        levels, dy, dout = arguments[3:5], widened(arguments[5]), arguments[-1]
        directions = tuple([widened(each) for each in arguments[6:-2]])
        first = (widened(dout[0]), locations, weights) + levels
        second = (value, locations, weights) + levels
        third = (value, locations, widened(dout[2])) + levels
        further = directions + (widened(dout[1]),)

        rest, more = (dy,) + directions, (dy,) + further
        a, b, c = (
            differentiate(*(first + rest)),
            differentiate(*(second + more)),
            differentiate(*(third + rest)),
        )
        by_dy = (
            attend(*(first + directions))
            + attend(*(second + further))
            + attend(*(third + directions))
        )
        gradients = (b[0] + c[0], a[1] + b[1] + c[1], a[2] + b[2]) + _NONE_FOR_THE_LEVELS + (by_dy,)

        count = 6 + len(directions)
        u, v, w = (
            by_directions(count, *(first + rest)),
            by_directions(count, *(second + more)),
            by_directions(count, *(third + rest)),
        )
        return gradients + tuple(
            [u[index] + v[index] + w[index] for index in range(len(directions))]
        )

    return {
        "DeformableAttention": Rule(attend_rule),
        "DeformableAttentionGrad": Rule(differentiate_rule),
    }
