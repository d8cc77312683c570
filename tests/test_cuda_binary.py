"""What nvcc made of the kernels, read without a GPU."""

import functools
import importlib.util
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.cases import OPERATORS
from tools.libraries import library_path

LIBRARY = library_path("cuda")
pytestmark = pytest.mark.skipif(not LIBRARY.exists(), reason="built without nvcc")


def _cuobjdump(*arguments):
    wheels = importlib.util.find_spec("nvidia")
    folders = [] if wheels is None else [Path(each) for each in wheels.submodule_search_locations]
    found = [path for folder in folders for path in folder.glob("*/bin/cuobjdump")]
    program = found[0] if found else shutil.which("cuobjdump")
    if program is None:
        pytest.skip("needs cuobjdump and nvdisasm, from the toolkit or the `oracle` extra")
    command = [program, *arguments, LIBRARY]
    path = {"PATH": str(Path(program).parent)}
    return subprocess.run(command, env=path, capture_output=True, text=True, check=True).stdout


@functools.cache
def _resources():
    """(mangled name, resources) of each kernel for each architecture."""
    return re.findall(r"Function (\S+):\n\s*(.*)", _cuobjdump("--dump-resource-usage"))


def test_no_kernel_uses_local_memory():
    assert _resources()
    assert [
        name for name, usage in _resources() if not re.search(r"STACK:0 .*LOCAL:0", usage)
    ] == []


def test_newer_cards_get_ptx():
    assert ".ptx" in _cuobjdump("--list-ptx")


@pytest.mark.parametrize(
    ("kernel", "instructions"),
    [pair for operator in OPERATORS for pair in operator.wide_accesses.items()],
)
def test_memory_bound_kernels_move_16_bytes_at_a_time(kernel, instructions):
    names = sorted({name for name, _ in _resources() if re.search(kernel, name)})
    listings = _cuobjdump("--dump-sass", "--function", ",".join(names)).split("Function : ")[1:]
    assert len(listings) >= len(names) > 0
    for listing in listings:
        for instruction in instructions:
            assert re.search(rf"\b{instruction}(\.\w+)*\.128", listing), listing.split()[0]
