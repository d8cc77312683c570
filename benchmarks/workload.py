"""What an operator supplies to the benchmarks."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

Shape = tuple[int, ...]
Function = Callable[..., Any]
#: From a rank, and optionally a divisor of the usual size, to a random shape.
Shapes = Callable[..., Shape]
Drawn = tuple[Shape, dict[str, Any]]

# "main" rows make the chart. The first of them is also timed at ten times the size, as a "large"
# row, and with all but no work, as a "tiny" one.
GROUPS = ("main", "neighbour", "cached", "half", "hard", "large", "tiny")


@dataclass(frozen=True)
class Row:
    operator: str
    group: str
    shape: Shape
    options: dict[str, Any] = field(default_factory=dict)
    dtype: str = "float32"

    @property
    def label(self) -> str:
        words = ["x".join(map(str, self.shape))]
        words += [f"{name}={value}".replace(" ", "") for name, value in self.options.items()]
        return " ".join(words + [self.dtype] * (self.dtype != "float32"))

    @property
    def passes(self) -> tuple[str, ...]:
        """ "both" is forward and the gradients of all inputs. Libraries differ at ties, so the hard
        inputs have no gradient to agree on."""
        has_gradients = self.is_float and self.group not in ("hard", "tiny")
        return ("forward", "both") if has_gradients else ("forward",)

    def tiny(self) -> Row:
        smaller = {"points": 40, "num_groups": 1}
        options = {name: smaller.get(name, value) for name, value in self.options.items()}
        return replace(self, shape=tuple(min(size, 5) for size in self.shape), options=options)

    @property
    def element_bytes(self) -> int:
        return 2 if self.dtype == "bfloat16" else np.dtype(self.dtype).itemsize

    @property
    def is_float(self) -> bool:
        return "float" in self.dtype


class Source:
    """Makes float32 arrays on the host, the same in every process."""

    def __init__(self) -> None:
        self.rng = np.random.default_rng(0)

    def normal(self, shape: Shape) -> Any:
        return self.rng.standard_normal(shape, dtype=np.float32)

    def uniform(self, shape: Shape) -> Any:
        """From -1 to 1."""
        return self.rng.uniform(-1, 1, shape).astype(np.float32)

    def empty(self, shape: Shape) -> Any:
        return np.empty(shape, np.float32)

    def from_host(self, array: np.ndarray) -> Any:
        return array


@functools.cache
def constant(values: Any, dtype: Any, device: Any) -> Any:
    """A tensor of PyTorch from nested tuples. It is made once, so that no timed call copies it from
    the host."""
    import torch

    return torch.tensor(values, dtype=dtype, device=device)


class Workload:
    """The methods named after a library give the operator as a function of that library's tensors,
    or None where it has none. They import what they need, since each library has its own process.
    """

    name: str
    # (group, shape, options) or (group, shape, options, dtype). The first row's options are the
    # defaults for a user's own shape.
    table: Sequence[tuple[Any, ...]]
    # The libraries that have no such operator, and are timed on a composition of others.
    composed_in: tuple[str, ...] = ()
    has_cuda_kernels = True
    # Whether what a launch does depends on what an earlier one wrote. Then `./build.sh traffic`
    # must run all their blocks.
    steers_by_results = False
    # The types in which PyTorch has it.
    torch_types: tuple[str, ...] = ("float16", "bfloat16", "float32", "float64")

    def rows(self) -> list[Row]:
        rows = [Row(self.name, *entry) for entry in self.table]
        # A tiny call of a composition would only count its operators.
        if not self.composed_in:
            rows.append(replace(rows[0].tiny(), group="tiny"))
        return rows

    def random_row(self, rng: np.random.Generator, shapes: Shapes) -> Drawn:
        """A shape and options for `--sweep`."""
        raise NotImplementedError

    def inputs(self, row: Row, source: Source) -> list[Any]:
        """float32 arrays, which each library rounds to the row's type."""
        raise NotImplementedError

    def output_shape(self, row: Row) -> Shape:
        return row.shape

    def elements_moved(self, row: Row, both: bool) -> int:
        """The fewest elements that must be read or written."""
        raise NotImplementedError

    def operations(self, row: Row, both: bool) -> int:
        """Floating-point operations, where they rather than memory may set the limit."""
        return 0

    def ours(self, row: Row) -> Function:
        raise NotImplementedError

    def mindspore(self, row: Row) -> Function | None:
        return None

    def torch(self, row: Row) -> Function:
        raise NotImplementedError

    def oracle(self, row: Row) -> Function:
        """In PyTorch. Every library's answer is checked against it."""
        return self.torch(row)

    def numpy(self, row: Row) -> Function | None:
        return None

    def scipy(self, row: Row) -> Function | None:
        return None

    def opencv(self, row: Row) -> Function | None:
        return None

    def onnx_nodes(self, row: Row) -> list[Any] | None:
        """A graph from the inputs "x0", "x1", ... to the output "y"."""
        return None

    def kernels(self, row: Row, launch: Function, inputs: list[Any], dout: Any) -> list[Any]:
        """The kernels of `ours`, through `launch(kernel, options, *operands)` and without
        MindSpore. Gives the output and, unless `dout` is None, the gradients after it."""
        raise NotImplementedError
