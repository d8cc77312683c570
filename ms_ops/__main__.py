"""`python -m ms_ops` describes the installation and checks the kernels against known values."""

from __future__ import annotations

import argparse
import os
import platform
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import mindspore as ms
import numpy as np

import ms_ops

from . import _self_check
from ._mindspore import MISSING, convolution
from ._runtime import devices


def _cuda_status(info: dict[str, Any]) -> str:
    if info["cuda_toolkit"] is None:
        return "not built (there was no nvcc, or the build was for CPU only)"
    library = devices.load(devices.CUDA_LIBRARY)
    built = f"toolkit {info['cuda_toolkit']} for {' '.join(info['cuda_architectures'])}"
    if problem := library.text("ms_ops_cuda_problem"):
        return f"{built}; no GPU can be used: {problem}"
    if problem := library.text("ms_ops_cuda_loading_problem"):
        sys.exit(
            f"CUDA: {built}; the card cannot load its kernels: {problem}. Install ms_ops again on "
            "this machine, with CUDAARCHS unset and an nvcc that supports the card in CUDACXX."
        )
    return f"{built}; the card loads its kernels"


def _cuda_home_problem() -> str | None:
    """MindSpore loads its GPU plugin only if CUDA_HOME is an 11.x toolkit, and is silent if not."""
    home = os.environ.get("CUDA_HOME")
    if not home:
        return "CUDA_HOME is not set"
    nvcc = Path(home, "bin", "nvcc")
    if not os.access(nvcc, os.X_OK):
        return f"CUDA_HOME ({home}) has no bin/nvcc"
    version = subprocess.run([nvcc, "--version"], capture_output=True, text=True).stdout
    release = "".join(re.findall(r"release (\d+\.\d+)", version)) or "of no known release"
    return None if release.startswith("11.") else f"CUDA_HOME ({home}) is CUDA {release}"


def _why_no_gpu_target() -> str:
    if problem := _cuda_home_problem():
        return (
            f"MindSpore has no GPU target, because {problem}. Set it to a CUDA 11.x toolkit; "
            "ms_ops may still be built with another nvcc, named in CUDACXX."
        )
    return (
        "MindSpore has no GPU target, though CUDA_HOME is right. It also needs an NVIDIA driver, "
        "and that toolkit's libraries and cuDNN 8 on LD_LIBRARY_PATH."
    )


def _choose_device(device: str | None) -> None:
    try:
        if device:
            ms.set_device(device)
    except (RuntimeError, ValueError) as error:
        sys.exit(f"{str(error).strip().splitlines()[0]}\n{_why_no_gpu_target()}")


def main() -> None:
    parser = argparse.ArgumentParser("python -m ms_ops", description=__doc__)
    parser.add_argument("--device", choices=("CPU", "GPU"), help="default: MindSpore's own choice")
    device = parser.parse_args().device
    print(f"ms_ops {ms_ops.__version__}, MindSpore {ms.__version__}, ", end="")
    print(f"NumPy {np.__version__}, Python {platform.python_version()}")
    if int(np.__version__.split(".")[0]) >= 2:
        sys.exit('MindSpore does not work with NumPy 2. Run: pip install "numpy<2"')
    _choose_device(device)
    try:
        info = ms_ops.build_info()
        print(f"CPU: {info['instruction_set']}, {info['threads']} threads")
        print(f"CUDA: {_cuda_status(info)}")
        target = ms.get_context("device_target")
        print(f"device target: {target}")
        if not device and target == "CPU" and info["cuda_toolkit"]:
            print(_why_no_gpu_target())
        devices.current_library()
    except RuntimeError as error:
        sys.exit(str(error))

    if convolution.has_slow_built_ins():
        print(f"Note: {convolution.SLOW_BUILT_INS}.")
    for missing in MISSING:
        print(missing.message)
    problems = {name: check() for name, check in sorted(_self_check.CHECKS.items())}
    for name, problem in problems.items():
        print(f"{name}: {problem or 'ok'}")
    if any(problems.values()):
        sys.exit(
            "Something is wrong. Install ms_ops again with `pip install --force-reinstall "
            "--no-deps`, and if that does not help, report this output."
        )


if __name__ == "__main__":
    main()
