"""Every private name of MindSpore that the package uses, and nothing else.

Any of them may vanish in another release of MindSpore. Each is therefore fetched with `private`,
and one that is missing disables only the feature that needs it.
"""

from __future__ import annotations

import functools
import importlib
from typing import Any, NoReturn

import mindspore as ms


class Missing:
    """Stands for a name that this MindSpore lacks. It is false, and any use of it raises."""

    def __init__(self, name: str, feature: str) -> None:
        self.message = (
            f"ms_ops needs {name} for {feature}, and MindSpore {ms.__version__} does not have it. "
            "Upgrade ms_ops, or install a release of MindSpore that it supports."
        )

    def __bool__(self) -> bool:
        return False

    def __call__(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise RuntimeError(self.message)

    def __getattr__(self, attribute: str) -> NoReturn:
        self()


def private(module: str, path: str, feature: str) -> Any:
    """`mindspore.<module>.<path>`, or a `Missing` that names `feature`."""
    try:
        found = importlib.import_module(f"mindspore.{module}")
        return functools.reduce(getattr, path.split("."), found)
    except (ImportError, AttributeError):
        return Missing(f"mindspore.{module}.{path}", feature)
