"""A kernel library, asked through its C interface for options, shapes and types.

This file imports neither MindSpore nor the rest of the package, so that the kernel tests can load
it by its path on a machine that has only a GPU and NumPy.
"""

from __future__ import annotations

import ctypes
import json
import numbers
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

_ERRORS = {error.__name__: error for error in (TypeError, ValueError, RuntimeError)}
_LITERALS = {"None": None, "False": False, "True": True}
_ADDS_AXIS = 1 << 16
#: The option of a kernel with a result mask: a bool for each result. By default all are wanted.
RESULT_MASK = "wanted_results"


class Spec(NamedTuple):
    """A tensor without its data. A size of -1 is unknown, and so is the rank of (-2,)."""

    shape: tuple[int, ...]
    dtype: str


class Argument(NamedTuple):
    """One tensor, an optional one or a list, as in common/abi/signature.h."""

    name: str
    fewest: int
    most: int
    is_written: bool
    is_number: bool
    given_if: str


class Library:
    """One of the shared libraries that aot_kernels/ builds."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.handle = ctypes.CDLL(str(path))
        description = self.ask("ms_ops_describe")
        self.version: str = description["version"]
        self.format_version: int = description["format_version"]
        self.has_scratch_output: bool = description["has_scratch_output"]
        self.device = "GPU" if self.has_scratch_output else "CPU"
        self.types: list[str] = description["types"]
        self.kernels = {entry["name"]: Kernel(self, entry) for entry in description["kernels"]}

    def text(self, symbol: str, *arguments: Any) -> str | None:
        function = getattr(self.handle, symbol)
        function.restype = ctypes.c_char_p
        answer = function(*arguments)
        return None if answer is None else answer.decode()

    def ask(self, symbol: str, *arguments: Any) -> dict[str, Any]:
        answer: dict[str, Any] = json.loads(self.text(symbol, *arguments) or "")
        if "error" in answer:
            raise _ERRORS[answer["error"]](answer["message"])
        return answer


class Kernel:
    """One entry point, as its Signature declares it."""

    def __init__(self, library: Library, description: Mapping[str, Any]) -> None:
        self.library = library
        self.name: str = description["name"]
        self.display_name: str = description["display_name"]
        self.arguments = {each["name"]: Argument(**each) for each in description["arguments"]}
        self.is_in_place = any(each.is_written for each in self.arguments.values())
        self.options = {option["name"]: option for option in description["options"]}
        self.outputs: int = description["outputs"]

    @property
    def family_options(self) -> set[str]:
        """The options of all the kernels that serve the same function."""
        family = (
            each for each in self.library.kernels.values() if each.display_name == self.display_name
        )
        return {name for kernel in family for name in kernel.options}

    def bind(self, header: Spec) -> list[tuple[Argument, int]]:
        """Each argument, with the number of its tensors in a call that has this header."""
        answer = self.library.ask("ms_ops_bind", self.name.encode(), *_arrays([header])[:2])
        return list(zip(self.arguments.values(), answer["counts"]))

    def written_inputs(self, header: Spec) -> list[int]:
        inputs = [argument for argument, count in self.bind(header) for _ in range(count)]
        return [index for index, argument in enumerate(inputs) if argument.is_written]

    def header(
        self,
        options: Mapping[str, Any],
        vmap_axes: int,
        inputs: int,
        dtype: str,
        adds_axis: bool = False,
    ) -> Spec:
        """The empty tensor whose shape carries the options, as common/abi/header.h lays it out.

        Options that the kernel does not declare are its siblings', and those not given are 0.
        """
        self._require_known(dtype)
        codes = [
            self._encode(name, options[name]) if name in options else 0 for name in self.options
        ]
        start = (
            0,
            self.library.format_version,
            vmap_axes + adds_axis * _ADDS_AXIS,
            inputs,
            self.library.types.index(dtype),
        )
        return Spec((*start, *codes), "uint8")

    def infer(self, inputs: Sequence[Spec]) -> list[Spec]:
        """The outputs for `inputs`, the header first. Raises what the kernel's rules raise."""
        for spec in inputs:
            self._require_known(spec.dtype)
        answer = self.library.ask("ms_ops_infer", self.name.encode(), len(inputs), *_arrays(inputs))
        return [
            Spec(tuple(shape), dtype) for shape, dtype in zip(answer["shapes"], answer["types"])
        ]

    def run(self, tensors: Sequence[Spec], addresses: Sequence[int], stream: int = 0) -> None:
        """Calls the entry point on the header, inputs and outputs, as MindSpore does."""
        data = (ctypes.c_void_p * len(addresses))(*addresses)
        arguments = (len(tensors), data, *_arrays(tensors), ctypes.c_void_p(stream))
        self.library.ask("ms_ops_run", self.name.encode(), *arguments)

    def _require_known(self, dtype: str) -> None:
        if dtype not in self.library.types:
            raise TypeError(
                f"{self.display_name}: no kernel takes tensors of type {dtype}; the types that "
                f"have kernels are {', '.join(self.library.types)}"
            )

    def _encode(self, name: str, value: Any) -> int:
        option, subject = self.options[name], f"{self.display_name}: {name} must be"
        if name == RESULT_MASK:
            return sum(1 << result for result, is_wanted in enumerate(value) if not is_wanted)
        if not option["choices"]:
            if isinstance(value, bool) or not isinstance(value, numbers.Integral):
                raise TypeError(f"{subject} an int, got {value!r}")
            if not 0 <= int(value) <= option["largest"]:
                raise ValueError(f"{subject} from 0 to {option['largest']}, got {value}")
            return int(value)
        codes = {
            _LITERALS.get(word, word): code
            for code, synonyms in enumerate(option["choices"].split())
            for word in synonyms.split("|")
        }
        right_type = isinstance(value, tuple(map(type, codes)))
        if right_type and value in codes:
            return codes[value]
        error = ValueError if right_type else TypeError
        raise error(f"{subject} one of {', '.join(map(repr, codes))}, got {value!r}")


def _arrays(tensors: Sequence[Spec]) -> tuple[Any, Any, Any]:
    count = len(tensors)
    shapes: list[Any] = [(ctypes.c_int64 * len(spec.shape))(*spec.shape) for spec in tensors]
    return (
        (ctypes.c_int * count)(*map(len, shapes)),
        (ctypes.POINTER(ctypes.c_int64) * count)(*shapes),
        (ctypes.c_char_p * count)(*(spec.dtype.encode() for spec in tensors)),
    )
