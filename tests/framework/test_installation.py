"""An installation that cannot work says why, and what to do."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from mindspore import ops

import ms_ops
from ms_ops import _self_check
from ms_ops.__main__ import _cuda_status, main
from ms_ops._runtime import devices
from tests.cases import OPERATORS
from tests.harness.framework import TARGET, run_python

find_library = devices.library_for.__wrapped__


@pytest.mark.level0
def test_ascend_is_refused():
    with pytest.raises(RuntimeError, match=r"target is Ascend.*set_device"):
        find_library("Ascend")


@pytest.mark.level0
def test_a_layer_is_built_whatever_the_device_target(monkeypatch):
    monkeypatch.setattr(devices, "current_library", lambda: find_library("Ascend"))
    assert ms_ops.nn.WeightedSum(3).weight.shape == (3,)


@pytest.mark.level0
def test_gpu_without_the_cuda_library(monkeypatch, tmp_path):
    monkeypatch.setattr(devices, "CUDA_LIBRARY", tmp_path / "absent.so")
    assert ms_ops.build_info()["cuda_toolkit"] is None
    with pytest.raises(RuntimeError, match=r"built without CUDA.*nvcc"):
        find_library("GPU")


@pytest.mark.level0
def test_gpu_without_a_driver():
    if not devices.CUDA_LIBRARY.exists() or TARGET == "GPU" or Path("/dev/nvidiactl").exists():
        pytest.skip("needs the CUDA library on a machine without a driver")
    with pytest.raises(RuntimeError, match=r"cannot use a GPU.*driver that supports CUDA \d"):
        find_library("GPU")


@pytest.mark.level0
def test_libraries_that_cannot_be_used(monkeypatch, tmp_path):
    with pytest.raises(RuntimeError, match=r"cannot load.*Install ms_ops again"):
        devices.load(tmp_path / "absent.so")
    (tmp_path / "a:b").mkdir()
    (tmp_path / "a:b" / "library.so").symlink_to(devices.CPU_LIBRARY)
    with pytest.raises(RuntimeError, match=r"the path has a ':'.*elsewhere"):
        devices.load(tmp_path / "a:b" / "library.so")
    monkeypatch.setenv("MS_CUSTOM_AOT_WHITE_LIST", str(tmp_path))
    with pytest.raises(RuntimeError, match=r"MS_CUSTOM_AOT_WHITE_LIST.*unset it"):
        devices.load(devices.CPU_LIBRARY)
    monkeypatch.setattr(devices.native, "version", "99.0")
    with pytest.raises(RuntimeError, match=r"version 99\.0, but.*Install ms_ops again"):
        devices.load(devices.CPU_LIBRARY)


@pytest.mark.level0
def test_a_library_that_describes_itself_otherwise(monkeypatch):
    monkeypatch.setattr(devices.Library, "ask", lambda *arguments: {"version": "0.0.1"})
    with pytest.raises(RuntimeError, match=r"cannot load.*Install ms_ops again"):
        devices.load(devices.CPU_LIBRARY)


@pytest.mark.level0
def test_a_library_that_lacks_a_kernel(monkeypatch):
    for library in {devices.current_library(), devices.library_for("CPU")}:
        monkeypatch.setattr(library, "kernels", {})
    with pytest.raises(RuntimeError, match=r"has no kernel BiasAdd.*Install ms_ops again"):
        # Options that no earlier call had, since a call remembers its kernel.
        ms_ops.bias_add(ops.ones((1, 1)), ops.ones(1), "NEW")


def test_a_package_without_its_compiled_part(tmp_path):
    source = Path(ms_ops.__file__).parent
    shutil.copytree(source, tmp_path / "ms_ops", ignore=shutil.ignore_patterns("libms_ops*"))
    run = run_python("-m", "ms_ops", folder=tmp_path)
    assert run.returncode != 0
    assert "does not load" in run.stderr and "pip install" in run.stderr


def test_an_old_cpp_library_is_named():
    program = """
import sys
class OldLibrary:
    def find_spec(name, *rest):
        if name == "ms_ops._native":
            raise ImportError("libstdc++.so.6: version `GLIBCXX_3.4.32' not found")
sys.meta_path.insert(0, OldLibrary)
import ms_ops
"""
    advice = run_python("-c", program).stderr
    assert "libstdcxx-ng" in advice and "is a clone" not in advice


@pytest.mark.level0
def test_the_self_check_fails_on_a_card_that_cannot_load_the_kernels(monkeypatch):
    answers = {"ms_ops_cuda_loading_problem": "no kernel image is available"}
    monkeypatch.setattr(devices, "load", lambda path: SimpleNamespace(text=answers.get))
    with pytest.raises(SystemExit, match=r"cannot load its kernels: no kernel image.*CUDACXX"):
        _cuda_status({"cuda_toolkit": "13.0", "cuda_architectures": ["75"]})


def test_the_self_check_passes_and_follows_the_environment():
    run = run_python("-m", "ms_ops", MS_OPS_NUM_THREADS="3")
    assert run.returncode == 0, run.stdout + run.stderr
    assert f"CPU: {ms_ops.build_info()['instruction_set']}, 3 threads" in run.stdout
    assert all(f"{operator.name}: ok" in run.stdout for operator in OPERATORS)


def test_the_self_check_fails_on_a_wrong_answer(monkeypatch, capsys):
    monkeypatch.setattr(_self_check, "CHECKS", {})
    _self_check.declare("dense", ms_ops.dense, [[[1]], [[2]]], [[2]], [[0]])
    monkeypatch.setattr("sys.argv", ["ms_ops"])
    with pytest.raises(SystemExit, match="Install ms_ops again"):
        main()
    assert "dense: the gradient is" in capsys.readouterr().out


@pytest.mark.level0
def test_thread_count():
    before = ms_ops.get_num_threads()
    ms_ops.set_num_threads(5)
    assert ms_ops.get_num_threads() == ms_ops.build_info()["threads"] == 5
    ms_ops.set_num_threads(before)
    for value, error in ((0, ValueError), (2**40, ValueError), (2.0, TypeError), (True, TypeError)):
        with pytest.raises(error, match="set_num_threads: n must be"):
            ms_ops.set_num_threads(value)
