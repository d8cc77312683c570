"""patch."""

from __future__ import annotations

import contextlib
import functools
import inspect
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

from .replacements import replacements

Function = TypeVar("Function", bound=Callable[..., Any])

_INHERITED = object()
_lock = threading.RLock()
#: Patches may end in any order and on any thread. The last one to end restores the originals.
_holders = 0
#: Each owner and name that was replaced, with what it held before and what it holds now.
_replaced: list[tuple[Any, str, Any, Any]] = []


def patch() -> Patch:
    """Makes MindSpore's functions ours, and supplies those that the device target lacks.

    The first are the twins, such as ``ops.gelu`` and ``mint.nn.functional.linear``. The second are
    the functions, layers and Tensor methods of ``mindspore.mint`` that have a kernel only on
    Ascend. A patch holds for all threads, from this call on. A graph that was compiled before it
    keeps MindSpore's functions, and so does a name that `from` gave to one that is not supplied.

    Returns:
        An object that, in a `with` statement, undoes the patch when its block ends. As a decorator
        it patches for the length of each call. If it is used as neither, the patch lasts.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> import ms_ops
        >>> from mindspore import mint
        >>> with ms_ops.patch():
        ...     print(mint.median(mint.arange(5)))
        2
    """
    return Patch()


class Patch:
    def __init__(self) -> None:
        _hold()
        #: Until a `with` block or a decorated function takes that first hold over.
        self._is_for_good = True

    def __enter__(self) -> None:
        with _lock:
            if not self._is_for_good:
                _hold()
            self._is_for_good = False

    def __exit__(self, *error: object) -> None:
        _release()

    def __call__(self, function: Function) -> Function:
        @functools.wraps(function)
        def patched(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        @functools.wraps(function)
        def patched_generator(*args: Any, **kwargs: Any) -> Any:
            with self:
                return (yield from function(*args, **kwargs))

        is_generator = inspect.isgeneratorfunction(function)
        with self:  # Ends the hold that making this object took.
            return cast(Function, patched_generator if is_generator else patched)


def is_patched() -> bool:
    return _holders > 0


@contextlib.contextmanager
def suspended() -> Iterator[None]:
    """MindSpore's own functions for the length of the block, whatever patches hold."""
    with _lock:
        _restore()
    try:
        yield
    finally:
        with _lock:
            if _holders and not _replaced:
                _replace()


def _hold() -> None:
    global _holders
    with _lock:
        if not _holders:
            _replace()
        _holders += 1


def _release() -> None:
    global _holders
    with _lock:
        _holders -= 1
        if not _holders:
            _restore()


def _replace() -> None:
    for owner, name, value in replacements():
        _replaced.append((owner, name, vars(owner).get(name, _INHERITED), value))
        setattr(owner, name, value)


def _restore() -> None:
    while _replaced:
        owner, name, original, ours = _replaced.pop()
        if vars(owner).get(name) is not ours:
            continue  # Someone else has replaced it since.
        if original is _INHERITED:
            delattr(owner, name)
        else:
            setattr(owner, name, original)
