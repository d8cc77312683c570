"""A hash of the code that a layer runs. A class's name is no guide, since releases change the code
behind it, and many names have the same code.

`python -m ms_ops._switching.libraries.fingerprint MODULE:CLASS` prints one.
"""

from __future__ import annotations

import ast
import functools
import hashlib
import inspect
import pkgutil
import sys
import textwrap
from types import CodeType, FunctionType
from typing import Any

_NOT_CODE = {"annotation", "returns", "type_comment", "kind", "ctx"}


def fingerprint(layer: Any) -> str | None:
    """Of its `construct`, and of the methods and functions of its library that this names, in turn.
    None if one of them has no source."""
    library = layer.__module__.partition(".")[0]
    waiting, seen, texts = [layer.construct], set(), []
    while waiting:
        function = waiting.pop()
        if function in seen:
            continue
        seen.add(function)
        if not isinstance(function, FunctionType) or (text := _text_of(function.__code__)) is None:
            return None
        texts.append(text)
        waiting += filter(None, [getattr(function, "__wrapped__", None)])
        for name in sorted(set(function.__code__.co_names)):
            named = inspect.getattr_static(layer, name, None), function.__globals__.get(name)
            waiting += [each for each in named if _is_part_of(library, each)]
    return hashlib.sha256("".join(texts).encode()).hexdigest()[:12]


def _is_part_of(library: str, value: Any) -> bool:
    """Whatever has replaced a function of the library is part of it too."""
    if not isinstance(value, FunctionType):
        return False
    return value.__globals__.get("__name__", library).partition(".")[0] != "mindspore"


@functools.cache
def _text_of(code: CodeType) -> str | None:
    try:
        return _canonical(ast.parse(textwrap.dedent(inspect.getsource(code))).body[0])
    except (OSError, SyntaxError):
        return None


def _canonical(node: Any) -> str:
    """Without docstrings and annotations, and the same in every release of Python."""
    if isinstance(node, list):
        return ",".join(_canonical(each) for each in node if not _is_docstring(each))
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = (x for x in ast.iter_fields(node) if x[0] not in _NOT_CODE and x[1] not in (None, []))
    return f"{type(node).__name__}({' '.join(f'{name}={_canonical(x)}' for name, x in fields)})"


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


if __name__ == "__main__":
    print(fingerprint(pkgutil.resolve_name(sys.argv[1])))
