"""Every private name of MindSpore that the package uses, and nothing else.

Any of them may vanish in another release of MindSpore. Each is therefore fetched on import, with
`private` or `private_names`. One that is missing disables only the feature that needs it, and
`python -m ms_ops` lists it.
"""

from __future__ import annotations

import operator
import pkgutil
from collections.abc import Callable
from types import CodeType
from typing import Any, NoReturn

import mindspore as ms


class Missing:
    """Stands for a name that this MindSpore lacks. It is false, and any use of it raises."""

    def __init__(self, name: str, feature: str) -> None:
        self.message = (
            f"ms_ops needs {name} for {feature}, and MindSpore {ms.__version__} does not have it. "
            "Upgrade ms_ops, or install a release of MindSpore that it supports."
        )
        MISSING.append(self)

    def __bool__(self) -> bool:
        return False

    def __call__(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise RuntimeError(self.message)

    __getattr__ = __eq__ = __hash__ = __call__


MISSING: list[Missing] = []


def private(path: str, feature: str | None = None) -> Any:
    """`mindspore.<path>`, or a `Missing` that names `feature`, or None if no feature needs it."""
    try:
        return pkgutil.resolve_name(f"mindspore.{path}")
    except (ImportError, AttributeError):
        return feature and Missing(f"mindspore.{path}", feature)


def private_names(path: str, names: str, feature: str) -> list[Any]:
    """For what cannot be fetched itself, such as an instance's attribute or an inner function.
    Gives the names, if the class or function at `path` has or mentions them all, and else a
    `Missing` for each."""
    owner, wanted = private(path, feature), names.split()
    if isinstance(owner, Missing):
        return [owner] * len(wanted)
    function = vars(owner).get("__init__") if isinstance(owner, type) else owner
    known = {*dir(owner), *_mentioned(getattr(function, "__code__", None))}
    if lacking := [name for name in wanted if name not in known]:
        return [Missing(f"mindspore.{path}'s {lacking[0]}", feature)] * len(wanted)
    return wanted


def _mentioned(code: Any) -> list[Any]:
    if not isinstance(code, CodeType):
        return [code]
    inner = [name for each in code.co_consts for name in _mentioned(each)]
    return [code.co_name, *code.co_names, *code.co_varnames, *inner]


def getter(name: Any, *more: Any) -> Callable[[Any], Any]:
    """Reads the attribute that `private_names` gave, or several as a tuple."""
    return name if isinstance(name, Missing) else operator.attrgetter(name, *more)
