"""The commands that CI cannot run in full, on a small scale, so that they keep working."""

import json

import pytest

from tests.cases import OPERATORS
from tests.harness.framework import run_python
from tools import virtual_card
from tools.gpu import LIMITS

pytest.importorskip("torch", reason="the benchmarks check their answers against PyTorch")

ON_CUDA = {each.name for each in OPERATORS if each.has_cuda_kernels}

needs_virtual_gpu = pytest.mark.skipif(not virtual_card.IS_BUILT, reason=virtual_card.NOT_BUILT)

_FAIL_THEN_HANG = """
import itertools, time
calls = itertools.count()
def pytest_runtest_call():
    assert next(calls), "a planted failure"
    time.sleep(60)
"""


@needs_virtual_gpu
def test_gpu_command_on_the_simulator(tmp_path):
    run = run_python("-m", "tools.gpu", "--simulate", "--results", tmp_path)
    assert run.returncode == 0, run.stdout + run.stderr
    files = {"report.md", "test.log", "bench.log", "bench.json", "bench.md"}
    assert {each.name for each in tmp_path.iterdir()} == files
    report = (tmp_path / "report.md").read_text()
    assert "Simulated on the host" in report and "## test: passed" in report
    entries = json.loads((tmp_path / "bench.json").read_text())
    assert {each["operator"] for each in entries} == ON_CUDA
    assert all(each["times"]["ours"]["agrees"] for each in entries)
    others = [each["times"]["ours"]["other_paths"] for each in entries]
    assert any("shared_windows" in each for each in others) and "| shared_windows |" in report
    # The simulation compiles one row only, so the others show how a missing rival is marked.
    assert entries[0]["times"]["torch-compile"]["agrees"]
    assert report.count("torch-compile: out of time") == len(entries) - 1


@needs_virtual_gpu
def test_gpu_command_keeps_what_it_had_when_time_runs_out(tmp_path):
    plugin = tmp_path / "fail_then_hang.py"
    plugin.write_text(_FAIL_THEN_HANG)
    stage = ["test", "--simulate", f"--time-scale={12 / LIMITS['test']}", "--folder", tmp_path]
    run = run_python("-m", "tools.gpu", *stage, PYTHONPATH=tmp_path, PYTEST_PLUGINS=plugin.stem)
    assert run.returncode == 1
    report = (tmp_path / "report.md").read_text()
    assert "## test: FAILED: out of time" in report and "a planted failure" in report


@pytest.mark.parametrize(
    "stages", [("build", "test", "sanitize"), ("build", "bench")], ids="-".join
)
def test_gpu_stages_fit_nine_minutes(stages):
    assert sum(LIMITS[name] for name in stages) < 9 * 60


def test_bench_on_a_users_shape(tmp_path):
    pytest.importorskip("matplotlib", reason="the benchmark draws a chart")
    row = ["median", "--shape=6x7x8", "--option=axis=1", "--seconds=0"]
    files = [f"--json={tmp_path}/out.json", f"--chart={tmp_path}/out.png"]
    run = run_python("-m", "benchmarks", *row, *files, "--libraries", "ours-jit", "numpy")
    assert run.returncode == 0, run.stdout + run.stderr
    forward, both = json.loads((tmp_path / "out.json").read_text())["entries"]
    assert [time["agrees"] for time in forward["times"].values()] == [True, True]
    assert list(both["times"]) == ["ours-jit"]
    assert forward["times"]["ours-jit"]["paths"] == ["network"] and "| network |" in run.stdout
    assert (tmp_path / "out.png").stat().st_size > 0


def test_bench_sweeps_the_same_rows_each_time():
    draw = "from benchmarks import operators, sweep\n"
    draw += "print([sweep.draw_rows(each, 3, 0) for each in operators.WORKLOADS.values()])"
    first, second = (run_python("-c", draw).stdout for _ in range(2))
    assert first == second and first.count("Row(") == 3 * len(OPERATORS)
