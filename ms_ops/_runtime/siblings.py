"""The `Kernels` that a call's rule is handed. bprop/__init__.py describes the members."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

from mindspore import Tensor

from ..bprop import Rule
from .call import KernelCall, Launch, Options

Cast = Callable[[Tensor, Any], Tensor]


@dataclasses.dataclass
class Siblings:
    call: KernelCall
    #: For each operand that the kernel is given.
    operands_wanted: tuple[bool, ...]
    bind: Callable[[KernelCall], Launch]
    cast: Cast
    widened: Callable[[Tensor], Tensor]
    zeros_like: Callable[[Tensor], Tensor]

    def __post_init__(self) -> None:
        # Before the rules read the options, this raises if the kernel finds one of them bad.
        self.gaps = self.call.gaps(len(self.operands_wanted))

    @property
    def options(self) -> Options:
        return self.call.options

    @property
    def wanted(self) -> tuple[bool, ...]:
        wanted = list(self.operands_wanted)
        for gap in self.gaps:
            wanted.insert(gap, False)
        return tuple(wanted)

    def __call__(self, name: str, /, **changes: Any) -> Launch:
        return self.bind(self.call.sibling(name, **changes))

    def declared_rule(self) -> Rule:
        """As bprop/ gives it, or an empty one."""
        return self.call.operator.rules(self).get(self.call.kernel.name, Rule())  # type: ignore[arg-type]
