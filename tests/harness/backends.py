"""Runs kernels without MindSpore.

MS_OPS_TEST_BACKENDS picks among "cpu" (each instruction set), "virtual" (nvcc's PTX on the virtual
GPU) and "cuda" (a card). By default the first runs, and the second if it is built.
"""

import functools
import math
import os

import numpy as np

from tests.virtual_gpu import card
from tools import virtual_card
from tools.libraries import Spec, each_path, open_library

from .arrays import Array, assert_close, storage_type
from .memory import CardMemory, HostMemory


class Backend:
    """`variants()` sets up, in turn, each way of running that must give the same bits."""

    is_cpu = False

    def __init__(self, name, library, memory):
        self.name, self.library, self.memory = name, library, memory

    def activate(self):
        pass

    def variants(self):
        yield from ("first run", "second run")

    def paths(self):
        """As `each_path`, with the forced names in words."""
        for forced, _ in each_path(self.library):
            yield " ".join(forced) or "the chosen paths"

    def specs(self, kernel, options, inputs, vmap_axes=0):
        """The header and the inputs; the outputs, with CUDA's scratch."""
        entry = self.library.kernels[kernel]
        header = entry.header(options, vmap_axes, len(inputs), inputs[0].dtype)
        given = [header, *(Spec(each.shape, each.dtype) for each in inputs)]
        return given, entry.infer(given)

    def run(self, kernel, options, inputs, vmap_axes=0, misaligned=False):
        """The outputs, or for an in-place kernel the inputs that it wrote.

        Outputs and scratch start as NaN. Inputs, and the bytes around every tensor, must come
        back unchanged. One Array given twice is one tensor.
        """
        self.activate()
        entry = self.library.kernels[kernel]
        given, made = self.specs(kernel, options, inputs, vmap_axes)
        placed = {id(each): self.memory.place(each.storage(), misaligned) for each in inputs}
        results = len(made) - self.library.has_scratch_output
        outputs = [
            self.memory.place(poison(spec), misaligned and index < results)
            for index, spec in enumerate(made)
        ]
        blocks = [placed[id(each)] for each in inputs] + outputs
        entry.run(given + made, [0] + [block.address for block in blocks], self.memory.stream)

        written = [inputs[index] for index in entry.written_inputs(given[0])]
        for each in inputs:
            unchanged = placed[id(each)].read().tobytes() == each.storage().tobytes()
            assert unchanged or id(each) in map(id, written), f"{kernel} changed an input"
        read = [Array.from_storage(block.read(), spec.dtype) for block, spec in zip(outputs, made)]
        if written:
            return [Array.from_storage(placed[id(each)].read(), each.dtype) for each in written]
        return read[:results]

    def check_every_path(self, call, label=""):
        for path in self.paths():
            self.check(call, f"{label} through {path}")

    def check(self, call, label="", **placement):
        """Runs a KernelCall and compares with what it expects."""
        outputs = self.run(call.kernel, call.options, call.inputs, **placement)
        assert len(outputs) == len(call.expected)
        for index, (got, want) in enumerate(zip(outputs, call.expected)):
            if want is not None:
                assert_close(got, want, f"{call.kernel} {call.options} output {index} {label}")
        return outputs


def poison(spec):
    stored = storage_type(spec.dtype)
    size = math.prod(spec.shape) * stored.itemsize
    return np.full(size, 0xFF, np.uint8).view(stored).reshape(spec.shape)


class CpuBackend(Backend):
    is_cpu = True

    def __init__(self, instruction_set):
        super().__init__(instruction_set, open_library("cpu"), HostMemory())

    def activate(self):
        self.library.handle.ms_ops_select_isa(self.name.encode())

    def variants(self):
        handle = self.library.handle
        before = handle.ms_ops_get_num_threads()
        try:
            for threads in (1, 2, 7):
                handle.ms_ops_set_num_threads(threads)
                yield f"{threads} threads"
        finally:
            handle.ms_ops_set_num_threads(before)


class VirtualBackend(Backend):
    order = virtual_card.SHUFFLED

    def __init__(self, library="virtual"):
        super().__init__("virtual", open_library(library), card.VirtualMemory())

    def activate(self):
        virtual_card.set_order(self.order)

    def variants(self):
        before = self.order
        try:
            for name in ("forward", "reverse", "shuffled"):
                self.order = getattr(virtual_card, name.upper())
                yield f"{name} order"
        finally:
            self.order = before


def _cpu_backends():
    library, names = open_library("cpu"), []
    while name := library.text("ms_ops_supported_isa", len(names)):
        names.append(name)
    return [CpuBackend(name) for name in names]


@functools.cache
def all_backends():
    makers = {
        "cpu": _cpu_backends,
        "virtual": lambda: [VirtualBackend()],
        "cuda": lambda: [Backend("cuda", open_library("cuda"), CardMemory())],
    }
    built = "cpu,virtual" if virtual_card.IS_BUILT else "cpu"
    names = os.environ.get("MS_OPS_TEST_BACKENDS", built).split(",")
    return [backend for name in names for backend in makers[name]()]
