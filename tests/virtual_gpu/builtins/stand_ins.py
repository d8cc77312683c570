"""Usage: python stand_ins.py FOLDER. Writes two sources that fit the installed MindSpore.

instances.cc instantiates the templates of this folder for the types that its GPU plugin imports.
missing.cc defines every other import as a function that reports its name and ends the process.
"""

import importlib.util
import re
import subprocess
import sys
from pathlib import Path

PLUGINS = Path(importlib.util.find_spec("mindspore").origin).parent / "lib" / "plugin"
HEADERS = sorted(Path(__file__).resolve().parent.glob("*.h"))


def _symbols(library, which):
    command = ["nm", "--dynamic", which, "--without-symbol-versions", "--just-symbols", library]
    return set(subprocess.check_output(command, text=True).split())


def _instances(kernels):
    templates = "".join(header.read_text() for header in HEADERS)
    emulated = "|".join(re.findall(r"^cudaError ([A-Z]\w+)\(", templates, re.MULTILINE))
    signatures = subprocess.check_output(["c++filt"], input="\n".join(kernels), text=True)
    yield from (f'#include "builtins/{header.name}"' for header in HEADERS)
    for signature in signatures.splitlines():
        is_complex = re.search("omplex|float2|double2", signature)
        if re.match(rf"cudaError ({emulated})<", signature) and not is_complex:
            yield f"template {signature};"


def _missing(names):
    yield 'extern "C" void virtual_gpu_missing(const char*);'
    yield from (f'extern "C" void {name}() {{ virtual_gpu_missing("{name}"); }}' for name in names)


def main(folder):
    imports = _symbols(PLUGINS / "libmindspore_gpu.so.11.6", "--undefined-only")
    kernels = sorted(imports & _symbols(PLUGINS / "gpu" / "libcuda_ops.so.11", "--defined-only"))
    nvidias = sorted(name for name in imports if name.startswith(("cu", "nvrtc")))
    (folder / "instances.cc").write_text("\n".join(_instances(kernels)) + "\n")
    (folder / "missing.cc").write_text("\n".join(_missing(sorted({*kernels, *nvidias}))) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
