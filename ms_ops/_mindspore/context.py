"""MindSpore's settings, read directly, since `ms.get_context` takes 10 microseconds."""

from __future__ import annotations

import functools
from collections.abc import Callable

import mindspore as ms

from . import Missing, private


def _reader(setting: str) -> Callable[[], str]:
    context = private("_c_expression.MSContext.get_instance", "fast eager calls")
    key = private(f"_c_expression.ms_ctx_param.{setting}", "fast eager calls")
    if isinstance(context, Missing) or isinstance(key, Missing):
        return functools.partial(ms.get_context, setting)
    return functools.partial(context().get_param, key)


device_target = _reader("device_target")
deterministic = _reader("deterministic")


_runtime = private("_c_expression.RuntimeConf.get_instance", "report")


def is_launch_blocking() -> bool:
    return bool(_runtime().is_launch_blocking())
