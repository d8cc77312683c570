"""What ptxas made of the CUDA kernels, read with cuobjdump and without a GPU."""

from __future__ import annotations

import functools
import importlib.util
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from .libraries import library_path

NOT_FOUND = "needs cuobjdump and nvdisasm, from the toolkit or the `oracle` extra"


def find_cuobjdump() -> str | None:
    wheels = importlib.util.find_spec("nvidia")
    folders = (wheels and wheels.submodule_search_locations) or []
    found = [str(path) for folder in folders for path in Path(folder).glob("*/bin/cuobjdump")]
    return found[0] if found else shutil.which("cuobjdump")


def cuobjdump(*arguments: str) -> str:
    program = find_cuobjdump()
    if program is None:
        raise FileNotFoundError(NOT_FOUND)
    command, path = [program, *arguments, str(library_path("cuda"))], str(Path(program).parent)
    return subprocess.run(
        command, env={"PATH": path}, capture_output=True, text=True, check=True
    ).stdout


class Resources(NamedTuple):
    kernel: str
    architecture: int
    registers: int
    local_bytes: int


@functools.cache
def resources() -> list[Resources]:
    """Of each kernel for each architecture, the newest last."""
    found = []
    for section in cuobjdump("--dump-resource-usage").split("arch = sm_")[1:]:
        architecture = int(re.split(r"\D", section, maxsplit=1)[0])
        pattern = r"Function (\S+):\s*REG:(\d+) STACK:(\d+) .*?LOCAL:(\d+)"
        for kernel, registers, stack, local in re.findall(pattern, section):
            found.append(Resources(kernel, architecture, int(registers), int(stack) + int(local)))
    return sorted(found, key=lambda each: each.architecture)
