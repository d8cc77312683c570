"""As in `mindspore.mint.nn`."""

from .._layers import GELU as GELU
from .._layers import Linear as Linear
from . import functional as functional
