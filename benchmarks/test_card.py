"""The GPU benchmark's own check of an answer, and what its timed calls do."""

from typing import Any

import pytest

torch = pytest.importorskip("torch", reason="the benchmarks check their answers against PyTorch")
from benchmarks import measure  # noqa: E402
from benchmarks.card import DeviceSource, agrees  # noqa: E402
from benchmarks.operators import WORKLOADS  # noqa: E402
from tools.libraries import open_library  # noqa: E402


def test_a_tie_is_allowed_but_no_error() -> None:
    want = torch.zeros(1000, 8)
    want[:, 0] = torch.linspace(1, 2, 1000)
    tied = want.clone()
    tied[0] = tied[0].roll(1)
    assert agrees([tied], [want])
    for wrong in (want.roll(1, 1), want * 1.01, want * torch.nan, want[:1]):
        assert not agrees([wrong], [want])


@pytest.mark.parametrize("name", [name for name, x in WORKLOADS.items() if x.has_cuda_kernels])
def test_a_timed_gpu_call_makes_no_operand_on_the_host(name: str) -> None:
    """Every operand is an input, a result of an earlier launch, or was there in the first call."""
    workload = WORKLOADS[name]
    row = workload.rows()[0].tiny()
    inputs, dout = measure.draw(workload, row, DeviceSource("cpu"))
    known = [*inputs, dout]
    strangers: list[Any] = []

    def launch(kernel: str, options: Any, *operands: Any) -> Any:
        places = {each.untyped_storage().data_ptr() for each in known}
        strangers.extend(x for x in operands if x.untyped_storage().data_ptr() not in places)
        count = open_library("cpu").kernels[kernel].outputs
        known.extend([*operands, *(dout.clone() for _ in range(count))])
        return known[-count:]

    for _ in range(2):
        strangers.clear()
        workload.kernels(row, launch, inputs, dout)
    assert strangers == []
