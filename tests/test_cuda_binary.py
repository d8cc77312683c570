"""What nvcc made of the kernels, read without a GPU."""

import re

import pytest

from tests.cases import OPERATORS
from tools.libraries import library_path
from tools.machine_code import NOT_FOUND, cuobjdump, find_cuobjdump, resources

pytestmark = [
    pytest.mark.skipif(not library_path("cuda").exists(), reason="built without nvcc"),
    pytest.mark.skipif(not find_cuobjdump(), reason=NOT_FOUND),
]


def test_no_kernel_uses_local_memory():
    assert resources()
    assert [each for each in resources() if each.local_bytes] == []


def test_newer_cards_get_ptx():
    assert ".ptx" in cuobjdump("--list-ptx")


@pytest.mark.parametrize(
    ("kernel", "instructions"),
    [pair for operator in OPERATORS for pair in operator.wide_accesses.items()],
)
def test_every_architecture_has_the_wide_accesses(kernel, instructions):
    """tests/virtual_gpu/test_counters.py shows that they are the ones that run."""
    names = sorted({each.kernel for each in resources() if re.search(kernel, each.kernel)})
    listings = cuobjdump("--dump-sass", "--function", ",".join(names)).split("Function : ")[1:]
    assert len(listings) >= len(names) > 0
    for listing in listings:
        for instruction in instructions:
            assert re.search(rf"\b{instruction}(\.\w+)*\.128", listing), listing.split()[0]
