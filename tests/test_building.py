"""A build that cannot work fails, and says what to do."""

import os
import re
import shutil
import subprocess

import pytest

from tools.libraries import ROOT, library_path

_NVCC = """
case $* in
  --version) echo "Cuda compilation tools, release {release}, V{release}.1" ;;
  --list-gpu-code) echo sm_100 sm_75 sm_80 sm_90 ;;
  *) echo "nvcc fatal : refused $*" >&2 && exit 1 ;;
esac
"""


def _refusal(folder, *arguments, **variables):
    command = ["cmake", "-GNinja", f"-S{ROOT}/aot_kernels", f"-B{folder}/build", *arguments]
    environment = {**os.environ, "CUDAARCHS": "", "CUDACXX": "", **variables}
    environment["PATH"] = f"{folder}:{environment['PATH']}"
    run = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert run.returncode != 0
    return " ".join(run.stderr.split())


def _program(path, script):
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def test_an_unsupported_compiler_is_named(tmp_path):
    """GCC, made to report that it is release 9."""
    message = _refusal(tmp_path, "-DCMAKE_CXX_FLAGS=-U__GNUC__ -D__GNUC__=9")
    assert re.search(r"needs GCC 11 or newer.* is GNU 9\.", message)


@pytest.mark.parametrize(
    ("release", "card", "variables", "expected"),
    [
        ("11.6", "8.0", {}, r"is CUDA 11\.6.* 11\.8 or newer.*Keep this toolkit in CUDA_HOME"),
        ("13.0", "7.0", {}, r"for sm_75 and newer.* an sm_70 card.*older nvcc"),
        ("13.0", "8.0", {"CUDAARCHS": "70"}, r"refused .*compute_70.*change CUDAARCHS"),
        ("13.0", "8.0", {"CUDAHOSTCXX": "g++-99"}, r"refused -ccbin=g\+\+-99.*in CUDAHOSTCXX"),
        ("13.0", "8.0", {"CUDACXX": shutil.which("false")}, r"does not run as nvcc"),
    ],
    ids=["old-nvcc", "old-card", "architecture", "host-compiler", "no-nvcc"],
)
def test_an_nvcc_that_cannot_serve(tmp_path, release, card, variables, expected):
    _program(tmp_path / "nvcc", _NVCC.format(release=release))
    _program(tmp_path / "nvidia-smi", f"echo {card}")
    message = _refusal(tmp_path, **variables)
    assert re.search(expected, message) and "MS_OPS_CUDA=OFF" in message


def test_the_cpp_library_of_gcc_11_is_enough():
    """That is what conda's Python often loads."""
    for library in library_path("cpu").parent.glob("*.so"):
        versions = re.findall(rb"GLIBCXX_3\.4\.(\d+)", library.read_bytes())
        assert max(map(int, versions), default=0) <= 29, library
