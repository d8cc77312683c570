"""What ptxas made of the CUDA kernels, read with cuobjdump and without a GPU."""

from __future__ import annotations

import collections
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


class Listing:
    """One kernel's instructions, for the newest architecture."""

    def __init__(self, kernel: str) -> None:
        newest = f"sm_{resources()[-1].architecture}"
        text = cuobjdump("--dump-sass", "--gpu-architecture", newest, "--function", kernel)
        lines = re.findall(r"/\*([0-9a-f]{4,})\*/\s+(.*?) ?;", text)
        self._code = [instruction for _, instruction in lines]
        place = {int(address, 16): index for index, (address, _) in enumerate(lines)}
        self._targets = {
            index: place[int(branch[1], 16)]
            for index, instruction in enumerate(self._code)
            if (branch := re.search(r"\bBRA\b.* (0x[0-9a-f]+)", instruction))
        }

    def loop_over_memory(self) -> range:
        """The first loop that loads from global memory."""
        loops = (range(top, end + 1) for end, top in self._targets.items() if top < end)
        return next(loop for loop in loops if any("LDG" in self._code[index] for index in loop))

    def fewest_instructions_before(self, goal: int) -> int:
        """On the shortest way from the kernel's start, which skips what rare options need."""
        distances, waiting = {0: 0}, collections.deque([0])
        while goal not in distances:
            index = waiting.popleft()
            goes_on = not re.match(r"(BRA 0x|EXIT|RET)", self._code[index])
            for following in (index + 1 if goes_on else None, self._targets.get(index)):
                if following is not None and following not in distances:
                    distances[following] = distances[index] + 1
                    waiting.append(following)
        return distances[goal]
