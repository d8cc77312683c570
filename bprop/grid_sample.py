"""Gradients of out = S(image, grid), which is linear in the image.

Each kernel takes directions, and then works with S differentiated by the grid along all of them.
A gradient by the grid is one more direction, so the three kernels close on each other.
"""

from __future__ import annotations

from mindspore import Tensor

from . import Kernels, Rule

Tensors = tuple[Tensor, ...]


def rules(kernels: Kernels) -> dict[str, Rule]:
    fills = int(kernels.options["padding_mode"] == "constant")
    wanted = kernels.wanted
    sample = kernels("GridSample")
    grid_grad = kernels("GridSampleGridGrad")
    both_grads = kernels("GridSampleGrad")
    # The fill value does not depend on the image, so the image's gradient is that of zero padding.
    without_fill = {"padding_mode": "zeros"} if fills else {}
    input_grad = kernels("GridSampleInputGrad", **without_fill)

    def by_extras(image: Tensor, grid: Tensor, dy: Tensor, extras: Tensors, more: Tensors) -> tuple:
        """By the fill value and each direction, of sum(dy * S along the directions and `more`)."""
        gradients: tuple[Tensor | None, ...] = (None,) * fills
        for index in range(fills, len(extras)):
            others = extras[:index] + extras[index + 1 :] + more
            is_wanted = wanted[len(wanted) - len(extras) + index]
            gradients += (grid_grad(image, grid, dy, *others) if is_wanted else None,)
        return gradients

    def sample_rule(image: Tensor, grid: Tensor, *rest: Tensor) -> tuple:
        extras, dy = rest[:-2], rest[-1]
        by_image = input_grad(image, grid, dy, *extras[fills:]) if wanted[0] else None
        by_grid = grid_grad(image, grid, dy, *extras) if wanted[1] else None
        return (by_image, by_grid) + by_extras(image, grid, dy, extras, ())

    def fused_rule(image: Tensor, grid: Tensor, out: Tensor, dy: Tensor) -> tuple:
        return both_grads(image, grid, dy)

    def input_grad_rule(image: Tensor, grid: Tensor, dy: Tensor, *rest: Tensor) -> tuple:
        extras, weights = rest[:-2], rest[-1]
        by_grid = grid_grad(weights, grid, dy, *extras) if wanted[1] else None
        by_dy = sample(weights, grid, *extras) if wanted[2] else None
        return (None, by_grid, by_dy) + by_extras(weights, grid, dy, extras, ())

    def grid_grad_rule(image: Tensor, grid: Tensor, dy: Tensor, *rest: Tensor) -> tuple:
        extras, direction = rest[:-2], rest[-1]
        further = extras + (direction,)
        by_image = input_grad(image, grid, dy, *further[fills:]) if wanted[0] else None
        by_grid = grid_grad(image, grid, dy, *further) if wanted[1] else None
        by_dy = sample(image, grid, *further) if wanted[2] else None
        return (by_image, by_grid, by_dy) + by_extras(image, grid, dy, extras, (direction,))

    return {
        "GridSample": Rule(
            sample_rule, has_separate_kernels=True, fused=fused_rule if len(wanted) == 2 else None
        ),
        "GridSampleInputGrad": Rule(input_grad_rule, has_separate_kernels=True),
        "GridSampleGridGrad": Rule(grid_grad_rule, has_separate_kernels=True),
    }
