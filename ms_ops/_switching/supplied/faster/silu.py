"""silu, as bias_add's activation. MindSpore's gradient of it is slow."""

from __future__ import annotations

import numpy as np
from mindspore import Tensor

from ...._ops.bias_add import add_bias
from ...._runtime.constants import cached_tensor
from ...._runtime.strided import is_large
from .common import can_compute


def silu(x: Tensor) -> Tensor | None:
    if x.ndim < 2 or not is_large(x.size) or not can_compute(x):
        return None
    data_format, channels = ("NCHW", x.shape[1]) if x.ndim > 3 else ("NHWC", x.shape[-1])
    # Adding 0.0 would change the sign of a zero.
    no_bias = cached_tensor(np.full(channels, -0.0, str(x.dtype).lower()))
    return add_bias("silu", x, no_bias, data_format, "silu")
