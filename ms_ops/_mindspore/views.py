"""Views of tensors in eager mode."""

from __future__ import annotations

import weakref
from typing import Any

from mindspore import Tensor, ops

from . import getter, private, private_names
from .autograd import recording
from .memory import address, is_shared

_FEATURE = "mint's in-place methods"
_TWIN = "ms_ops_twin_without_history"
_version, _parent, _index = map(
    getter, private_names("common.Tensor", "_version parent_tensor_ index_of_parent_", _FEATURE)
)
#: Writes into the memory of any view, and tells autograd nothing true.
copy_into_memory = private("ops.composite.multitype_ops._compile_utils.copy_with_slice", _FEATURE)


def version(tensor: Tensor) -> int:
    """How many writes autograd has been told of. A tensor shares the count with its views."""
    return int(_version(tensor))


def forget_history(tensor: Tensor) -> None:
    """Its views and its base keep theirs. The version starts again only the first time, since the
    tensor holds on to a twin that shares its count and has no history."""
    twin = vars(tensor).get(_TWIN)
    if twin is None or (version(twin), address(twin)) != (version(tensor), address(tensor)):
        with recording(False):
            twin = vars(tensor)[_TWIN] = ops.stop_gradient(tensor)
    tensor.assign_value(twin)


def is_broadcast(view: Tensor) -> bool:
    """Whether some of its elements share their memory."""
    return any(stride == 0 and size > 1 for size, stride in zip(view.shape, view.stride()))


def has_parent(view: Tensor) -> bool:
    """Whether item assignment passes its write on, to the tensor that `view` was indexed from."""
    return _parent(view) is not None


def indexed_from(view: Tensor) -> tuple[Tensor, Any] | None:
    """`(parent, index)` if `view` is `parent[index]` and shares its memory, or should."""
    parent = _parent(view)
    if parent is None or not (is_copied(view) or is_shared(parent, view)):
        return None
    return parent, _index(view)


#: By id, what indexing has copied where it should have made a view, as it does in a nested `grad`.
_copied: weakref.WeakValueDictionary[int, Tensor] = weakref.WeakValueDictionary()


def note_index(view: Tensor, parent: Tensor, index: Any) -> None:
    """Tells `indexed_from`, and MindSpore, that `view` is `parent[index]`."""
    view.parent_tensor_, view.index_of_parent_ = parent, index


def note_copied(view: Tensor) -> None:
    _copied[id(view)] = view


def is_copied(view: Tensor) -> bool:
    return id(view) in _copied


def update_copies(parent: Tensor) -> None:
    """After a write, gives them what views of `parent` would hold."""
    for view in list(_copied.values()) if _copied else ():
        if _parent(view) is parent:
            view.assign_value(parent[_index(view)])
            update_copies(view)
