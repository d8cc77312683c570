import gc
import os
import subprocess
import sys

import pytest

from tests.covering import covering_subset
from tests.virtual_gpu.launch_coverage import LaunchCoverage


def pytest_addoption(parser):
    parser.addoption(
        "--combinations",
        choices=("each", "pairs", "all"),
        default="each",
        help="run each value of a framework test, each pair of values, or every combination",
    )
    parser.addoption(
        "--seed",
        default=subprocess.getoutput("git rev-parse --short=8 'HEAD^{tree}' 2>/dev/null"),
        help="picks the covering subset; by default the hash of the commit's tree",
    )
    parser.addoption(
        "--every-cuda-kernel",
        action="store_true",
        help="fail if some compiled kernel never ran on the virtual GPU; needs pairs or all",
    )
    parser.addoption(
        "--failures-at-once",
        action="store_true",
        help="print each failure when it happens, for runs that may be cut short",
    )


class _FailuresAtOnce:
    def pytest_runtest_logreport(self, report):
        if report.failed:
            print(f"\nFAILED {report.nodeid}\n{report.longreprtext}\n", flush=True)


def _is_thorough(config):
    """Whether the slow tests run too, as they do when their folder or file is asked for."""
    return config.getoption("combinations") != "each" or config.args_source.name == "ARGS"


@pytest.fixture
def is_thorough(pytestconfig):
    return _is_thorough(pytestconfig)


def pytest_configure(config):
    if config.getoption("every_cuda_kernel") and _is_thorough(config):
        config.pluginmanager.register(LaunchCoverage())
    if config.getoption("failures_at_once") and not hasattr(config, "workerinput"):
        config.pluginmanager.register(_FailuresAtOnce())


def pytest_report_header(config):
    options = (f"--{name}={config.getoption(name)}" for name in ("combinations", "seed"))
    return f"to run the same cases again: {' '.join(options)}"


@pytest.hookimpl(trylast=True)
def pytest_runtest_teardown():
    """MindSpore collects garbage before it compiles each Cell. Going through all that earlier tests
    have left would often take longer than the compilation."""
    gc.collect()
    gc.freeze()


def pytest_unconfigure():
    """At exit, each Cell that outlives MindSpore's module would print a traceback."""
    if "mindspore" in sys.modules:
        del sys.modules["mindspore"].nn.Cell.__del__


def _can_use_a_gpu(item):
    """Framework tests follow MindSpore's device target, and kernel tests their back ends."""
    if item.get_closest_marker("cpu_only") or "cpu_backend" in item.fixturenames:
        return False
    if "backend" in item.fixturenames:
        return item.callspec.params["backend"].name in ("cuda", "virtual")
    return item.path.parent.name in ("framework", "kernels")


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    """Adds the markers that MindSpore's own tests have. Whatever is not level0 is level1."""
    on_gpu = os.environ.get("MS_OPS_TEST_TARGET") == "GPU"
    if on_gpu:
        # The others do not depend on MindSpore's device target, and have run with the CPU's.
        items[:] = [x for x in items if x.path.parent.name == "framework" and _can_use_a_gpu(x)]
    if on_gpu and not _is_thorough(config):
        items[:] = [x for x in items if x.get_closest_marker("level0") or "gpu" in x.path.name]
    if not _is_thorough(config):
        items[:] = [x for x in items if not x.get_closest_marker("slow")]
    for item in items:
        if not item.get_closest_marker("level0"):
            item.add_marker("level1")
        if _can_use_a_gpu(item):
            item.add_marker("platform_x86_gpu_training")
        item.add_marker("platform_x86_cpu")
        item.add_marker("env_onecard")
    # `-k` and `-m` select first, so that the subset covers what they have left.
    yield
    combinations, seed = config.getoption("combinations"), config.getoption("seed")
    is_named = any("::" in each for each in config.args) or config.getoption("lf", False)
    if combinations != "all" and not is_named:
        # The GPU target repeats the CPU target's Python, so it takes no pairs, and other cases.
        strength = 2 if combinations == "pairs" and not on_gpu else 1
        items[:] = covering_subset(items, strength, f"{seed} {on_gpu}")
