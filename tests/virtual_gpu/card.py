"""The virtual card as the tests use it."""

import os

from tests.harness.memory import DeviceMemory
from tools.virtual_card import Allocation, new_stream, runtime

# `./build.sh virtual` has put it behind MindSpore's GPU target.
IS_MINDSPORES_GPU = "libvirtual_target" in os.environ.get("LD_PRELOAD", "")


def unlaunched_kernels():
    """The mangled names of the kernels that this process has loaded and never run."""
    return runtime().virtual_gpu_unlaunched_kernels().decode().split()


class VirtualMemory(DeviceMemory):
    allocate = Allocation

    def __init__(self):
        self.stream = new_stream()
