"""The compile cache (MS_COMPILER_CACHE_ENABLE), whose graphs name our libraries by their paths."""

from __future__ import annotations

import functools
import os
import sys
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import mindspore as ms

from . import Missing, private

_MODULE = ms.jit.__module__
_PATH = _MODULE.removeprefix("mindspore.")
_list_files = private(f"{_PATH}._get_compile_cache_dep_files", "the compile cache")


def depend_on(libraries: Sequence[Path]) -> None:
    """Makes a cached graph stale once a library has changed or moved. MindSpore compares the
    contents of a list of files, from which it leaves out every installed package."""
    if isinstance(_list_files, Missing):
        if os.environ.get("MS_COMPILER_CACHE_ENABLE") == "1":
            warnings.warn(_list_files.message, stacklevel=2)
        return

    @functools.cache
    def file_of_paths() -> IO[str]:
        file = tempfile.NamedTemporaryFile("w", prefix="ms_ops_")  # noqa: SIM115 (kept until exit)
        print(*libraries, file=file, flush=True)
        return file

    def list_files() -> list[str]:
        theirs = _list_files()
        ours = [file_of_paths().name, *(str(each) for each in libraries if each.exists())]
        # An empty list turns the cache off.
        return theirs + ours if theirs else theirs

    vars(sys.modules[_MODULE])[_list_files.__name__] = list_files
