"""What this machine's CPU can do at best."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from .measure import time_calls


def prepare_copy(bytes_moved: int, threads: int) -> Callable[[], Any]:
    """memcpy that reads and writes `bytes_moved` in all, on so many threads."""
    source, target = np.ones((2, threads, max(bytes_moved // (2 * threads), 1)), np.uint8)
    if threads == 1:
        return lambda: np.copyto(target, source)
    pool = ThreadPoolExecutor(threads)
    return lambda: list(pool.map(np.copyto, target, source))


def operations_per_ms(seconds: float) -> float:
    """The float32 rate of the faster of PyTorch's and NumPy's large matrix products."""
    import torch

    size = 2048
    matrix = np.random.default_rng(0).standard_normal((size, size), dtype=np.float32)
    products = (lambda each=each: each @ each for each in (matrix, torch.from_numpy(matrix)))
    return 2 * size**3 / min(float(time_calls(product, seconds)["ms"]) for product in products)
