"""Which kernel library serves a device target, or why none does."""

from __future__ import annotations

import functools
import os
from pathlib import Path

from .._abi.library import Kernel, Library
from .._mindspore import context

try:
    from .. import _native as native
except ImportError as error:
    if "libstdc++" in str(error):
        _advice = (
            "Python has loaded an older C++ library than the compiler's, as conda's often is. Run "
            "`conda install -c conda-forge libstdcxx-ng`, or install ms_ops again with CXX=g++-11."
        )
    else:
        _advice = (
            f"It was looked for in {Path(__file__).parents[1]}. If that is a clone, run Python "
            "from another folder after `pip install .`, or compile it in place with "
            "`./build.sh build`."
        )
    raise ImportError(
        f"ms_ops: the compiled part of the package does not load ({error}). {_advice}"
    ) from error

_REMEDY = "Install ms_ops again."
_PACKAGE = Path(__file__).resolve().parents[1]
CPU_LIBRARY = _PACKAGE / "libms_ops_cpu.so"
CUDA_LIBRARY = _PACKAGE / "libms_ops_cuda.so"


def current_library() -> Library:
    """The library for MindSpore's device target at this moment."""
    return library_for(context.device_target())


def kernel_of(name: str, library: Library | None = None) -> Kernel:
    """The library's, or else the CPU's, which has every kernel and needs no device target."""
    if library is None or name not in library.kernels:
        library = library_for("CPU")
    if name not in library.kernels:
        raise lacks_kernel(library, name)
    return library.kernels[name]


def lacks_kernel(library: Library, name: str) -> RuntimeError:
    return RuntimeError(f"{library.path} is out of date: it has no kernel {name}. {_REMEDY}")


@functools.cache
def library_for(target: str) -> Library:
    if target == "CPU":
        return load(CPU_LIBRARY)
    if target != "GPU":
        raise RuntimeError(
            f"ms_ops has kernels for CPU and GPU, but the device target is {target}. "
            'Call mindspore.set_device("CPU") before the first operator runs.'
        )
    if not CUDA_LIBRARY.exists():
        raise RuntimeError(
            "ms_ops was built without CUDA, but the device target is GPU. Put nvcc on PATH and "
            'install ms_ops again, or call mindspore.set_device("CPU").'
        )
    library = load(CUDA_LIBRARY)
    problem = library.text("ms_ops_cuda_problem")
    if problem:
        raise RuntimeError(
            f"ms_ops cannot use a GPU: {problem}. Install an NVIDIA driver that supports CUDA "
            f"{library.text('ms_ops_cuda_toolkit')}, or install ms_ops again with an older nvcc."
        )
    return library


def load(path: Path) -> Library:
    """Opens a library, and checks that it is this release's and that MindSpore will accept it."""
    try:
        library = Library(path)
    except (OSError, AttributeError, KeyError) as error:
        raise RuntimeError(f"ms_ops cannot load {path}: {error}. {_REMEDY}") from error
    if library.version != native.version:
        raise RuntimeError(
            f"ms_ops is version {native.version}, but {path} is from {library.version}. {_REMEDY}"
        )
    if ":" in str(path):
        raise RuntimeError(
            f"MindSpore cannot load {path}, because the path has a ':'. Install ms_ops elsewhere."
        )
    allowed = os.environ.get("MS_CUSTOM_AOT_WHITE_LIST")
    if allowed is not None and not path.is_relative_to(os.path.realpath(allowed)):
        raise RuntimeError(
            f"MindSpore will not load {path}, because MS_CUSTOM_AOT_WHITE_LIST is {allowed}. "
            "Set it to a folder that holds ms_ops, or unset it."
        )
    return library
