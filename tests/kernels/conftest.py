import os

import pytest

from tests.harness.backends import all_backends
from tools.libraries import Library


@pytest.fixture(params=all_backends(), ids=lambda backend: backend.name)
def backend(request):
    return request.param


@pytest.fixture(params=[each for each in all_backends() if each.is_cpu], ids=lambda each: each.name)
def cpu_backend(request):
    return request.param


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """A loop over the back ends can turn out empty, and its test must not pass then."""
    questions, ask = [], Library.ask
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Library, "ask", lambda *given: questions.append(given[1]) or ask(*given))
        outcome = yield
    assert {"ms_ops_run", "ms_ops_infer", "ms_ops_bind"} & set(questions), (
        "the test reached no kernel"
    )
    return outcome


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_teardown(item):
    """After a fault in a kernel, CUDA fails every later call of the process. So a worker ends with
    the test that met one, and xdist starts another."""
    broken = any(each.name == "cuda" and each.memory.has_failed() for each in all_backends())
    if broken and hasattr(item.config, "workerinput"):
        os._exit(1)
