"""AMP level O1, which rewrites a network's source and inserts casts.

Importing this module extends two of the rewriter's lists and wraps one of its functions. None of
that affects anything but our own functions and Cells.
"""

from __future__ import annotations

import inspect
import warnings
from typing import Any

from mindspore import nn

from . import Missing, private

_PREFIX = __name__.partition(".")[0] + "."
_FEATURE = "AMP level O1 on a network that uses its operators"
_whole_cells = private("rewrite.common.namespace", "_subtree_black_list", _FEATURE)
_whole_functions = private(
    "rewrite.parsers.assign_parser", "AssignParser._function_parse_black_list", _FEATURE
)
_insert_casts = private("train", "amp._insert_cast_for_operators", _FEATURE)
_has_own_type = private("train", "amp._precision_set_by_user", _FEATURE)


class _MatchesPackageMembers(type):
    """Makes a class that is equal to every function of this package, and of which every Cell of
    this package is an instance."""

    __hash__ = type.__hash__

    def __eq__(cls, other: object) -> bool:
        return inspect.isfunction(other) and other.__module__.startswith(_PREFIX)

    def __instancecheck__(cls, other: object) -> bool:
        return type(other).__module__.startswith(_PREFIX)


_PackageMember = _MatchesPackageMembers("PackageMember", (), {})


def _insert_casts_and_tell_dense(tree: Any, dtype: Any, force_cast: bool, **lists: Any) -> None:
    """MindSpore casts round primitives only, and reaches those of `nn.Dense` by rewriting it. Ours
    is left whole, so it is told to cast for itself wherever `nn.Dense` would be cast."""
    white, black = lists.get("white_list"), lists.get("black_list")
    for layer in (node.get_instance() for node in tree.all_nodes(False)):
        if isinstance(layer, nn.Dense) and isinstance(layer, _PackageMember):
            types = {nn.Dense, type(layer)}
            listed = not types.isdisjoint(white) if black is None else types.isdisjoint(black)
            if (force_cast or listed) and not _has_own_type(layer):
                layer.amp_dtype = dtype
    _insert_casts(tree, dtype, force_cast, **lists)


def _install() -> None:
    for each in (_whole_cells, _whole_functions, _insert_casts, _has_own_type):
        if isinstance(each, Missing):
            # O1 would not call into this package, so there is no later moment to refuse it.
            warnings.warn(each.message, stacklevel=2)
            return
    # The rewriter pastes the source of the functions and Cells that it meets into a new module,
    # where ours would lose their globals and closures. It leaves whole what these lists hold.
    _whole_cells.append(_PackageMember)
    _whole_functions.append(_PackageMember)
    private("train", "amp", _FEATURE)._insert_cast_for_operators = _insert_casts_and_tell_dense


_install()
