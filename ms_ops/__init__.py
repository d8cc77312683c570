"""Fast, exact CPU and CUDA operators for MindSpore, with gradient and vmap rules.

`convert` switches a model's layers to them, `patch` MindSpore's functions, and `report` shows what
that gains. `nn` has the layers, `operations` the twins of MindSpore's primitives, and `mint` those
of `mindspore.mint`.
"""

from . import _public
from . import mint as mint
from . import nn as nn
from . import operations as operations
from ._mindspore import compile_cache as _compile_cache
from ._mindspore import rewrite as _rewrite  # noqa: F401 (imported for its effect)
from ._ops.attention.function import scaled_dot_product_attention as scaled_dot_product_attention
from ._ops.bias_add import bias_add as bias_add
from ._ops.convolution import twins as _convolution_twins  # noqa: F401 (imported for its effect)
from ._ops.convolution.functions import conv1d as conv1d
from ._ops.convolution.functions import conv2d as conv2d
from ._ops.convolution.functions import conv3d as conv3d
from ._ops.convolution.functions import conv_transpose2d as conv_transpose2d
from ._ops.cross_entropy import cross_entropy as cross_entropy
from ._ops.deformable_attention import deformable_attention as deformable_attention
from ._ops.dense import dense as dense
from ._ops.gelu import gelu as gelu
from ._ops.grid_sample import grid_sample as grid_sample
from ._ops.integrated_conv import integrated_conv as integrated_conv
from ._ops.kthvalue import kthvalue as kthvalue
from ._ops.median import median as median
from ._ops.median import nanmedian as nanmedian
from ._ops.median_filter import median_filter as median_filter
from ._ops.moving_average import moving_average_ as moving_average_
from ._ops.norm import group_norm as group_norm
from ._ops.norm import layer_norm as layer_norm
from ._ops.norm import rms_norm as rms_norm
from ._ops.quantile import nanquantile as nanquantile
from ._ops.quantile import quantile as quantile
from ._ops.softmax import log_softmax as log_softmax
from ._ops.softmax import softmax as softmax
from ._ops.weighted_sum import weighted_sum as weighted_sum
from ._ops.weighted_sum import weighted_sum_ as weighted_sum_
from ._runtime import devices as _devices
from ._runtime.mindir import load_mindir as load_mindir
from ._settings import build_info as build_info
from ._settings import get_num_threads as get_num_threads
from ._settings import set_num_threads as set_num_threads
from ._switching import transformer as _transformer  # noqa: F401 (imported for its effect)
from ._switching.convert import convert as convert
from ._switching.convert import revert as revert
from ._switching.patch import patch as patch
from ._switching.report import report as report

__version__: str = _devices.native.version

_compile_cache.depend_on([_devices.CPU_LIBRARY, _devices.CUDA_LIBRARY])
_public.register_public_api(__name__)
