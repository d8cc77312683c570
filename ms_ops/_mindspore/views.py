"""Views of tensors in eager mode."""

from __future__ import annotations

from typing import Any

from mindspore import Tensor

from . import private
from .autograd import is_recording
from .memory import storage_address

_FEATURE = "mint's in-place methods"
#: Writes into the memory of any view, and tells autograd nothing true.
copy_into_memory = private(
    "ops.composite.multitype_ops._compile_utils", "copy_with_slice", _FEATURE
)


def needs_gradient(tensor: Tensor) -> bool:
    return is_recording() and tensor._requires_grad


def indexed_from(view: Tensor) -> tuple[Tensor, Any] | None:
    """`(parent, index)` if `view` is `parent[index]` and shares its memory."""
    parent = view.parent_tensor_
    if parent is None or storage_address(parent) != storage_address(view):
        return None
    return parent, view.index_of_parent_
