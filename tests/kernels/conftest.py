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
