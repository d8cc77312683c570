"""Finds and opens the kernel libraries without MindSpore, for the tests and the benchmarks.

MS_OPS_TEST_BUILD names a build folder that holds them all, in place of the checkout's own.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import importlib.util
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]


def _import_without_package(path: Path) -> Any:
    spec = importlib.util.spec_from_file_location(f"ms_ops_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


_library = _import_without_package(ROOT / "ms_ops" / "_abi" / "library.py")
Library, Spec = _library.Library, _library.Spec


def library_path(name: str) -> Path:
    shipped = name in ("cpu", "cuda")
    default = ROOT / "ms_ops" if shipped else ROOT / "build" / "editable"
    return Path(os.environ.get("MS_OPS_TEST_BUILD", default)).resolve() / f"libms_ops_{name}.so"


@functools.cache
def open_library(name: str) -> Any:
    return Library(library_path(name))


@dataclasses.dataclass
class PathLog:
    """As in aot_kernels/common/core/paths.h."""

    taken: Sequence[str] = ()
    passed_over: Sequence[str] = ()


@contextlib.contextmanager
def watch_paths(library: Any, *forced: str) -> Iterator[PathLog]:
    """Makes the library's kernels take the `forced` paths where those can run. The log is filled in
    when the block ends."""
    log = PathLog()
    library.handle.ms_ops_start_watching_paths(" ".join(forced).encode())
    try:
        yield log
    finally:
        vars(log).update(library.ask("ms_ops_stop_watching_paths"))


def each_path(library: Any) -> Iterator[tuple[tuple[str, ...], PathLog]]:
    """A loop over this runs its body once as the kernels choose, and once more for each path that
    could have run in place of a chosen one. It yields the forced names, and the turn's log."""
    waiting: list[tuple[str, ...]] = [()]
    known: set[str] = set()
    while waiting:
        forced = waiting.pop()
        with watch_paths(library, *forced) as log:
            yield forced, log
        assert set(forced[:1]) <= set(log.taken), f"{forced[0]} was forced and did not run"
        # A path may have choices of its own, so what led to it stays forced.
        waiting += [(name, *forced) for name in log.passed_over if name not in known]
        known.update(log.passed_over, log.taken)
