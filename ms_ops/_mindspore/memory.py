"""Where an eager tensor's elements lie, and the writes to them that autograd does not notice.

Importing this module wraps those writes, so that listeners hear of each before it happens. The
writes themselves do not change.
"""

from __future__ import annotations

import functools
import inspect
import types
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from mindspore import Parameter, Tensor

from . import Missing, private

_FEATURE = "gradients through a tensor that is written after its use"

#: Of a tensor's first element, or 0 if it has no memory.
address: Callable[[Tensor], int] = private("common.Tensor._data_ptr", "in-place operators")

_set_shape = private("common.Tensor._shape.__set__", "in-place operators")

#: Each is called with tensors that are about to be written.
listeners: list[Callable[[Sequence[Tensor]], None]] = []

# Methods whose first operand is written. `copy_` and its like are not here, since they raise the
# tensor's version, which makes autograd refuse a gradient that needs the old elements.
_WRITES = (
    ("common.Tensor", "_setitem_origin"),
    ("common.Tensor", "assign_value"),
    ("ops.Assign", "__call__"),
    ("ops.operations._inner_ops.CopyWithSlice", "__call__"),
)
_BEFORE_SLICING = "ms_ops_data_before_slicing"


def storage_address(tensor: Tensor) -> int:
    """The same for a tensor and all its views."""
    return address(tensor) - tensor.storage_offset() * tensor.itemsize


def is_shared(tensor: Tensor, other: Tensor) -> bool:
    return storage_address(tensor) == storage_address(other)


def borrow(tensor: Tensor, shape: tuple[int, ...], dtype: Any) -> Tensor:
    """On CPU, a plain tensor on the memory from `tensor`'s first element on. ops.Custom would copy
    a view, even one whose elements are in order. The result does not own the memory: keep `tensor`
    alive, and `wait_for` the output of each kernel that reads it."""
    layout = {"shape": shape, "typestr": np.dtype(dtype).str, "data": (address(tensor), False)}
    return Tensor.from_numpy(np.asarray(types.SimpleNamespace(__array_interface__=layout)))


def wait_for(tensor: Tensor) -> None:
    """Until the kernel that makes it has ended."""
    address(tensor)


def announce_writes(tensors: Sequence[Tensor]) -> None:
    for listener in listeners:
        listener(tensors)


def is_view(tensor: Tensor) -> bool:
    """MindSpore has no such test. But a view stores its strides, where another tensor works them
    out from its shape, so only the latter's follow when an alias is given one more axis."""
    alias, shape = _alias(tensor), tensor.shape
    _set_shape(alias, [1, *shape])
    return len(alias.stride()) == len(shape)


def _alias(tensor: Tensor) -> Tensor:
    """Another tensor on the same memory. `data` is the fast way, where it is not the tensor."""
    alias = tensor.data
    return Tensor(tensor) if alias is tensor else alias


def end_view(parameter: Parameter) -> None:
    """Makes a Parameter that is a view a plain tensor again, if possible on the same memory."""
    before = vars(parameter).pop(_BEFORE_SLICING, None)
    if before is not None and _layout(before) == _layout(parameter):
        # In MindSpore 2.7 the alias has become a view too. On CPU, NumPy's shares its memory.
        parameter.set_data(Tensor.from_numpy(before.asnumpy()) if is_view(before) else before)
    if is_view(parameter):
        move_to_new_memory(parameter)


def _layout(tensor: Tensor) -> tuple[Any, ...]:
    return address(tensor), tensor.dtype, tensor.shape, tensor.is_contiguous()


def move_to_new_memory(parameter: Parameter) -> None:
    """A last resort: a `jit` function that is already compiled goes on reading the old memory."""
    parameter.set_data(Tensor(parameter.asnumpy(), parameter.dtype))


def _announced(write: Callable[..., Any], is_method_of_tensor: bool) -> Callable[..., Any]:
    @functools.wraps(write)
    def announce_and_write(self: Any, *arguments: Any, **keywords: Any) -> Any:
        target = self if is_method_of_tensor else next(iter(arguments), keywords.get("variable"))
        if isinstance(target, Tensor):
            announce_writes([target])
        return write(self, *arguments, **keywords)

    return announce_and_write


def _remembering_data(set_item: Callable[..., Any]) -> Callable[..., Any]:
    """`p[:] = x` turns a Parameter into a view of its own memory. `end_view` undoes that."""

    @functools.wraps(set_item)
    def remember_and_write(self: Tensor, index: Any, value: Any) -> Any:
        if not isinstance(self, Parameter) or self.has_init or is_view(self):
            return set_item(self, index, value)
        before = _alias(self)
        result = set_item(self, index, value)
        if is_view(self) and _layout(before) == _layout(self):
            vars(self)[_BEFORE_SLICING] = before
        return result

    return remember_and_write


def _install() -> None:
    for owner, name in _WRITES:
        write = private(f"{owner}.{name}", _FEATURE)
        if isinstance(write, Missing):
            # The write would not call into this package, so there is no later moment to refuse it.
            warnings.warn(write.message, stacklevel=2)
            continue
        if name == "_setitem_origin":
            write = _remembering_data(write)
        setattr(private(owner, _FEATURE), name, _announced(write, owner == "common.Tensor"))
    data = inspect.getattr_static(Tensor, "data", None)
    if hasattr(data, "__set__"):
        Tensor.data = property(data.__get__, _announced(data.__set__, True), doc=data.__doc__)


_install()
