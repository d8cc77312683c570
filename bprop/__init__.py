"""Gradient rules: the calculus, and nothing about devices, vmap or MindSpore's calling convention.

Each operator's module has `rules(kernels)`, which returns a `Rule` for each kernel by name.
Differentiating a kernel that has no rule is refused. An optional operand that is absent arrives as
None, and may be passed on as None.

`rules` runs as plain Python; the functions that it returns also compile into graphs. There, pass
tensors to helper functions and not tuples: a graph shares one call's result between tuples of equal
types, and drops the elements that the first caller did not use.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

from mindspore import Tensor

#: What a rule returns: a tensor or None for each operand.
Gradients = tuple[Any, ...]


class Rule(NamedTuple):
    """The flags say what eager mode must keep for the backward pass, and what it can skip."""

    #: Takes the kernel's operands, its result and the result's gradient (tuples, if there are
    #: several). Returns a gradient for each operand, in any float type, or None for zero.
    gradients: Callable[..., Gradients] | None = None
    #: If False, an operand may arrive as just its `shape` and `dtype`.
    reads_operands: bool = True
    #: If False, the result may be absent.
    reads_out: bool = False
    #: The float results that are constants to whatever follows them. Their gradients may be None.
    constant_results: tuple[int, ...] = ()
    #: The operands that no `wanted` gradient reads. Each may arrive as its `shape` and `dtype`.
    unread_operands: tuple[int, ...] = ()
    #: Whether each gradient has a costly kernel to itself, which the rule runs only if it is
    #: `wanted`. For kernels with one result.
    has_separate_kernels: bool = False
    #: For such a kernel with two operands: as `gradients`, in one launch. Eager mode uses it when
    #: both are wanted. A graph's rule cannot know that.
    fused: Callable[..., Gradients] | None = None
    #: From one vmap item's operands to the kernel's results, in other operators. It is
    #: differentiated if there are no `gradients`, and it runs on a device that lacks the kernel. A
    #: result that is not among the option `wanted_results` may be None.
    composition: Callable[..., Any] | None = None
    #: The types of the first operand for which the composition runs too.
    composed_types: tuple[Any, ...] = ()


class Kernels(Protocol):
    """An operator's kernels, set up like the one that is being differentiated."""

    #: Converts between float types, and rounds once.
    cast: Callable[[Tensor, Any], Tensor]
    #: Gives a half type as float32.
    widened: Callable[[Tensor], Tensor]
    #: Unlike MindSpore's, it takes bfloat16 on every device.
    zeros_like: Callable[[Tensor], Tensor]

    @property
    def options(self) -> Mapping[str, Any]:
        """Its options, as the public function gave them."""

    @property
    def wanted(self) -> tuple[bool, ...]:
        """For each of its operands, whether the gradient may be used. All are true in a graph,
        which drops unused kernels by itself."""

    def __call__(self, name: str, /, **changes: Any) -> Callable[..., Any]:
        """A function that launches the kernel `name`, with these options but for `changes`. If it
        has a result mask, `wanted_results` takes a bool for each result; the others are not to be
        read."""
