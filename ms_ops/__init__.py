"""Fast, exact CPU and CUDA operators for MindSpore, with gradient and vmap rules.

To switch a model::

    convert, revert      its layers and primitives to ours, and back
    patch                MindSpore's functions to ours, with the mint calls that lack a kernel
    report               what is switched, what is not and why, and what it gains

Operators::

    bias_add, dense      with a fused relu, gelu or silu
    deformable_attention multi-scale, as in Deformable DETR
    gelu                 in the erf and the tanh form
    grid_sample          signals, images and volumes at any points
    integrated_conv      a sum of weighted relus over a window of two feature maps
    kthvalue             the k-th smallest along an axis, in linear time
    median, nanmedian    along any axes, in linear time
    median_filter        of signals, images and volumes
    moving_average_      of a whole model's parameters, in place
    quantile             several at once, along any axes; nanquantile leaves NaN out
    weighted_sum         of up to 64 tensors in one pass; weighted_sum_ in place

`nn` has the layers, `operations` the twins of MindSpore's primitives, and `mint` those of
`mindspore.mint`.
"""

from . import _public, mint, nn, operations
from ._mindspore import compile_cache as _compile_cache
from ._mindspore import rewrite as _rewrite  # noqa: F401 (imported for its effect)
from ._ops.bias_add import bias_add
from ._ops.deformable_attention import deformable_attention
from ._ops.dense import dense
from ._ops.gelu import gelu
from ._ops.grid_sample import grid_sample
from ._ops.integrated_conv import integrated_conv
from ._ops.kthvalue import kthvalue
from ._ops.median import median, nanmedian
from ._ops.median_filter import median_filter
from ._ops.moving_average import moving_average_
from ._ops.quantile import nanquantile, quantile
from ._ops.weighted_sum import weighted_sum, weighted_sum_
from ._runtime import devices as _devices
from ._runtime.mindir import load_mindir
from ._settings import build_info, get_num_threads, set_num_threads
from ._switching import transformer as _transformer  # noqa: F401 (imported for its effect)
from ._switching.convert import convert, revert
from ._switching.patch import patch
from ._switching.report import report

__all__ = [
    "bias_add",
    "build_info",
    "convert",
    "deformable_attention",
    "dense",
    "gelu",
    "get_num_threads",
    "grid_sample",
    "integrated_conv",
    "kthvalue",
    "load_mindir",
    "median",
    "median_filter",
    "mint",
    "moving_average_",
    "nanmedian",
    "nanquantile",
    "nn",
    "operations",
    "patch",
    "quantile",
    "report",
    "revert",
    "set_num_threads",
    "weighted_sum",
    "weighted_sum_",
]

__version__: str = _devices.native.version

_compile_cache.depend_on([_devices.CPU_LIBRARY, _devices.CUDA_LIBRARY])
_public.introduce(__name__)
