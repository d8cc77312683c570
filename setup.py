"""Drives CMake. The variable CMAKE_ARGS adds arguments, such as -DMS_OPS_CUDA=OFF."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pybind11
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent


class CMakeBuild(build_ext):
    def run(self) -> None:
        package = ROOT / "ms_ops" if self.inplace else Path(self.build_lib, "ms_ops").resolve()
        # An editable install builds in a folder that lasts, so that the next one is incremental.
        folder = ROOT / "build" / "editable" if self.inplace else Path(self.build_temp)
        settings = [
            f"-DMS_OPS_OUTPUT={package}",
            f"-DPython_EXECUTABLE={sys.executable}",
            f"-Dpybind11_DIR={pybind11.get_cmake_dir()}",
            *shlex.split(os.environ.get("CMAKE_ARGS", "")),
        ]
        source = ROOT / "aot_kernels"
        subprocess.run(["cmake", "-GNinja", f"-S{source}", f"-B{folder}", *settings], check=True)
        subprocess.run(["cmake", "--build", str(folder)], check=True)


setup(ext_modules=[Extension("ms_ops._native", sources=[])], cmdclass={"build_ext": CMakeBuild})
