import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Whatever is not level0 is level1. Every test runs on one device, a GPU where there is one."""
    for item in items:
        if not item.get_closest_marker("level0"):
            item.add_marker("level1")
        for marker in ("platform_x86_cpu", "platform_x86_gpu_training", "env_onecard"):
            item.add_marker(marker)
