"""The fibers catch planted bugs. Run as a module, this file runs one of them."""

import os
import subprocess
import sys

import numpy as np
import pytest

from tests.harness.backends import SimulatedBackend, all_backends
from tests.virtual_gpu import planted_bugs
from tools.libraries import ROOT

SANITIZERS = os.environ.get("MS_OPS_TEST_SANITIZERS", "").split(",")

pytestmark = [
    pytest.mark.level0,
    pytest.mark.skipif(
        not any(backend.is_simulated for backend in all_backends()),
        reason="the fibers are not among this run's back ends",
    ),
]
unsanitized = pytest.mark.skipif(SANITIZERS != [""], reason="a sanitizer would end the process")


def run_in_every_order(bug):
    backend = SimulatedBackend("simulated_bugs")
    return [planted_bugs.run(backend, bug) for _ in backend.variants()]


def test_a_right_kernel_passes():
    for result in run_in_every_order(None):
        np.testing.assert_array_equal(result, planted_bugs.EXPECTED)


@unsanitized
@pytest.mark.parametrize("bug", ["missing_barrier", "write_shared_by_blocks"])
def test_a_race_makes_the_orders_disagree(bug):
    forward, reverse, _ = run_in_every_order(bug)
    assert forward.tobytes() != reverse.tobytes()


def test_shared_memory_starts_as_nan():
    assert np.isnan(run_in_every_order("unwritten_shared")[0]).sum() == 4


@unsanitized
@pytest.mark.parametrize(
    ("bug", "error", "message"),
    [
        ("write_overrun", AssertionError, "wrote outside a tensor"),
        ("divergent_barrier", RuntimeError, "different barriers"),
        ("absent_lane", RuntimeError, "lacks a lane"),
    ],
)
def test_reported_without_a_sanitizer(bug, error, message):
    with pytest.raises(error, match=message):
        run_in_every_order(bug)
    test_a_right_kernel_passes()


@pytest.mark.parametrize(
    ("bug", "sanitizer", "report"),
    [
        ("missing_barrier", "thread", "data race"),
        ("write_shared_by_blocks", "thread", "data race"),
        ("write_overrun", "address", "WRITE of size 4"),
        ("read_overrun", "address", "READ of size 4"),
        ("shared_overrun", "address", "heap-buffer-overflow"),
        ("misaligned_load", "undefined", "misaligned address"),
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
