"""The reference of weighted_sum against PyTorch."""

import numpy as np
import pytest

from tests.reference import weighted_sum as reference

torch = pytest.importorskip("torch", reason="PyTorch is the oracle")


@pytest.mark.parametrize("count", [1, 5])
def test_value_and_gradients(count):
    rng = np.random.default_rng(0)
    dout, *inputs = rng.standard_normal((count + 1, 3, 4))
    operands = [*inputs, rng.standard_normal(count)]
    leaves = [torch.tensor(each, requires_grad=True) for each in operands]
    out = sum(x * weight for x, weight in zip(leaves, leaves[-1]))
    expected = [out.detach(), *torch.autograd.grad(out, leaves, torch.tensor(dout))]
    found = [
        reference.forward(*operands, compute=None),
        *reference.backward(*operands, dout, compute=None),
    ]
    for got, want in zip(found, expected):
        np.testing.assert_allclose(got, want.numpy(), rtol=1e-12)
