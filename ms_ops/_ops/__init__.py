"""Each operator's public function and layer."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any


def drop_ins_for_old_pickles(module: str) -> Callable[[str], Any]:
    """A module's `__getattr__`. Pickles of format 1 look for the drop-in classes here."""

    def find(name: str) -> Any:
        if name[0].isupper():
            return getattr(importlib.import_module(module.replace("._ops.", ".operations.")), name)
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return find
