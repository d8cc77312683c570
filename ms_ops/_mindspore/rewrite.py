"""AMP level O1, which rewrites a network's source and inserts casts.

Importing this module extends two of the rewriter's lists and wraps two of its functions. None of
that affects anything but our own functions and Cells.
"""

from __future__ import annotations

import functools
import inspect
import warnings
from typing import Any

from mindspore import nn, ops

from .. import _twins as twins
from . import Missing, cells, context, private

_PREFIX = __name__.partition(".")[0] + "."
_FEATURE = "AMP level O1 on a network that uses its operators"
_whole_cells = private("rewrite.common.namespace._subtree_black_list", _FEATURE)
_whole_functions = private(
    "rewrite.parsers.assign_parser.AssignParser._function_parse_black_list", _FEATURE
)
_rewrite = private("train.amp._auto_mixed_precision_rewrite", _FEATURE)
_insert_casts = private("train.amp._insert_cast_for_operators", _FEATURE)
_cast_round_call = private("train.amp._insert_cast_for_operator", _FEATURE)
_has_own_type = private("train.amp._precision_set_by_user", _FEATURE)


class _MatchesPackageMembers(type):
    """Makes a class that is equal to every function and Cell of this package, and of which
    every such Cell is an instance."""

    __hash__ = type.__hash__

    def __eq__(cls, other: object) -> bool:
        if inspect.isfunction(other):
            return other.__module__.startswith(_PREFIX)
        # The rewriter takes a Cell that is no child, as `convert` leaves a primitive's twin, for a
        # function.
        return isinstance(other, nn.Cell) and isinstance(other, cls)

    def __instancecheck__(cls, other: object) -> bool:
        return type(other).__module__.startswith(_PREFIX)


_PackageMember = _MatchesPackageMembers("PackageMember", (), {})


def _rewrite_unless_ours(network: nn.Cell, dtype: Any, **lists: Any) -> nn.Cell:
    """For a network that is one layer of ours. The rewriter fails on a class that has the name of
    its base class."""
    for _, cell in network.cells_and_names():
        if "their_class" in vars(type(cell)):
            # An adapter. The rewriter must read the layer's own code, to cast the calls in it.
            cells.change_class(cell, cell.their_class)
        twin = _twin_of(cell) if isinstance(cell, _PackageMember) else None
        if isinstance(twin, twins.Layer) and twin.is_for_cpu and context.device_target() != "CPU":
            # It would call its base class, which heeds no `amp_dtype`.
            cells.change_class(cell, twin.find_built_in())
    if not (isinstance(network, _PackageMember) and isinstance(_twin_of(network), twins.Layer)):
        return _rewrite(network, dtype, **lists)
    if _twin_to_cast(network, False, lists):
        network.amp_dtype = dtype
    return network


def _insert_casts_for_twins_too(tree: Any, dtype: Any, force_cast: bool, **lists: Any) -> None:
    """MindSpore casts round primitives only, and reaches those in its layers and functions by
    rewriting them. Ours are left whole, so each is cast here wherever its built-in would be."""
    for node in list(tree.all_nodes(False)):
        twin = _twin_to_cast(node.get_instance(), force_cast, lists)
        if isinstance(twin, twins.Layer):
            # It may be in a SequentialCell, where no cast can be put round it.
            node.get_instance().amp_dtype = dtype
        elif twin is not None and node.get_targets():
            _cast_round_call(node, dtype)
    _insert_casts(tree, dtype, force_cast, **lists)


@functools.cache
def _twins_by_id() -> dict[int, twins.Twin]:
    return {id(twin.find_ours()): twin for twin in twins.of_kind(twins.Twin)}


def _twin_of(called: Any) -> twins.Twin | None:
    """For a function of ours, or a Cell of one of our classes or of a user's subclass."""
    keys = map(id, type(called).__mro__ if isinstance(called, nn.Cell) else (called,))
    return next(filter(None, map(_twins_by_id().get, keys)), None)


def _twin_to_cast(called: Any, force_cast: bool, lists: dict[str, Any]) -> twins.Twin | None:
    twin = _twin_of(called)
    is_cast = twin and not _has_own_type(called) and (force_cast or _is_listed(twin, **lists))
    return twin if is_cast else None


def _is_listed(twin: Any, white_list: Any = None, black_list: Any = None) -> bool:
    classes = {twin.find_built_in(), twin.find_ours()}
    if black_list is not None:
        return classes.isdisjoint(black_list)
    primitives = {each.__name__ for each in white_list if issubclass(each, ops.Primitive)}
    return not (classes.isdisjoint(white_list) and primitives.isdisjoint(twin.amp_as))


def _install() -> None:
    lists = _whole_cells, _whole_functions
    for each in (*lists, _rewrite, _insert_casts, _cast_round_call, _has_own_type):
        if isinstance(each, Missing):
            # O1 would not call into this package, so there is no later moment to refuse it.
            warnings.warn(each.message, stacklevel=2)
            return
    # The rewriter pastes the source of the functions and Cells that it meets into a new module,
    # where ours would lose their globals and closures. It leaves whole what these lists hold.
    _whole_cells.append(_PackageMember)
    _whole_functions.append(_PackageMember)
    amp = private("train.amp", _FEATURE)
    setattr(amp, _rewrite.__name__, _rewrite_unless_ours)
    setattr(amp, _insert_casts.__name__, _insert_casts_for_twins_too)


_install()
