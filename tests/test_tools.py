"""The commands that CI cannot run in full, on a small scale, so that they keep working."""

import json

import pytest

from benchmarks.operators import WORKLOADS
from tests.harness.framework import run_python

pytest.importorskip("torch", reason="the benchmarks check their answers against PyTorch")


def test_gpu_command_on_the_simulator(tmp_path):
    run = run_python("-m", "tools.gpu", "bench", "--simulate", "--folder", tmp_path)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "Simulated on the host" in (tmp_path / "report.md").read_text()
    entries = json.loads((tmp_path / "bench.json").read_text())
    assert {each["operator"] for each in entries} == set(WORKLOADS)
    assert all(each["times"]["ours"]["agrees"] for each in entries)


def test_bench_on_a_users_shape(tmp_path):
    pytest.importorskip("matplotlib", reason="the benchmark draws a chart")
    row = ["median", "--shape=6x7x8", "--option=axis=1", "--seconds=0"]
    files = [f"--json={tmp_path}/out.json", f"--chart={tmp_path}/out.png"]
    run = run_python("-m", "benchmarks", *row, *files, "--libraries", "ours-jit", "numpy")
    assert run.returncode == 0, run.stdout + run.stderr
    forward, both = json.loads((tmp_path / "out.json").read_text())["entries"]
    assert [time["agrees"] for time in forward["times"].values()] == [True, True]
    assert list(both["times"]) == ["ours-jit"]
    assert (tmp_path / "out.png").stat().st_size > 0
