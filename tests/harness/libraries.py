"""Finds and opens the kernel libraries without MindSpore.

MS_OPS_TEST_BUILD names a build folder that holds them all, in place of the checkout's own.
"""

import functools
import importlib.util
import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def _import_without_package(path):
    spec = importlib.util.spec_from_file_location(f"ms_ops_{path.stem}", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


_library = _import_without_package(ROOT / "ms_ops" / "_abi" / "library.py")
Library, Spec = _library.Library, _library.Spec


def library_path(name):
    shipped = name in ("cpu", "cuda")
    default = ROOT / "ms_ops" if shipped else ROOT / "build" / "editable"
    return Path(os.environ.get("MS_OPS_TEST_BUILD", default)).resolve() / f"libms_ops_{name}.so"


@functools.cache
def open_library(name):
    return Library(library_path(name))
