"""As in `mindspore.mint.nn.functional`."""

from ..._ops.convolution.functions import conv1d as conv1d
from ..._ops.convolution.functions import conv2d as conv2d
from ..._ops.convolution.functions import conv3d as conv3d
from ..._ops.convolution.functions import conv_transpose2d as conv_transpose2d
from ..._ops.cross_entropy import cross_entropy as cross_entropy
from ..._ops.norm import group_norm as group_norm
from ..._ops.norm import layer_norm as layer_norm
from .._functions import gelu as gelu
from .._functions import grid_sample as grid_sample
from .._functions import linear as linear
from .._functions import log_softmax as log_softmax
from .._functions import softmax as softmax
