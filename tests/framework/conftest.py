"""MindSpore's device target, and its mode as a fixture.

A process has one device target, so MS_OPS_TEST_TARGET picks it and build.sh runs each that exists:
the CPU, the virtual GPU and a card.
"""

import sys

import mindspore as ms
import pytest
from mindspore.common.api import _pynative_executor

from ms_ops._runtime.launch import BoundCall
from tests.harness.framework import TARGET

ms.set_device(TARGET)
# MindSpore's own threads spin, and would starve the tests that run beside this process.
ms.device_context.cpu.op_tuning.threads_num(1)


@pytest.fixture(autouse=True)
def _no_unfinished_grad():
    """An exception inside `grad` leaves MindSpore recording, and a second one breaks indexing."""
    yield
    if _pynative_executor.grad_flag():
        _pynative_executor.clear_res()


@pytest.fixture(params=["graph", "pynative"])
def mode(request):
    ms.set_context(mode={"graph": ms.GRAPH_MODE, "pynative": ms.PYNATIVE_MODE}[request.param])
    yield request.param
    ms.set_context(mode=ms.PYNATIVE_MODE)


@pytest.fixture
def rewriter(tmp_path, monkeypatch):
    """O1 writes its source into the working directory, and imports a layer's file by its bare name,
    which two of MindSpore's packages may share."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    yield
    sys.modules.pop("activation", None)


@pytest.fixture
def launched(monkeypatch):
    """The names of the kernels that ran eagerly or went into a graph."""
    names = []
    for method in (BoundCall.eagerly, BoundCall.for_graph):

        def watched(self, operands, method=method):
            names.append(self.call.kernel.name)
            return method(self, operands)

        monkeypatch.setattr(BoundCall, method.__name__, watched)
    return names
