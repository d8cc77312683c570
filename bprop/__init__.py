"""Gradient rules: the calculus, and nothing about devices, vmap or MindSpore's calling convention.

Each operator's module has `rules(kernels)`, which returns a rule for each kernel by name. A rule
takes the kernel's operands, its output and the output's gradient (tuples, if there are several),
and returns a gradient for each operand, in any float type, or None for zero. Differentiating a
kernel that has no rule is refused.

`rules` runs as plain Python; the functions that it returns also compile into graphs. There, pass
tensors to helper functions and not tuples: a graph shares one call's result between tuples of equal
types, and drops the elements that the first caller did not use.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Protocol

Rule = Callable[..., tuple[Any, ...]]


class Kernels(Protocol):
    """An operator's kernels, set up like the one that is being differentiated."""

    @property
    def options(self) -> Mapping[str, Any]:
        """Its options, as the public function gave them."""

    @property
    def mapped_axes(self) -> int:
        """How many axes vmap has put in front of every tensor, each at full size or 1."""

    @property
    def operands(self) -> int:
        """How many operands it has."""

    def __call__(self, name: str, /, **changes: Any) -> Callable[..., Any]:
        """A function that launches the kernel `name`, with these options but for `changes`."""
