import pytest

import ms_ops
from tests.framework.conftest import mode  # noqa: F401 (a fixture)


@pytest.fixture(autouse=True)
def patched():
    with ms_ops.patch():
        yield
