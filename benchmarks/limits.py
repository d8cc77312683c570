"""What this machine's CPU can do at best, measured with the rivals' own primitives."""

from __future__ import annotations

import numpy as np

from .measure import time_calls


def copy_ms(bytes_moved: int, seconds: float) -> float:
    """A threaded copy that reads and writes `bytes_moved` in all, into memory that exists."""
    import torch

    source = torch.rand(max(bytes_moved // 8, 1))
    target = torch.zeros_like(source)
    return float(time_calls(lambda: target.copy_(source), seconds)["ms"])


def operations_per_ms(seconds: float) -> float:
    """The float32 rate of the faster of PyTorch's and NumPy's large matrix products."""
    import torch

    size = 2048
    matrix = np.random.default_rng(0).standard_normal((size, size), dtype=np.float32)
    products = (lambda each=each: each @ each for each in (matrix, torch.from_numpy(matrix)))
    return 2 * size**3 / min(float(time_calls(product, seconds)["ms"]) for product in products)
