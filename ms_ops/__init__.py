"""Fast, exact CPU and CUDA operators for MindSpore."""

from . import nn, operations
from ._mindspore import bytecode as _bytecode
from ._mindspore import compile_cache as _compile_cache
from ._mindspore import rewrite as _rewrite  # noqa: F401 (imported for its effect)
from ._ops.bias_add import bias_add
from ._ops.dense import dense
from ._ops.grid_sample import grid_sample
from ._ops.integrated_conv import integrated_conv
from ._ops.median import median, nanmedian
from ._ops.weighted_sum import weighted_sum, weighted_sum_
from ._runtime import devices as _devices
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

__version__: str = _devices.native.version

_compile_cache.depend_on([_devices.CPU_LIBRARY, _devices.CUDA_LIBRARY])
_bytecode.keep_tracer_out(
    [bias_add, dense, grid_sample, integrated_conv, median, nanmedian, weighted_sum, weighted_sum_]
    + [getattr(module, name) for module in (nn, operations) for name in module.__all__]
)
