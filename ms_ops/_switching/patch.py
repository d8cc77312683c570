"""patch."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from mindspore import mint, ops

from .. import mint as our_mint
from .._ops.bias_add import bias_add
from .._ops.deformable_attention import multi_scale_deformable_attn_function
from .._ops.dense import dense
from .._ops.gelu import gelu
from .._ops.grid_sample import grid_sample
from .._ops.median import median, nanmedian
from .._ops.quantile import nanquantile, quantile

_IN_OPS = {
    each.__name__: each
    for each in (
        bias_add,
        dense,
        gelu,
        grid_sample,
        median,
        multi_scale_deformable_attn_function,
        nanmedian,
        nanquantile,
        quantile,
    )
}
_IN_MINT = {name: getattr(our_mint.nn.functional, name) for name in our_mint.nn.functional.__all__}
_REPLACEMENTS: dict[ModuleType, dict[str, Callable[..., Any]]] = {
    ops: _IN_OPS,
    ops.functional: _IN_OPS,
    ops.function: _IN_OPS,
    mint: {"median": our_mint.median},
    mint.nn.functional: _IN_MINT,
}

_originals: dict[tuple[ModuleType, str], Any] = {}
#: Patches may end in any order, and the last one to end restores the originals.
_active: set[object] = set()


def patch() -> contextlib.AbstractContextManager[None]:
    """Makes MindSpore's functions ours, from this call on.

    They are ``ops.bias_add``, ``dense``, ``gelu``, ``grid_sample``, ``median``, ``nanmedian``,
    ``quantile``, ``nanquantile`` and ``multi_scale_deformable_attn_function``, and those that
    :mod:`ms_ops.mint` has. A name that was imported with ``from`` before the call, and a graph that
    was compiled before it, keep MindSpore's.

    Returns:
        A context manager that undoes the patch when its block ends. Without one, it lasts.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> import ms_ops
        >>> from mindspore import Tensor, mint
        >>> with ms_ops.patch():
        ...     print(mint.median(Tensor([3.0, 1.0, 2.0])))
        2.0
    """
    if not _active:
        for module, functions in _REPLACEMENTS.items():
            for name in functions.keys() & vars(module):
                _originals[module, name] = getattr(module, name)
                setattr(module, name, functions[name])
    token = object()
    _active.add(token)
    return _undo_afterwards(token)


@contextlib.contextmanager
def _undo_afterwards(token: object) -> Iterator[None]:
    try:
        yield
    finally:
        _active.discard(token)
        while _originals and not _active:
            (module, name), function = _originals.popitem()
            setattr(module, name, function)
