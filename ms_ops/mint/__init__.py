"""Functions and layers with the signatures and results of their namesakes in `mindspore.mint`."""

from . import nn
from ._functions import median

__all__ = ["median", "nn"]
