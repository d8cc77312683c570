"""MindSpore's gradient primitives, which `mindspore.ops` does not export."""

from __future__ import annotations

from typing import Any

from . import private


def gradient_primitive(name: str) -> Any:
    return private(f"ops.operations._grad_ops.{name}", f"handing a call to its own {name}")
