"""Builds, tests and times the CUDA kernels on the local GPU.

Needs nvcc, CMake, Ninja, NumPy, pytest, pytest-xdist and PyTorch, and neither MindSpore nor a
network. The results are report.md, a log for each stage, and the benchmark's figures. They are
written as they arrive, so a run that is cut short leaves what it had.
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

# What each stage may take, in seconds. `build test sanitize` and `build bench` each stay under
# 9 minutes.
LIMITS = {"build": 120, "test": 240, "sanitize": 165, "bench": 405}
SECONDS_LEFT = "<seconds left>"


class Stage(NamedTuple):
    commands: list[list[str]]
    skipped_because: str = ""


def _plan(folder: Path, results: Path, simulate: bool) -> dict[str, Stage]:
    pytest = [sys.executable, "-m", "pytest", "-q", "-pno:cacheprovider", "--tb=short"]
    # A worker that has met a CUDA fault ends (tests/kernels/conftest.py), and another takes over.
    pytest += ["--failures-at-once", "--max-worker-restart=40", "--dist=worksteal"]
    workers = f"--numprocesses={min(len(os.sched_getaffinity(0)), 12)}"
    everything = [*pytest, workers, "tests/kernels", "--ignore=tests/kernels/test_huge.py"]
    # One at a time, since they take up to 52 GB of the card.
    huge = ["env", "MS_OPS_TEST_LONG=1", *pytest, "--numprocesses=1", "tests/kernels/test_huge.py"]
    # With the operators that have no rows in the case table.
    names = ("case_table", "cast", "moving_average", "adamw", "adapter_kernels")
    files = [f"tests/kernels/test_{name}.py" for name in names]
    quick_cases = [*pytest, *files, "-m", "level0", "-k", "not vmap_axes"]

    sanitizer = ["env", "PYTORCH_NO_CUDA_MEMORY_CACHING=1", "compute-sanitizer"]
    sanitizer += ["--error-exitcode=1", "--target-processes=all", "--kernel-name=kns=ms_ops"]
    tools = ("memcheck", "racecheck", "synccheck", "initcheck")
    sanitized = [[*sanitizer, f"--tool={tool}", *quick_cases, workers] for tool in tools]
    can_sanitize = shutil.which("compute-sanitizer") and not simulate

    configure = ["cmake", "--fresh", "-GNinja", "-Saot_kernels", f"-B{folder}"]
    # With line numbers in the sanitizers' reports.
    configure += [f"-DMS_OPS_OUTPUT={folder}", "-DCMAKE_CUDA_FLAGS=-lineinfo"]
    build = [configure, ["cmake", "--build", str(folder), "--target", "ms_ops_cuda"]]
    bench = [sys.executable, "-m", "benchmarks.gpu", f"--json={results}/bench.json"]
    bench += [f"--seconds={SECONDS_LEFT}", *(["--simulate"] if simulate else [])]
    return {
        "build": Stage(build, "the virtual GPU is built" if simulate else ""),
        "test": Stage([[*quick_cases, workers]] if simulate else [everything, huge]),
        "sanitize": Stage(
            sanitized, "" if can_sanitize else "needs a GPU, and compute-sanitizer on PATH"
        ),
        "bench": Stage([bench]),
    }


def _run(stage: Stage, deadline: float, environment: dict[str, str], log: Path) -> str:
    """Runs every command, also after a failure, and returns the outcome."""
    start, failures = time.monotonic(), []
    with log.open("w") as output:
        for command in stage.commands:
            seconds = f"{max(deadline - time.monotonic(), 1):.0f}"
            command = [word.replace(SECONDS_LEFT, seconds) for word in command]
            print("$", *command, file=output, flush=True)
            # timeout(1) ends the whole process group, compilers included.
            status = subprocess.call(
                ["timeout", "--kill-after=3", seconds, *command],
                env=environment,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
            if status:
                failures.append("out of time" if status == 124 else f"exit status {status}")
    if failures:
        return f"FAILED: {', '.join(failures)}"
    return f"passed in {time.monotonic() - start:.0f} s"


def _excerpt(log: Path, failed: bool) -> str:
    """The stage's tables if it has any, and the end of its log unless those say it all."""
    tables = log.with_suffix(".md")
    text = tables.read_text() if tables.exists() else ""
    if failed or not text:
        lines = log.read_text(errors="replace").splitlines()[-60 if failed else -12 :]
        text += "\n".join(["```", *lines, "```"])
    return text


def _describe_machine(simulate: bool) -> str:
    if simulate:
        return "Simulated on the host. No time here says anything about a GPU."
    if not (shutil.which("nvidia-smi") and (shutil.which("nvcc") or "CUDACXX" in os.environ)):
        sys.exit("This needs an NVIDIA driver and nvcc on PATH. Without a GPU, use --simulate.")
    query = ["nvidia-smi", "--query-gpu=name,driver_version,memory.total", "--format=csv,noheader"]
    return subprocess.run(query, capture_output=True, text=True, check=True).stdout.strip()


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("./build.sh gpu", description=__doc__)
    parser.add_argument("stages", nargs="*", help=f"any of {', '.join(LIMITS)}; all by default")
    parser.add_argument("--simulate", action="store_true", help="after `./build.sh test`")
    parser.add_argument("--folder", type=Path, default=Path("build/gpu"), help="for the build")
    parser.add_argument("--results", type=Path, metavar="DIR", help="default: the build's folder")
    parser.add_argument("--time-scale", type=float, default=1, help="multiplies the time limits")
    arguments = parser.parse_intermixed_args()
    if set(arguments.stages) - set(LIMITS):
        parser.error(f"the stages are {', '.join(LIMITS)}")
    return arguments


def main() -> None:
    arguments = _parse_arguments()
    folder, simulate = arguments.folder.resolve(), arguments.simulate
    results = (arguments.results or folder).resolve()
    sections = ["# ms_ops on a GPU", _describe_machine(simulate)]
    environment = {**os.environ, "PYTHONUNBUFFERED": "1", "OMP_NUM_THREADS": "1"}
    environment["MS_OPS_TEST_BACKENDS"] = "virtual" if simulate else "cuda"
    if not simulate:
        environment["MS_OPS_TEST_BUILD"] = str(folder)
    results.mkdir(parents=True, exist_ok=True)

    def write_report(*unfinished: str) -> None:
        (results / "report.md").write_text("\n\n".join([*sections, *unfinished]) + "\n")

    plan, deadline, any_failed = _plan(folder, results, simulate), time.monotonic(), False
    for name in arguments.stages or LIMITS:
        # A stage may also use the time that those before it left over.
        deadline += LIMITS[name] * arguments.time_scale
        stage, log, failed = plan[name], results / f"{name}.log", False
        if stage.skipped_because:
            sections.append(f"## {name}: skipped: {stage.skipped_because}")
        else:
            write_report(f"## {name}: did not finish; see {log.name}")
            log.with_suffix(".md").unlink(missing_ok=True)
            outcome = _run(stage, deadline, environment, log)
            failed = outcome.startswith("FAILED")
            sections.append(f"## {name}: {outcome}\n\n{_excerpt(log, failed)}")
        print(sections[-1], flush=True)
        write_report()
        any_failed |= failed
        if failed and name == "build":
            break
    print(f"\nThe report and the logs are in {results}.")
    sys.exit(any_failed)


if __name__ == "__main__":
    main()
