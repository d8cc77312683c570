"""The checks against known values that `python -m ms_ops` runs. Each operator declares its own."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np

#: By operator, a function that says what is wrong, or gives None.
CHECKS: dict[str, Callable[[], str | None]] = {}


def declare(
    name: str, function: Callable[..., Any], inputs: list[Any], value: Any, gradient: Any = None
) -> None:
    """`gradient` is that of the value's sum, by the first input. An in-place operator has none."""

    def check() -> str | None:
        tensors = [ms.Tensor(each, ms.float32) for each in inputs]
        for what, call, want in (
            ("value", function, value),
            ("gradient", ms.grad(function), gradient),
        ):
            if want is None:
                continue
            try:
                got = call(*tensors).asnumpy()
            except Exception as error:  # whatever it is, the user is told and the other checks run
                return str(error).strip().split("\n")[0]
            if np.shape(got) != np.shape(want) or not np.allclose(got, want, rtol=1e-6, atol=0):
                return f"the {what} is {got.tolist()}, and should be {want}"
        return None

    CHECKS[name] = check
