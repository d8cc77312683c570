"""The simulator catches planted bugs. Run as a module, this file runs one of them."""

import ctypes
import os
import subprocess
import sys

import numpy as np
import pytest

from tests.harness.backends import ROOT, SimulatedBackend, all_backends

BUGS = (
    "none",
    "missing barrier",
    "write overrun",
    "read overrun",
    "shared overrun",
    "misaligned load",
    "write shared by blocks",
    "unwritten shared",
    "divergent barrier",
    "absent lane",
)
SANITIZERS = os.environ.get("MS_OPS_TEST_SANITIZERS", "").split(",")
DATA = np.arange(256, dtype=np.float32)

pytestmark = [
    pytest.mark.level0,
    pytest.mark.skipif(
        not any(backend.is_simulated for backend in all_backends()),
        reason="the simulator is not among this run's back ends",
    ),
]
unsanitized = pytest.mark.skipif(SANITIZERS != [""], reason="a sanitizer would end the process")


def run_in_every_order(bug):
    backend, results = SimulatedBackend("planted_bugs"), []
    for _ in backend.variants():
        blocks = backend.memory.place(DATA), backend.memory.place(np.full_like(DATA, np.nan))
        addresses = (ctypes.c_void_p(block.address) for block in blocks)
        failure = backend.library.text("ms_ops_run_planted_bug", BUGS.index(bug), *addresses)
        if failure:
            raise RuntimeError(failure)
        results.append(blocks[1].read())
    return results


def test_a_right_kernel_passes():
    for result in run_in_every_order("none"):
        np.testing.assert_array_equal(result, DATA.reshape(4, 64)[:, ::-1].ravel())


@unsanitized
@pytest.mark.parametrize("bug", ["missing barrier", "write shared by blocks"])
def test_a_race_makes_the_orders_disagree(bug):
    forward, reverse, _ = run_in_every_order(bug)
    assert forward.tobytes() != reverse.tobytes()


def test_shared_memory_starts_as_nan():
    assert np.isnan(run_in_every_order("unwritten shared")[0]).sum() == 4


@unsanitized
@pytest.mark.parametrize(
    ("bug", "error", "message"),
    [
        ("write overrun", AssertionError, "wrote outside a tensor"),
        ("divergent barrier", RuntimeError, "different barriers"),
        ("absent lane", RuntimeError, "lacks a lane"),
    ],
)
def test_reported_without_a_sanitizer(bug, error, message):
    with pytest.raises(error, match=message):
        run_in_every_order(bug)
    test_a_right_kernel_passes()


@pytest.mark.parametrize(
    ("bug", "sanitizer", "report"),
    [
        ("missing barrier", "thread", "data race"),
        ("write shared by blocks", "thread", "data race"),
        ("write overrun", "address", "WRITE of size 4"),
        ("read overrun", "address", "READ of size 4"),
        ("shared overrun", "address", "heap-buffer-overflow"),
        ("misaligned load", "undefined", "misaligned address"),
    ],
)
def test_reported_by_a_sanitizer(bug, sanitizer, report):
    if sanitizer not in SANITIZERS:
        pytest.skip(f"needs -fsanitize={sanitizer}, which `./build.sh sanitize` builds")
    run = subprocess.run(
        [sys.executable, "-m", __name__, bug], cwd=ROOT, capture_output=True, text=True
    )
    assert run.returncode != 0
    assert report in run.stderr


if __name__ == "__main__":
    run_in_every_order(sys.argv[1])
