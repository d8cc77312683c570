"""A kernel as a MindSpore primitive: the only user of ops.Custom."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Sequence
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor, ops

from .._abi.library import Spec
from .._mindspore.state import declare_writes
from . import scratch
from .call import KernelCall

# Marks our primitives in an exported graph.
FORMAT_ATTRIBUTE = "ms_ops_format"
_UNKNOWN_RANK = (-2,)

Shapes = tuple[tuple[int, ...], ...]
#: Some operands' numbers, each with the shape that it has whatever MindSpore says.
KnownShapes = tuple[tuple[int, tuple[int, ...]], ...]


class Use(enum.Enum):
    #: MindSpore asks `__infer__`, since the library's inference would make a call a third slower.
    EAGER = enum.auto()
    #: It asks the library's InferShape and InferType. The part of a graph that follows a step in
    #: Python is compiled again while it runs, from copies of its primitives without `__infer__`.
    GRAPH = enum.auto()
    #: Likewise, for results that may be 0-d. See added_axis.py.
    GRAPH_WITH_ADDED_AXIS = enum.auto()


class KernelPrimitive(ops.Custom):
    """One call with operands of fixed types, and any shapes but the `known_shapes`. Its inputs are
    `header`, then the operands. Its name must stay "Custom"."""

    def __init__(
        self,
        call: KernelCall,
        dtypes: Sequence[Any],
        use: Use,
        known_shapes: KnownShapes,
        bprop: Callable[..., Any],
        vmap_rule: Callable[..., Any],
    ) -> None:
        kernel, types = call.kernel, [str(dtype).lower() for dtype in dtypes]
        header = call.header(types, use is Use.GRAPH_WITH_ADDED_AXIS)
        infer = self.__infer__ if use is Use.EAGER else None
        path = f"{kernel.library.path}:{kernel.name}"
        super().__init__(path, infer, infer, func_type="aot", bprop=bprop)
        self.header = Tensor(np.empty(header.shape, header.dtype))
        self._call, self._header, self._types, self._vmap_rule = call, header, types, vmap_rule
        self._known_shapes = dict(known_shapes)
        self.infer = functools.lru_cache(maxsize=256)(self._ask_library)
        self.add_prim_attr("reg_op_name", kernel.name)
        self.add_prim_attr("multi_output", scratch.returns_tuple(kernel))
        self.add_prim_attr(FORMAT_ATTRIBUTE, kernel.library.format_version)
        # MindSpore's caches compare attributes and never closures, so two primitives that differ
        # only in their rules would silently get each other's gradients.
        variant = use.name if use is Use.GRAPH_WITH_ADDED_AXIS else known_shapes or ""
        self.add_prim_attr("ms_ops_identity", f"{call.key} {types} {variant}".rstrip())
        if kernel.is_in_place:
            written = {1 + index for index in kernel.written_inputs(header)}
            declare_writes(self, written, 1 + len(types))

    def count_results(self, shapes: Shapes) -> int | None:
        """Also checks the operands. Left to MindSpore, every bad one would be a RuntimeError."""
        return scratch.results_before_scratch(self._call.kernel, self.infer(shapes)["dtype"])

    def may_give_0_d(self, shapes: Shapes) -> bool:
        found = self.infer(shapes)["shape"]
        results = found if scratch.returns_tuple(self._call.kernel) else (found,)
        return any(shape in ((), _UNKNOWN_RANK) for shape in results)

    def __infer__(self, header: Any, *operands: dict[str, Any]) -> dict[str, Any]:
        known = self._known_shapes
        return self.infer(tuple([known.get(i, tuple(x["shape"])) for i, x in enumerate(operands)]))

    def get_vmap_rule(self) -> Callable[..., Any]:
        """MindSpore asks the instance before its registry, which knows primitives by name only."""
        return self._vmap_rule

    def __deepcopy__(self, memo: Any) -> KernelPrimitive:
        return self

    def _ask_library(self, operand_shapes: Shapes) -> dict[str, Any]:
        outputs = self._call.infer([self._header, *map(Spec, operand_shapes, self._types)])
        shapes = tuple(output.shape for output in outputs)
        types = tuple(map(_inferred_type, outputs))
        if scratch.returns_tuple(self._call.kernel):
            return {"shape": shapes, "dtype": types, "value": None}
        return {"shape": shapes[0], "dtype": types[0], "value": None}


def _inferred_type(output: Spec) -> Any:
    """A bare ms.int64 would turn a 0-d output into a Python int. But MindSpore takes 13
    microseconds longer to read a TensorType, which is a sixth of a tiny eager call."""
    dtype = getattr(ms, output.dtype)
    return dtype if output.shape else ms.dtype.TensorType(dtype)
