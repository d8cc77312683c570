"""As in `mindspore.mint.nn.functional`."""

from .._functions import gelu, grid_sample, linear

__all__ = ["gelu", "grid_sample", "linear"]
