"""The GPU benchmark's own check of an answer."""

import pytest

torch = pytest.importorskip("torch", reason="the benchmarks check their answers against PyTorch")
from benchmarks.card import agrees  # noqa: E402


def test_a_tie_is_allowed_but_no_error() -> None:
    want = torch.zeros(1000, 8)
    want[:, 0] = torch.linspace(1, 2, 1000)
    tied = want.clone()
    tied[0] = tied[0].roll(1)
    assert agrees([tied], [want])
    for wrong in (want.roll(1, 1), want * 1.01, want * torch.nan, want[:1]):
        assert not agrees([wrong], [want])
