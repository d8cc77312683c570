"""What this machine's CPU can do at best."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from .measure import time_calls


def copy_ms(bytes_moved: int, threads: int, seconds: float) -> float:
    """memcpy that reads and writes `bytes_moved` in all, on one thread or on all if faster."""
    source, target = np.ones((2, threads, max(bytes_moved // (2 * threads), 1)), np.uint8)
    with ThreadPoolExecutor(threads) as pool:
        copies = (
            lambda: np.copyto(target, source),
            lambda: list(pool.map(np.copyto, target, source)),
        )
        return min(float(time_calls(copy, seconds / 2)["ms"]) for copy in copies)


def operations_per_ms(seconds: float) -> float:
    """The float32 rate of the faster of PyTorch's and NumPy's large matrix products."""
    import torch

    size = 2048
    matrix = np.random.default_rng(0).standard_normal((size, size), dtype=np.float32)
    products = (lambda each=each: each @ each for each in (matrix, torch.from_numpy(matrix)))
    return 2 * size**3 / min(float(time_calls(product, seconds)["ms"]) for product in products)
