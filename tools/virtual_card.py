"""The virtual GPU's card, through its CUDA runtime calls. A process has only one."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import json
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from .libraries import library_path

IS_BUILT = library_path("virtual").exists()
NOT_BUILT = "the virtual GPU needs nvcc when `./build.sh test` builds it"

#: Orders in which blocks, warps and the lanes of an atomic run. Any other number seeds a shuffle.
FORWARD, REVERSE, SHUFFLED = 0, -1, 1

#: A launch or a memset, with the members of tests/virtual_gpu/ptx/counters.h.
Record = dict[str, Any]


@functools.cache
def runtime() -> ctypes.CDLL:
    library = ctypes.CDLL(str(library_path("virtual").with_name("libvirtual_gpu.so")))
    address, size = ctypes.c_void_p, ctypes.c_size_t
    library.cudaMalloc.argtypes = (address, size)
    library.cudaMemcpy.argtypes = (address, address, size, ctypes.c_int)
    library.cudaFree.argtypes = (address,)
    library.virtual_gpu_last_stream.restype = address
    library.virtual_gpu_unlaunched_kernels.restype = ctypes.c_char_p
    library.virtual_gpu_stop_profile.restype = ctypes.c_char_p
    return library


def _created(function: Any, *arguments: Any) -> int:
    handle = ctypes.c_void_p()
    function(ctypes.byref(handle), *arguments)
    return handle.value or 0


def new_stream() -> int:
    return _created(runtime().cudaStreamCreate)


def set_order(order: int) -> None:
    runtime().virtual_gpu_set_order(order)


class Allocation:
    """Device memory, which is written and read as arrays of bytes."""

    def __init__(self, size: int) -> None:
        self.address, self.size = _created(runtime().cudaMalloc, size), size
        weakref.finalize(self, runtime().cudaFree, self.address)

    def write(self, offset: int, data: np.ndarray) -> None:
        runtime().cudaMemcpy(self.address + offset, data.ctypes.data, data.size, 1)

    def read(self, offset: int, size: int) -> np.ndarray:
        data = np.empty(size, np.uint8)
        runtime().cudaMemcpy(data.ctypes.data, self.address + offset, size, 2)
        return data


@contextlib.contextmanager
def profile(most_blocks: int = 2**31 - 1) -> Iterator[list[Record]]:
    """Runs only a sample of each launch's blocks, and scales their counts up to the whole grid. The
    list is filled in when the block ends."""
    records: list[Record] = []
    runtime().virtual_gpu_start_profile(most_blocks)
    try:
        yield records
    finally:
        records += map(json.loads, runtime().virtual_gpu_stop_profile().splitlines())
