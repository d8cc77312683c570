"""Keeps `jit(capture_mode="bytecode")` out of this package.

That tracer waits forever on common code, such as `isinstance(MatMul()(x, w), Tensor)` for an `x`
that another operator made. So it must break its graph at our calls, and run them eagerly.
"""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from . import private

_configure = private("_c_expression.update_pijit_default_config", "capture_mode='bytecode'")
_rules = private("graph._utils.pijit_context.SKIP_RULES")


def keep_tracer_out(public: Iterable[Any]) -> None:
    """`public` are functions and Cell classes."""
    if _configure:
        functions = [getattr(each, "construct", each) for each in public]
        _configure(pijit_forbidden=functions)
    # Nor may it start again inside them. MindSpore empties these rules when it first reads them.
    if _rules:
        _rules["skip_dirs"] += (f"{Path(__file__).parents[1]}/", "<ms_ops.")
