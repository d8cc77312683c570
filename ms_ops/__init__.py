"""Fast, exact CPU and CUDA operators for MindSpore."""

from . import nn, operations
from ._mindspore import rewrite as _rewrite  # noqa: F401 (importing it prepares AMP level O1)
from ._ops.bias_add import bias_add
from ._ops.dense import dense
from ._ops.grid_sample import grid_sample
from ._ops.integrated_conv import integrated_conv
from ._ops.median import median, nanmedian
from ._ops.weighted_sum import weighted_sum, weighted_sum_
from ._runtime.devices import native as _compiled
from ._runtime.mindir import load_mindir
from ._settings import build_info, get_num_threads, set_num_threads

__all__ = [
    "bias_add",
    "build_info",
    "dense",
    "get_num_threads",
    "grid_sample",
    "integrated_conv",
    "load_mindir",
    "median",
    "nanmedian",
    "nn",
    "operations",
    "set_num_threads",
    "weighted_sum",
    "weighted_sum_",
]

__version__: str = _compiled.version
