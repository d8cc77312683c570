"""The virtual GPU catches planted faults. Run as a module, this file runs one of them."""

import signal
import subprocess
import sys

import numpy as np
import pytest

from tests.cases.bias_add import OPERATOR as BIAS_ADD
from tests.harness.arrays import Array
from tests.harness.backends import Backend, VirtualBackend
from tests.harness.memory import HostMemory
from tests.virtual_gpu import card, planted_bugs
from tools import virtual_card
from tools.libraries import ROOT, Library, library_path, open_library

pytestmark = [
    pytest.mark.level0,
    pytest.mark.skipif(not virtual_card.IS_BUILT, reason=virtual_card.NOT_BUILT),
]


def run(bug):
    return planted_bugs.run(VirtualBackend("virtual_bugs"), bug)


def test_a_right_kernel_passes():
    np.testing.assert_array_equal(run(None), planted_bugs.EXPECTED)


@pytest.mark.parametrize(
    ("bug", "message"),
    [
        ("write_overrun", "a write outside the outputs in `.*st.global"),
        ("write_to_input", "a write outside the outputs"),
        ("read_overrun", "a read outside the tensors in `.*ld.global"),
        ("shared_overrun", "an access outside its array in shared memory"),
        ("into_next_array", "an access outside its array in shared memory"),
        ("missing_barrier", "a race in shared memory .*reverse_kernel"),
        ("write_shared_by_blocks", "a race in global memory .*reverse_kernel"),
        ("misaligned_load", "a misaligned address"),
        ("divergent_barrier", "barrier"),
        ("absent_lane", "lacks a lane"),
        ("wrong_stream", "another stream than the caller's"),
    ],
)
def test_a_fault_fails_the_call(bug, message):
    with pytest.raises(RuntimeError, match=message):
        run(bug)
    test_a_right_kernel_passes()


def test_shared_memory_that_was_never_written_reads_as_nan():
    assert np.isnan(run("unwritten_shared")).sum() == 4


def test_a_host_read_of_device_memory_ends_the_process():
    command = [sys.executable, "-m", __name__, "host_read"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == -signal.SIGSEGV
    assert "the host touched device memory" in done.stderr


def test_a_tensor_on_the_host_is_refused():
    with pytest.raises(RuntimeError, match="are not device memory"):
        planted_bugs.run(Backend("", open_library("virtual_bugs"), HostMemory()), None)


def _with_edited_ptx(folder, right, wrong):
    """A copy of the real library, whose PTX has one instruction in place of another."""
    contents = library_path("virtual").read_bytes()
    assert right in contents
    edited = folder / "libedited.so"
    edited.write_bytes(contents.replace(right, wrong.ljust(len(right))))
    return Backend("edited", Library(edited), card.VirtualMemory())


def test_a_wrong_instruction_fails_the_case_table(tmp_path):
    backend, case = _with_edited_ptx(tmp_path, b"add.rn.f32", b"sub.rn.f32"), BIAS_ADD.cases[1]
    call = next(BIAS_ADD.kernel_calls(case, BIAS_ADD.inputs(case, case.rng(), "float32"), None))
    with pytest.raises(AssertionError, match=r"BiasAdd .* error"):
        backend.check(call)


@pytest.mark.parametrize("unknown", [b"sad.rn.f32", b"add.xy.f32", b"add.rn.f16"])
def test_an_unknown_instruction_is_refused(tmp_path, unknown):
    backend = _with_edited_ptx(tmp_path, b"add.rn.f32", unknown)
    with pytest.raises(RuntimeError, match=f"unknown instruction in `.*{unknown.decode()}"):
        backend.run("BiasAdd", {}, [Array.of([[1]], "float32"), Array.of([1], "float32")])


if __name__ == "__main__":
    run(sys.argv[1])


def test_the_card_loads_the_kernel_that_the_self_check_tries():
    assert VirtualBackend().library.text("ms_ops_cuda_loading_problem") is None
