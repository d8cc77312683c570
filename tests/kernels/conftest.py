import pytest

from tests.harness.backends import all_backends


@pytest.fixture(params=all_backends(), ids=lambda backend: backend.name)
def backend(request):
    return request.param
