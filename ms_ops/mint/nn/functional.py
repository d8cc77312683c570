"""As in `mindspore.mint.nn.functional`."""

from ..._ops.convolution.functions import conv1d as conv1d
from ..._ops.convolution.functions import conv2d as conv2d
from ..._ops.convolution.functions import conv3d as conv3d
from ..._ops.convolution.functions import conv_transpose2d as conv_transpose2d
from .._functions import gelu as gelu
from .._functions import grid_sample as grid_sample
from .._functions import linear as linear
