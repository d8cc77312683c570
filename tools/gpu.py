"""Builds, tests and times the CUDA kernels on the local GPU, and writes build/gpu/report.md.

Needs nvcc, CMake, NumPy, pytest and PyTorch, and neither MindSpore nor a network.
"""

from __future__ import annotations

import argparse
import importlib.util
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

# What each stage may take, in seconds: under 8 minutes together.
LIMITS = {"build": 110, "test": 90, "sanitize": 60, "bench": 210}
SECONDS_LEFT = "<seconds left>"


class Stage(NamedTuple):
    commands: list[list[str]]
    skipped_because: str = ""


def _plan(folder: Path, simulate: bool) -> dict[str, Stage]:
    cores = len(os.sched_getaffinity(0))
    pytest = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    workers = [f"--numprocesses={min(cores, 8)}"] if importlib.util.find_spec("xdist") else []
    sanitizer = shutil.which("compute-sanitizer")
    subset = ["tests/kernels/test_case_table.py", "-m", "level0", "-k", "reference"]
    configure = ["cmake", "-Saot_kernels", f"-B{folder}", f"-DMS_OPS_OUTPUT={folder.resolve()}"]
    compile_ = ["cmake", "--build", str(folder), "--target", "ms_ops_cuda", f"-j{cores}"]
    bench = [sys.executable, "-m", "benchmarks.gpu", f"--json={folder}/bench.json"]
    bench += [f"--seconds={SECONDS_LEFT}"]
    return {
        "build": Stage([configure, compile_], "the simulated library is built" * simulate),
        "test": Stage([pytest + (subset if simulate else ["tests/kernels", *workers])]),
        "sanitize": Stage(
            [
                ["env", "PYTORCH_NO_CUDA_MEMORY_CACHING=1"]
                + [
                    str(sanitizer),
                    f"--tool={tool}",
                    "--error-exitcode=1",
                    "--kernel-name=kns=ms_ops",
                ]
                + pytest
                + subset
                for tool in ("memcheck", "racecheck")
            ],
            "compute-sanitizer needs a GPU, and is looked for on PATH"
            * (simulate or not sanitizer),
        ),
        "bench": Stage([bench + ["--simulate"] * simulate]),
    }


def _run(stage: Stage, limit: float, environment: dict[str, str]) -> tuple[str, str]:
    """The outcome, and the output."""
    if stage.skipped_because:
        return f"skipped: {stage.skipped_because}", ""
    start, output = time.monotonic(), ""
    for command in stage.commands:
        # timeout(1) ends the whole process group, compilers included.
        remaining = max(limit - (time.monotonic() - start), 1)
        command = [word.replace(SECONDS_LEFT, f"{remaining:.0f}") for word in command]
        done = subprocess.run(
            ["timeout", f"{remaining:.0f}", *command],
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        output += done.stdout
        if done.returncode:
            cause = "out of time" if done.returncode == 124 else f"exit status {done.returncode}"
            return f"FAILED: {cause}", output
    return f"passed in {time.monotonic() - start:.0f} s", output


def _describe_machine(simulate: bool) -> str:
    if simulate:
        return "Simulated on the host. No time here says anything about a GPU."
    if not (shutil.which("nvidia-smi") and (shutil.which("nvcc") or "CUDACXX" in os.environ)):
        sys.exit("This needs an NVIDIA driver and nvcc on PATH. Without a GPU, use --simulate.")
    query = ["nvidia-smi", "--query-gpu=name,driver_version,memory.total", "--format=csv,noheader"]
    return subprocess.run(query, capture_output=True, text=True, check=True).stdout.strip()


def main() -> None:
    parser = argparse.ArgumentParser("./build.sh gpu", description=__doc__)
    parser.add_argument("stages", nargs="*", help=f"any of {', '.join(LIMITS)}; all by default")
    parser.add_argument("--simulate", action="store_true", help="after `./build.sh test`")
    parser.add_argument("--folder", type=Path, default=Path("build/gpu"))
    parser.add_argument("--time-scale", type=float, default=1, help="multiplies the time limits")
    arguments = parser.parse_args()
    if set(arguments.stages) - set(LIMITS):
        parser.error(f"the stages are {', '.join(LIMITS)}")
    folder, simulate = arguments.folder, arguments.simulate
    sections = ["# ms_ops on a GPU", _describe_machine(simulate)]
    environment = {**os.environ, "MS_OPS_TEST_BACKENDS": "simulated" if simulate else "cuda"}
    if not simulate:
        environment["MS_OPS_TEST_BUILD"] = str(folder)
    folder.mkdir(parents=True, exist_ok=True)

    plan, outcomes, deadline = _plan(folder, simulate), [], time.monotonic()
    for name in arguments.stages or LIMITS:
        # A stage may also use the time that those before it left over.
        deadline += LIMITS[name] * arguments.time_scale
        outcome, output = _run(plan[name], deadline - time.monotonic(), environment)
        outcomes.append(outcome)
        (folder / f"{name}.log").write_text(output)
        tail = "\n".join(output.splitlines()[-90 if name == "bench" else -12 :])
        sections.append(
            f"## {name}: {outcome}\n\n" + (tail if name == "bench" else f"```\n{tail}\n```")
        )
        print(sections[-1], flush=True)
        (folder / "report.md").write_text("\n\n".join(sections) + "\n")
        if name == "build" and outcome.startswith("FAILED"):
            break
    print(f"\nThe report and the logs are in {folder}.")
    sys.exit(any(outcome.startswith("FAILED") for outcome in outcomes))


if __name__ == "__main__":
    main()
