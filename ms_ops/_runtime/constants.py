"""Small constant operands of eager calls."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from mindspore import Tensor


def cached_tensor(values: np.ndarray) -> Tensor:
    """The same for the same bits, so that eager calls do not copy it to a GPU each time."""
    return _tensor_of(values.tobytes(), values.dtype, values.shape)


@functools.lru_cache(maxsize=512)
def _tensor_of(data: bytes, dtype: Any, shape: tuple[int, ...]) -> Tensor:
    return Tensor(np.frombuffer(data, dtype).reshape(shape).copy())
