"""A kernel as a MindSpore primitive: the only user of ops.Custom."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import mindspore as ms
from mindspore import ops
from mindspore.ops import signature

from ._amp import call_uncast
from ._devices import native
from ._library import Kernel, Spec

# Marks our primitives in an exported graph.
FORMAT_ATTRIBUTE = "ms_ops_format"

# From here on a kernel takes longer than waking Python's thread (common/cpu/scope.h).
_LONG_KERNEL_ELEMENTS = 1 << 18

# The shape and element type of each tensor.
Described = tuple[tuple[tuple[int, ...], Any], ...]


def describe(abstracts: Sequence[dict[str, Any]]) -> Described:
    """From what MindSpore hands to `__infer__`."""
    return tuple([(tuple(each["shape"]), each["dtype"].element_type()) for each in abstracts])


def type_name(dtype: Any) -> str:
    """NumPy's name for a MindSpore type."""
    return str(dtype).lower()


@contextmanager
def errors_named(kernel: Kernel, function: str) -> Iterator[None]:
    """Lets errors name `function` where it borrows another's kernels."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise type(error)(str(error).replace(kernel.function, function, 1)) from None


class KernelPrimitive(ops.Custom):
    """Takes the header tensor, then the operands. Its name must stay "Custom"."""

    def __init__(
        self,
        kernel: Kernel,
        function: str,
        operands: int,
        identity: str,
        bprop: Callable[..., Any],
        vmap_rule: Callable[..., Any],
    ) -> None:
        # With no out_shape, MindSpore asks the library's InferShape, which serves dynamic shapes.
        # Types come from __infer__: through InferType, a 0-d output would become a Python number.
        path = f"{kernel.library.path}:{kernel.name}"
        super().__init__(path, out_dtype=self.__infer__, func_type="aot", bprop=bprop)
        self._kernel, self._function, self._vmap_rule = kernel, function, vmap_rule
        self.infer = functools.lru_cache(maxsize=256)(self._ask_library)
        self.add_prim_attr("reg_op_name", kernel.name)
        self.add_prim_attr("multi_output", kernel.returns_tuple)
        self.add_prim_attr(FORMAT_ATTRIBUTE, kernel.library.format_version)
        # MindSpore's caches compare attributes and never closures, so two primitives that differ
        # only in their rules would silently get each other's gradients.
        self.add_prim_attr("ms_ops_identity", identity)
        if kernel.written_input >= 0:
            self._declare_write(1 + kernel.written_input, 1 + operands)

    def __call__(self, *inputs: Any) -> Any:
        finished = native.finished_kernels()
        outputs = call_uncast(super().__call__, *inputs)
        on_cpu = not self._kernel.library.has_scratch_output
        if on_cpu and max(inputs[1].size, inputs[-1].size) >= _LONG_KERNEL_ELEMENTS:
            native.sleep_through_kernel(finished)
        return outputs

    def __infer__(self, *arguments: dict[str, Any]) -> dict[str, Any]:
        return self.infer(describe(arguments))

    def get_vmap_rule(self) -> Callable[..., Any]:
        """MindSpore asks the instance before its registry, which knows primitives by name only."""
        return self._vmap_rule

    def __deepcopy__(self, memo: Any) -> KernelPrimitive:
        return self

    def _ask_library(self, arguments: Described) -> dict[str, Any]:
        inputs = [Spec(shape, type_name(dtype)) for shape, dtype in arguments]
        with errors_named(self._kernel, self._function):
            outputs = self._kernel.infer(inputs)
        shapes = tuple(output.shape for output in outputs)
        # A bare ms.int64 would turn a 0-d output into a Python int in a graph.
        types = tuple(ms.dtype.TensorType(getattr(ms, output.dtype)) for output in outputs)
        if self._kernel.returns_tuple:
            return {"shape": shapes, "dtype": types, "value": None}
        return {"shape": shapes[0], "dtype": types[0], "value": None}

    def _declare_write(self, written: int, inputs: int) -> None:
        self.add_prim_attr("side_effect_mem", True)
        access = {True: signature.sig_rw.RW_WRITE, False: signature.sig_rw.RW_READ}
        self.set_signatures(
            tuple(signature.make_sig(f"input{i}", access[i == written]) for i in range(inputs))
        )
