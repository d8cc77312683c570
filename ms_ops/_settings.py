"""The CPU kernels' threads, and what the package was built with."""

from __future__ import annotations

from typing import Any

from ._runtime import devices
from ._runtime.arguments import as_int
from ._runtime.devices import native


def set_num_threads(n: int) -> None:
    """Sets how many threads the CPU kernels may use. Results do not depend on it.

    Args:
        n (int): From 1 to 1024.

    Raises:
        TypeError: If `n` is not an int.
        ValueError: If `n` is out of range.

    Supported Platforms:
        ``CPU``

    Examples:
        >>> import ms_ops
        >>> before = ms_ops.get_num_threads()
        >>> ms_ops.set_num_threads(1)
        >>> ms_ops.get_num_threads()
        1
        >>> ms_ops.set_num_threads(before)
    """
    if not 1 <= as_int("set_num_threads", "n", n) <= native.max_threads:
        raise ValueError(f"set_num_threads: n must be from 1 to {native.max_threads}, got {n}")
    native.set_num_threads(int(n))


def get_num_threads() -> int:
    """How many threads the CPU kernels may use.

    Returns:
        int. It starts as the variable ``MS_OPS_NUM_THREADS``, else ``OMP_NUM_THREADS`` if that is
        above 1, else the number of cores that the process may use.

    Supported Platforms:
        ``CPU``

    Examples:
        >>> import ms_ops
        >>> ms_ops.get_num_threads() >= 1
        True
    """
    return native.get_num_threads()


def build_info() -> dict[str, Any]:
    """Describes this installation.

    Returns:
        dict with ``version``, ``instruction_set`` (the one in use), ``threads``, and
        ``cuda_toolkit`` and ``cuda_architectures``, which are None in a build without CUDA.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> import ms_ops
        >>> list(ms_ops.build_info())
        ['version', 'instruction_set', 'threads', 'cuda_toolkit', 'cuda_architectures']
    """
    toolkit = architectures = None
    if devices.CUDA_LIBRARY.exists():
        cuda = devices.load(devices.CUDA_LIBRARY)
        toolkit = cuda.text("ms_ops_cuda_toolkit")
        architectures = (cuda.text("ms_ops_cuda_architectures") or "").split()
    return {
        "version": native.version,
        "instruction_set": native.instruction_set(),
        "threads": get_num_threads(),
        "cuda_toolkit": toolkit,
        "cuda_architectures": architectures,
    }
