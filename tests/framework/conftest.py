"""MindSpore's mode and device as fixtures.

A process has one device target, so MS_OPS_TEST_TARGET picks it and build.sh runs each that exists.
On CPU, `device` also puts the simulated CUDA library behind the Python layer, which runs all the
wiring that only a GPU has.
"""

import os

import mindspore as ms
import pytest

from ms_ops import _devices
from tests.harness.backends import library_path

TARGET = os.environ.get("MS_OPS_TEST_TARGET", "CPU")
ms.set_device(TARGET)
# MindSpore's own threads spin, and would starve the tests that run beside this process.
ms.device_context.cpu.op_tuning.threads_num(1)


@pytest.fixture(params=["graph", "pynative"])
def mode(request):
    ms.set_context(mode={"graph": ms.GRAPH_MODE, "pynative": ms.PYNATIVE_MODE}[request.param])
    yield request.param
    ms.set_context(mode=ms.PYNATIVE_MODE)


@pytest.fixture(scope="session")
def simulated_library():
    return _devices.load(library_path("simulated"))


@pytest.fixture(params=["cpu", "simulated"] if TARGET == "CPU" else ["gpu"])
def device(request, monkeypatch):
    if request.param == "simulated":
        library = request.getfixturevalue("simulated_library")
        monkeypatch.setattr(_devices, "library_for", lambda target: library)
    return request.param
