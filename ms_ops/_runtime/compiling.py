"""Steps that a graph takes while it compiles, in full Python."""

from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore import ops


class CompileTimeStep(ops.PrimitiveWithInfer):
    """What `ms.constexpr` makes, but `evaluate` gets a description of each argument: a dict of its
    "value" (None for a variable), "shape" and "dtype". The graph receives a constant."""

    def __init__(self, name: str) -> None:
        super().__init__(f"ms_ops_{name}")
        self.set_const_prim(True)
        self.add_prim_attr("constexpr_prim", True)
        # The device target can change between two compilations with the same arguments.
        self.add_prim_attr("forbid_reuse_result", True)

    def evaluate(self, *arguments: dict[str, Any]) -> Any:
        raise NotImplementedError

    def __infer__(self, *arguments: dict[str, Any]) -> dict[str, Any]:
        return {"dtype": None, "shape": None, "value": self.evaluate(*arguments)}


class _IsCompiling(CompileTimeStep):
    def __call__(self) -> bool:
        return False

    def evaluate(self, *arguments: dict[str, Any]) -> bool:
        return True


#: `if is_compiling():` picks a graph's branch. The other one may use any Python.
is_compiling = _IsCompiling("is_compiling")


#: Runs in full Python, at once or while a graph compiles. Its arguments must be constants.
constexpr = ms.constexpr(check=False, reuse_result=False)


@ms.constexpr(check=False)
def fail(kind: str, *parts: Any) -> None:
    """Raises the error named `kind`, at once or while the graph compiles."""
    error = {"TypeError": TypeError, "ValueError": ValueError, "RuntimeError": RuntimeError}[kind]
    # In a graph, `type(tensor)` arrives as a tensor without a shape, which cannot be printed.
    raise error("".join("a Tensor" if isinstance(x, ms.Tensor) else str(x) for x in parts))


def has_unknown_rank(shape: Any) -> bool:
    """Eagerly, MindSpore would run its test as an operator, and wait for all those before it."""
    return is_compiling() and ops.is_sequence_shape_unknown(shape)


_map = ops.Map()


def _member(members: Any, index: int) -> Any:
    return members[index]


def picked(members: Any, indices: tuple[int, ...]) -> Any:
    """The members at `indices`, as a tuple. A graph compiles Map thirty times as fast as a
    comprehension."""
    if is_compiling():
        return _map(ops.partial(_member, members), indices)
    return tuple([members[index] for index in indices])
