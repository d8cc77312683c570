"""As in `mindspore.mint.nn`."""

from .._layers import GELU, Linear
from . import functional

__all__ = ["GELU", "Linear", "functional"]
