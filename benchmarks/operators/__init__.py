"""Each module here defines WORKLOAD."""

import importlib
import pkgutil

from ..workload import Workload

WORKLOADS: dict[str, Workload] = {
    module.name: importlib.import_module(f"{__name__}.{module.name}").WORKLOAD
    for module in pkgutil.iter_modules(__path__)
}
ON_CUDA = [name for name, workload in WORKLOADS.items() if workload.has_cuda_kernels]
