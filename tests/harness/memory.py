"""Memory for a kernel's tensors, between guard bands that show a write out of bounds."""

import ctypes
import os

import numpy as np

_GUARD, _ALIGNMENT = 0xA5, 256
_PROCESS = ctypes.CDLL(None)


class Block:
    """A copy of `array` in a fresh allocation; misaligned, it starts one element into a line."""

    def __init__(self, memory, array, misaligned):
        self._memory, self._like = memory, array
        self._start = _ALIGNMENT + misaligned * array.itemsize
        self._end = self._start + array.nbytes
        padded = np.full(self._end + memory.trailing_guard, _GUARD, np.uint8)
        padded[self._start : self._end] = array.reshape(-1).view(np.uint8)
        self._handle, base = memory.upload(padded, self._start, self._end)
        self.address = base + self._start

    def read(self):
        padded = self._memory.download(self._handle)
        guards = np.concatenate([padded[: self._start], padded[self._end :]])
        assert (guards == _GUARD).all(), "a kernel wrote outside a tensor"
        return padded[self._start : self._end].view(self._like.dtype).reshape(self._like.shape)


class Memory:
    stream = 0
    trailing_guard = _ALIGNMENT

    def place(self, array, misaligned=False):
        return Block(self, array, misaligned)


class HostMemory(Memory):
    """Under AddressSanitizer the guard bands are poisoned, so that reading them fails too."""

    def upload(self, padded, start, end):
        spare = np.empty(padded.size + _ALIGNMENT, np.uint8)
        copy = spare[-spare.ctypes.data % _ALIGNMENT :][: padded.size]
        _tell_sanitizer("__asan_unpoison_memory_region", spare)
        copy[:] = padded
        _tell_sanitizer("__asan_poison_memory_region", copy[:start])
        _tell_sanitizer("__asan_poison_memory_region", copy[end:])
        return _Unpoisoning(copy), copy.ctypes.data

    def download(self, handle):
        return handle.release()


class _Unpoisoning:
    """NumPy reuses small allocations without telling the sanitizer, so none may stay poisoned."""

    def __init__(self, array):
        self._array = array

    def release(self):
        _tell_sanitizer("__asan_unpoison_memory_region", self._array)
        return self._array

    __del__ = release


def _tell_sanitizer(function, array):
    if _UNDER_ASAN:
        getattr(_PROCESS, function)(ctypes.c_void_p(array.ctypes.data), ctypes.c_size_t(array.size))


_UNDER_ASAN = hasattr(_PROCESS, "__asan_poison_memory_region")


class DeviceMemory(Memory):
    """PyTorch's allocations, on a stream of its own, as MindSpore's is."""

    def __init__(self):
        import torch

        self._torch, self._stream = torch, torch.cuda.Stream()
        self.stream = self._stream.cuda_stream
        # Each tensor then ends with its allocation, past which compute-sanitizer sees reads too.
        if "PYTORCH_NO_CUDA_MEMORY_CACHING" in os.environ:
            self.trailing_guard = 0

    def upload(self, padded, start, end):
        with self._torch.cuda.stream(self._stream):
            tensor = self._torch.from_numpy(padded).cuda()
        return tensor, tensor.data_ptr()

    def download(self, handle):
        with self._torch.cuda.stream(self._stream):
            return handle.cpu().numpy()
