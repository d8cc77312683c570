"""Fast, exact CPU and CUDA operators for MindSpore."""

from . import nn as nn
from . import operations as operations
from ._devices import native as _compiled
from ._mindir import load_mindir as load_mindir
from ._ops.bias_add import bias_add as bias_add
from ._ops.dense import dense as dense
from ._ops.grid_sample import grid_sample as grid_sample
from ._ops.integrated_conv import integrated_conv as integrated_conv
from ._ops.median import median as median
from ._ops.median import nanmedian as nanmedian
from ._ops.weighted_sum import weighted_sum as weighted_sum
from ._ops.weighted_sum import weighted_sum_ as weighted_sum_
from ._settings import build_info as build_info
from ._settings import get_num_threads as get_num_threads
from ._settings import set_num_threads as set_num_threads

__version__: str = _compiled.version
