"""The references of bias_add and dense, and so gelu's, against PyTorch."""

import numpy as np
import pytest

from tests.reference import bias_add, dense

torch = pytest.importorskip("torch", reason="PyTorch is the oracle")

ACTIVATIONS = {
    None: lambda z: z,
    "relu": torch.nn.functional.relu,
    "gelu": lambda z: torch.nn.functional.gelu(z, approximate="tanh"),
    "gelu_erf": torch.nn.functional.gelu,
    "silu": torch.nn.functional.silu,
}


def _compare(reference, oracle, shapes, activation, **options):
    rng = np.random.default_rng(0)
    inputs = [rng.standard_normal(shape) for shape in shapes]
    leaves = [torch.tensor(each, requires_grad=True) for each in inputs]
    out = ACTIVATIONS[activation](oracle(*leaves))
    dout = rng.standard_normal(out.shape)
    expected = [out.detach(), *torch.autograd.grad(out, leaves, torch.tensor(dout))]
    options = {"compute": None, "activation": activation, **options}
    found = [reference.forward(*inputs, **options), *reference.backward(*inputs, dout, **options)]
    for got, want in zip(found, expected):
        np.testing.assert_allclose(got, want.numpy(), rtol=1e-12, atol=1e-13)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_bias_add(activation):
    _compare(bias_add, lambda x, bias: x + bias[:, None], [(2, 3, 4), (3,)], activation)
    _compare(bias_add, torch.add, [(2, 3, 4), (4,)], activation, data_format="NHWC")


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("batch", [(), (2, 5)], ids=str)
def test_dense(activation, batch):
    _compare(dense, torch.nn.functional.linear, [(*batch, 4), (3, 4), (3,)], activation)
