"""Whether a call can take one of the kernels that we have only for CPU."""

from __future__ import annotations

from typing import Any

from .._mindspore import context, onnx
from .compiling import CompileTimeStep


class _RunsCpuKernels(CompileTimeStep):
    """A GPU uses built-ins in their place, which for products and convolutions are cuBLAS and
    cuDNN. So does ONNX export, which can then hold a convolution, and a dense with no bias or
    activation."""

    def __call__(self) -> bool:
        return context.device_target() == "CPU"

    def evaluate(self, *arguments: dict[str, Any]) -> bool:
        return self() and not onnx.is_exporting()


runs_cpu_kernels = _RunsCpuKernels("runs_cpu_kernels")
