"""Adapters for the layers of others' libraries, none of which is a dependency.

An adapter has a `construct` on our operators, and names the code that it stands for by its
fingerprint. `convert` gives a layer with that code a subclass that has the adapter's `construct`.
"""

from . import mindcv, mindone  # noqa: F401 (importing them fills the table)
from .adapter import adapted_class, is_adapted

__all__ = ["adapted_class", "is_adapted"]
