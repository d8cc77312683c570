"""Says which kernel is called and how: everything about a launch but its operands."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._abi.library import RESULT_MASK, Kernel, Library, Spec
from ..bprop import Kernels, Rule
from . import devices

Options = Mapping[str, Any]
Launch = Callable[..., Any]


@dataclasses.dataclass(frozen=True)
class Operator:
    """A family of kernels that are each other's gradients."""

    rules: Callable[[Kernels], dict[str, Rule]]
    #: Options that only the rules read. The kernels declare all the others.
    rule_options: tuple[str, ...] = ()
    #: The kernels whose first operand and result have any number of leading batch axes, which the
    #: other operands lack.
    batched_kernels: tuple[str, ...] = ()
    #: By option, the values that may be written in upper or lower case, as the built-ins allow.
    in_any_case: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)
    #: Whether its launches stand between `start_burst` and `end_burst` of members.py.
    comes_in_bursts: bool = False

    def usual_spelling(self, option: str, value: Any) -> Any:
        choices = self.in_any_case.get(option, ()) if isinstance(value, str) else ()
        return next((each for each in choices if each.lower() == value.lower()), value)


def python_value(value: Any) -> Any:
    """A NumPy scalar counts as its Python value."""
    return value.item() if isinstance(value, np.generic) else value


@dataclasses.dataclass(frozen=True, eq=False)
class KernelCall:
    operator: Operator
    #: The one that serves the device target.
    library: Library
    #: That library's. If it has none, the CPU's describes the call, and a composition runs it.
    kernel: Kernel
    #: The public function or class, which error messages name.
    display_name: str
    #: Python values. A kernel ignores its siblings' options, and one that is left out is 0.
    options: Options
    #: How many axes vmap has put in front of every operand, each at full size or 1.
    vmap_axes: int = 0

    def __post_init__(self) -> None:
        declared = {*self.kernel.family_options, *self.operator.rule_options}
        if unknown := set(self.options) - declared:
            raise KeyError(f"{self.kernel.name} and its siblings declare no option {unknown.pop()}")

    @classmethod
    def on_current_device(
        cls, operator: Operator, kernel_name: str, display_name: str, options: Options
    ) -> KernelCall:
        values = {
            name: operator.usual_spelling(name, python_value(x)) for name, x in options.items()
        }
        library = devices.current_library()
        return cls(operator, library, devices.kernel_of(kernel_name, library), display_name, values)

    @functools.cached_property
    def key(self) -> str:
        """Equal for equal calls. Text, since 1 equals True and bad values may not hash."""
        target = f"{self.library.path.name}:{self.kernel.name}"
        return f"{target} {self.display_name} {self.options} {self.vmap_axes}"

    def sibling(self, kernel_name: str, **changes: Any) -> KernelCall:
        kernel = devices.kernel_of(kernel_name, self.library)
        shared = {name: value for name, value in self.options.items() if name != RESULT_MASK}
        return dataclasses.replace(self, kernel=kernel, options={**shared, **changes})

    def vmapped(self) -> KernelCall:
        return dataclasses.replace(self, vmap_axes=self.vmap_axes + 1)

    def header(self, types: Sequence[str], adds_axis: bool = False) -> Spec:
        """The empty first input, whose shape carries the options to the kernel."""
        with self._errors_renamed():
            return self.kernel.header(self.options, self.vmap_axes, len(types), types[0], adds_axis)

    def gaps(self, operand_count: int) -> tuple[int, ...]:
        """Where a None stands for each optional operand that is absent, among a rule's arguments.
        Raises if the kernel takes other options, or another number of operands."""
        with self._errors_renamed():
            header = self.kernel.header(self.options, self.vmap_axes, operand_count, "float32")
            counts = self.kernel.bind(header)
        is_given: list[bool] = []
        for argument, count in counts:
            is_given += [count == 1] if argument.most == 1 else [True] * count
        return tuple(place for place, given in enumerate(is_given) if not given)

    def given_indices(self, is_none: tuple[bool, ...]) -> tuple[int, ...]:
        """Of the operands that are not None. Raises if the kernel would misread the others."""
        given = tuple(index for index, absent in enumerate(is_none) if not absent)
        if misplaced := set(range(len(is_none))) - {*given, *self.gaps(len(given))}:
            raise TypeError(f"{self.display_name}: operand {min(misplaced)} cannot be None")
        return given

    def infer(self, inputs: Sequence[Spec]) -> list[Spec]:
        """The outputs for the header and the operands. Raises what the kernel's rules raise."""
        with self._errors_renamed():
            return self.kernel.infer(inputs)

    @contextmanager
    def _errors_renamed(self) -> Iterator[None]:
        try:
            yield
        except (TypeError, ValueError) as error:
            message = str(error).replace(self.kernel.display_name, self.display_name, 1)
            raise type(error)(message) from None
