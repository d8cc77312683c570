"""Keeps the tensors that an eager call has saved for its backward pass from later writes.

MindSpore does not notice `h[0] = 5` on a saved tensor, and would differentiate at the new elements.
Copying every saved tensor would be slow, so one is copied only when it is about to be written.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence

from mindspore import Tensor

from .._mindspore import memory
from .._mindspore.autograd import has_saved_tensor_hooks, recomputed_blocks, recording


class Watch:
    """One call's saved tensors. It holds them weakly, so that `recompute` can still free them."""

    def __init__(self, copy: Callable[[Tensor], Tensor]) -> None:
        self._copy = copy
        self._tensors: list[weakref.ref[Tensor]] = []
        self._operand_count = 0
        self._snapshots: dict[int, Tensor] = {}
        self._groups: list[_Group] = []

    def start(self, operands: Sequence[Tensor], results: Sequence[Tensor]) -> None:
        """The tensors are those saved, in their order."""
        self._tensors = [weakref.ref(each) for each in (*operands, *results)]
        self._operand_count = len(operands)
        _ungrouped.add(self)

    def stop(self) -> None:
        """Once the backward pass has begun, so that the optimizer's writes copy nothing."""
        self._tensors = []
        _ungrouped.discard(self)

    def as_saved(self, tensors: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        """The saved tensors, each with the elements that it had then."""
        if not self._snapshots:
            return tensors
        return tuple([self._snapshots.get(index, each) for index, each in enumerate(tensors)])

    def _unwritten(self) -> list[tuple[int, Tensor]]:
        alive = ((index, reference()) for index, reference in enumerate(self._tensors))
        return [(i, each) for i, each in alive if each is not None and i not in self._snapshots]

    def join_groups(self) -> None:
        for _, tensor in self._unwritten():
            group = _groups.setdefault(memory.storage_address(tensor), _Group())
            group.watches.add(self)
            self._groups.append(group)

    def take_snapshots(self, address: int, copies: dict[int, Tensor]) -> None:
        """Of the tensors in that storage. `copies` lets calls share one, by the tensor's id."""
        for index, tensor in self._unwritten():
            if memory.storage_address(tensor) != address:
                continue
            if index >= self._operand_count:
                # Rules read a result as a constant. A recorded copy would hold its node for ever.
                with recording(False):
                    self._snapshots[index] = self._copy(tensor)
                continue
            if id(tensor) not in copies:
                # Higher derivatives pass through the copy, even if the write is not recorded.
                with recording(True):
                    copies[id(tensor)] = self._copy(tensor)
            self._snapshots[index] = copies[id(tensor)]


class _Group:
    """The watches of the tensors in one storage. It lasts as long as one of them does."""

    def __init__(self) -> None:
        self.watches: weakref.WeakSet[Watch] = weakref.WeakSet()


# Asking for an address waits for the queued kernels, so watches are grouped only at a write.
_ungrouped: weakref.WeakSet[Watch] = weakref.WeakSet()
_groups: weakref.WeakValueDictionary[int, _Group] = weakref.WeakValueDictionary()


_WRITES = "ms_ops_writes"


def is_rerun_with_writes() -> bool:
    """Whether `recompute` is running a block again that wrote to a tensor. It keeps aliases of the
    saved tensors, which no watch reaches, so calls must save copies."""
    return any(is_rerun and _WRITES in notes for notes, is_rerun in recomputed_blocks())


def _before_writes(tensors: Sequence[Tensor]) -> None:
    if has_saved_tensor_hooks():
        for notes, _ in recomputed_blocks():
            notes[_WRITES] = True
    while _ungrouped:
        _ungrouped.pop().join_groups()
    for address in map(memory.storage_address, tensors if _groups else ()):
        group, copies = _groups.pop(address, _Group()), dict[int, Tensor]()
        for watch in list(group.watches):
            watch.take_snapshots(address, copies)


memory.listeners.append(_before_writes)
