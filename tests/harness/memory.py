"""Memory for a kernel's tensors, between guard bands that show a write out of bounds."""

import ctypes
import mmap
import os

import numpy as np

_GUARD, _ALIGNMENT = 0xA5, 256
_MAP_FIXED = 0x10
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

    def allocate(self, size):
        return _HostAllocation(np.zeros(size, np.uint8))

    def repeated(self, piece, count):
        """Whole pages of bytes many times over, as one piece of memory mapped again and again."""
        whole = np.frombuffer(mmap.mmap(-1, piece.size * count), np.uint8)
        with open(os.memfd_create("piece"), "wb") as file:
            file.write(piece.tobytes())
            file.flush()
            for index in range(count):
                place = ctypes.c_void_p(whole.ctypes.data + index * piece.size)
                size, offset = ctypes.c_size_t(piece.size), ctypes.c_long(0)
                flags = mmap.MAP_SHARED | _MAP_FIXED
                _PROCESS.mmap(place, size, mmap.PROT_READ, flags, file.fileno(), offset)
        return _HostAllocation(whole)


class _HostAllocation:
    def __init__(self, data):
        self._data, self.address = data, data.ctypes.data

    def read(self, offset, size):
        return self._data[offset : offset + size]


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
    """`allocate(size)` gives bytes that have an `address`, and that the host reaches only through
    `write(offset, data)` and `read(offset, size)`."""

    def upload(self, padded, start, end):
        allocation = self.allocate(padded.size)
        allocation.write(0, padded)
        return allocation, allocation.address

    def download(self, handle):
        return handle.read(0, handle.size)

    def repeated(self, piece, count):
        allocation = self.allocate(piece.size * count)
        for index in range(count):
            allocation.write(index * piece.size, piece)
        return allocation


class CardMemory(DeviceMemory):
    """PyTorch's allocations, on a stream of its own, as MindSpore's is."""

    def __init__(self):
        import torch

        self._torch = torch
        torch.cuda.set_stream(torch.cuda.Stream())
        self.stream = torch.cuda.current_stream().cuda_stream
        # Each tensor then ends with its allocation, past which compute-sanitizer sees reads too.
        if "PYTORCH_NO_CUDA_MEMORY_CACHING" in os.environ:
            self.trailing_guard = 0

    def allocate(self, size):
        return _TorchAllocation(self._torch.empty(size, dtype=self._torch.uint8, device="cuda"))

    def free_bytes(self):
        self._torch.cuda.empty_cache()
        return self._torch.cuda.mem_get_info()[0]

    def has_failed(self):
        try:
            self._torch.cuda.synchronize()
        except RuntimeError:
            return True
        return False


class _TorchAllocation:
    def __init__(self, tensor):
        self._tensor, self.address, self.size = tensor, tensor.data_ptr(), tensor.numel()

    def write(self, offset, data):
        import torch

        self._tensor[offset : offset + data.size].copy_(torch.from_numpy(data))

    def read(self, offset, size):
        return self._tensor[offset : offset + size].cpu().numpy()
