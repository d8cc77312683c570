"""What MindSpore keeps inside Parameters, primitives and functions."""

from __future__ import annotations

from typing import Any, TypeVar

from mindspore import ops

from . import private

_make_signature = private("ops.signature.make_sig", "in-place operators")
_access = private("ops.signature.sig_rw", "in-place operators")

Function = TypeVar("Function")


def compiles_for_each_call(function: Function) -> Function:
    """Otherwise a graph compiles a function once for all its callers."""
    vars(function)["__function_forbid_reuse__"] = True
    return function


def takes_exact_floats(function: Function) -> Function:
    """A graph reuses a function's result for arguments that are equal in float32, so 0.100000001
    would become an earlier 0.1."""
    return compiles_for_each_call(function)


def declare_writes(primitive: ops.Primitive, written: set[int], input_count: int) -> None:
    """Tells graphs that the primitive writes into the inputs with these numbers."""
    primitive.add_prim_attr("side_effect_mem", True)
    kinds = [_access.RW_WRITE if i in written else _access.RW_READ for i in range(input_count)]
    primitive.set_signatures(tuple(_make_signature(f"input{i}", k) for i, k in enumerate(kinds)))


def describes_parameter(dtype: Any) -> bool:
    """Whether a type that a compiling graph gives is a Parameter's."""
    return type(dtype).__name__ == "RefType"
