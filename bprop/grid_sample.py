"""Gradients of out = S(image, grid), which is linear in the image.

Each kernel takes directions, and then works with S differentiated by the grid along all of them.
A gradient by the grid is one more direction, so the three kernels close on each other.
"""

from __future__ import annotations

from typing import Any

from mindspore import Tensor

from . import Gradients, Kernels, Rule


def rules(kernels: Kernels) -> dict[str, Rule]:
    wanted, wanted_results = kernels.wanted, kernels.options.get("wanted_results", (True, True))
    sample = kernels("GridSample")
    grid_grad = kernels("GridSampleGridGrad")
    both_grads = kernels("GridSampleGrad")
    # The fill value does not depend on the image, so the image's gradient is that of zero padding.
    has_fill = kernels.options["padding_mode"] == "constant"
    input_grad = kernels("GridSampleInputGrad", **({"padding_mode": "zeros"} if has_fill else {}))

    def of_directions(
        image: Tensor, grid: Tensor, dy: Tensor, fill: Any, count: int, *directions: Tensor
    ) -> Gradients:
        """Of sum(dy * S along the directions), by the first `count` of them. Those are the kernel's
        last operands."""
        gradients: Gradients = ()
        for index in range(count):
            others = directions[:index] + directions[index + 1 :]
            is_wanted = wanted[len(wanted) - count + index]
            gradients += (grid_grad(image, grid, dy, fill, *others) if is_wanted else None,)
        return gradients

    def sample_rule(image: Tensor, grid: Tensor, fill: Any, *rest: Tensor) -> Gradients:
        directions, dy = rest[:-2], rest[-1]
        dimage = input_grad(image, grid, dy, *directions) if wanted[0] else None
        dgrid = grid_grad(image, grid, dy, fill, *directions) if wanted[1] else None
        return (dimage, dgrid, None) + of_directions(
            image, grid, dy, fill, len(directions), *directions
        )

    def fused_rule(image: Tensor, grid: Tensor, fill: None, out: Tensor, dy: Tensor) -> Gradients:
        return both_grads(image, grid, dy)

    def input_grad_rule(
        image: Tensor, grid: Tensor, dy: Tensor, fill: None, *rest: Tensor
    ) -> Gradients:
        directions, weights = rest[:-2], rest[-1]
        dgrid = grid_grad(weights, grid, dy, *directions) if wanted[1] else None
        ddy = sample(weights, grid, *directions) if wanted[2] else None
        return (None, dgrid, ddy, None) + of_directions(
            weights, grid, dy, None, len(directions), *directions
        )

    def grid_grad_rule(
        image: Tensor, grid: Tensor, dy: Tensor, fill: Any, *rest: Tensor
    ) -> Gradients:
        # The result's gradient is one more direction.
        count, directions = len(rest) - 2, rest[:-2] + (rest[-1],)
        dimage = input_grad(image, grid, dy, *directions) if wanted[0] else None
        dgrid = grid_grad(image, grid, dy, fill, *directions) if wanted[1] else None
        ddy = sample(image, grid, fill, *directions) if wanted[2] else None
        return (dimage, dgrid, ddy, None) + of_directions(image, grid, dy, fill, count, *directions)

    def one_after_the_other(
        image: Tensor, grid: Tensor, dy: Tensor, fill: Any, *directions: Tensor
    ) -> Gradients:
        dimage = input_grad(image, grid, dy, *directions) if wanted_results[0] else None
        return dimage, grid_grad(image, grid, dy, fill, *directions) if wanted_results[1] else None

    is_plain = not has_fill and len(wanted) == 3
    return {
        "GridSample": Rule(
            sample_rule, has_separate_kernels=True, fused=fused_rule if is_plain else None
        ),
        "GridSampleInputGrad": Rule(input_grad_rule, has_separate_kernels=True),
        "GridSampleGridGrad": Rule(grid_grad_rule, has_separate_kernels=True),
        "GridSampleGrad": Rule(composition=one_after_the_other),
    }
