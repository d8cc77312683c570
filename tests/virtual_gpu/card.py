"""The virtual card, through its CUDA runtime calls. A process has one, whoever else opens it."""

import ctypes
import functools
import os
import weakref

import numpy as np

from tests.harness.memory import DeviceMemory
from tools.libraries import library_path

IS_BUILT = library_path("virtual").exists()
NOT_BUILT = "the virtual GPU needs nvcc when `./build.sh test` builds it"
# `./build.sh virtual` has put it behind MindSpore's GPU target.
IS_MINDSPORES_GPU = "libvirtual_target" in os.environ.get("LD_PRELOAD", "")


@functools.cache
def runtime():
    library = ctypes.CDLL(str(library_path("virtual").with_name("libvirtual_gpu.so")))
    address, size = ctypes.c_void_p, ctypes.c_size_t
    library.cudaMalloc.argtypes = (address, size)
    library.cudaMemcpy.argtypes = (address, address, size, ctypes.c_int)
    library.cudaFree.argtypes = (address,)
    library.virtual_gpu_last_stream.restype = address
    library.virtual_gpu_unlaunched_kernels.restype = ctypes.c_char_p
    return library


def unlaunched_kernels():
    """The mangled names of the kernels that this process has loaded and never run."""
    return runtime().virtual_gpu_unlaunched_kernels().decode().split()


def _created(function, *arguments):
    handle = ctypes.c_void_p()
    function(ctypes.byref(handle), *arguments)
    return handle.value


class _Allocation:
    def __init__(self, size):
        self.address, self.size = _created(runtime().cudaMalloc, size), size
        weakref.finalize(self, runtime().cudaFree, self.address)

    def write(self, offset, data):
        runtime().cudaMemcpy(self.address + offset, data.ctypes.data, data.size, 1)

    def read(self, offset, size):
        data = np.empty(size, np.uint8)
        runtime().cudaMemcpy(data.ctypes.data, self.address + offset, size, 2)
        return data


class VirtualMemory(DeviceMemory):
    allocate = _Allocation

    def __init__(self):
        self.stream = _created(runtime().cudaStreamCreate)
