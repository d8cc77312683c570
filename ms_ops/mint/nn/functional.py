"""As in `mindspore.mint.nn.functional`."""

from .._functions import gelu as gelu
from .._functions import grid_sample as grid_sample
from .._functions import linear as linear
