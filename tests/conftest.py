import os

import pytest

from tests.harness.libraries import ROOT
from tests.virtual_gpu.launch_coverage import LaunchCoverage


def pytest_addoption(parser):
    parser.addoption(
        "--every-cuda-kernel",
        action="store_true",
        help="fail if some compiled kernel never ran on the virtual GPU",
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


def pytest_configure(config):
    if config.getoption("every_cuda_kernel"):
        config.pluginmanager.register(LaunchCoverage())
    if config.getoption("failures_at_once") and not hasattr(config, "workerinput"):
        config.pluginmanager.register(_FailuresAtOnce())


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Whatever is not level0 is level1. Every test runs on one device, a GPU where there is one."""
    if os.environ.get("MS_OPS_TEST_TARGET") == "GPU":
        # The other tests do not depend on MindSpore's device target, and have run with the CPU's.
        items[:] = [item for item in items if item.path.is_relative_to(ROOT / "tests/framework")]
    for item in items:
        if not item.get_closest_marker("level0"):
            item.add_marker("level1")
        for marker in ("platform_x86_cpu", "platform_x86_gpu_training", "env_onecard"):
            item.add_marker(marker)
