"""As in `mindspore.mint.nn`."""

from .._convolution import Conv1d as Conv1d
from .._convolution import Conv2d as Conv2d
from .._convolution import Conv3d as Conv3d
from .._convolution import ConvTranspose2d as ConvTranspose2d
from .._layers import GELU as GELU
from .._layers import CrossEntropyLoss as CrossEntropyLoss
from .._layers import GroupNorm as GroupNorm
from .._layers import LayerNorm as LayerNorm
from .._layers import Linear as Linear
from .._layers import LogSoftmax as LogSoftmax
from .._layers import Softmax as Softmax
from . import functional as functional
