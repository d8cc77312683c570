"""Eager calls on CPU that MindSpore gets right, but many times slower than it could.

Each function here computes a call's result with our kernels, or gives None to leave the call to
MindSpore. It does so for small tensors, bad arguments, and whatever mixed precision would cast.
"""

from . import arithmetic, products, views  # noqa: F401 (they fill the table)
