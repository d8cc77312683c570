"""What MindSpore's convolutions keep to themselves."""

from __future__ import annotations

import os
from pathlib import Path

import mindspore as ms
from packaging.version import Version

from . import context, private, private_names

_FEATURE = "mint's convolution layers"
#: The attribute in which such a layer keeps its padding as `pad` takes it.
(PADDING_WIDTHS,) = private_names("mint.nn.layer.conv._Conv", "_reversed_padding", _FEATURE)
output_padding_for = private("mint.nn.ConvTranspose2d._output_padding", _FEATURE)

_ON_GPU = "eager gradients of convolutions on a GPU"
#: By the number of spatial axes and by our kernel's name.
GRADIENTS = {
    2: {
        "ConvInputGrad": ms.ops.Conv2DTranspose,
        "ConvWeightGrad": private("ops.operations._grad_ops.Conv2DBackpropFilter", _ON_GPU),
    },
    3: {
        "ConvInputGrad": private("ops.operations.nn_ops.Conv3DBackpropInput", _ON_GPU),
        "ConvWeightGrad": private("ops.operations._grad_ops.Conv3DBackpropFilter", _ON_GPU),
    },
}

SLOW_BUILT_INS = (
    "on this processor, MindSpore's own convolutions run oneDNN's reference kernel, which is 10 to "
    "90 times slower. ms_ops.convert(net) and ms_ops.patch() avoid it"
)


def has_slow_built_ins() -> bool:
    """Release 2.10 has no fast kernel for AVX-512, and does not fall back on that for AVX2."""
    limit = os.environ.get("ONEDNN_MAX_CPU_ISA", os.environ.get("DNNL_MAX_CPU_ISA", ""))
    return (
        context.device_target() == "CPU"
        and Version(ms.__version__).release[:2] == (2, 10)
        and limit.upper() not in ("SSE41", "AVX", "AVX2", "AVX2_VNNI")
        and "avx512bw" in Path("/proc/cpuinfo").read_text()
    )
