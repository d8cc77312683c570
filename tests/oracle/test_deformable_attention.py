"""The reference of deformable_attention against its composition in PyTorch."""

import numpy as np
import pytest

from tests.cases.deformable_attention import OPERATOR
from tests.harness.arrays import normal

torch = pytest.importorskip("torch", reason="PyTorch is the oracle")


def _composed(value, locations, weights, spatial_shapes, level_start):
    (batch, _, heads, _), out, end = value.shape, 0, 0
    for number, (height, width) in enumerate(spatial_shapes):
        start = end if level_start is None else level_start[number]
        end = start + height * width
        image = value[:, start:end].permute(0, 2, 3, 1).flatten(0, 1).unflatten(2, (height, width))
        grid = 2 * locations[:, :, :, number].transpose(1, 2).flatten(0, 1) - 1
        samples = torch.nn.functional.grid_sample(image, grid, align_corners=False)
        by_head = samples.unflatten(0, (batch, heads))
        out = out + torch.einsum("nhcqp,nqhp->nqhc", by_head, weights[:, :, :, number])
    return out.flatten(2)


@pytest.mark.parametrize("case", OPERATOR.cases[:3], ids=lambda case: case.name)
def test_value_and_gradients(case):
    rng = case.rng()
    inputs = OPERATOR.inputs(case, rng, "float64")
    leaves = [torch.tensor(each.values, requires_grad=True) for each in inputs]
    out = _composed(*leaves, **case.options)
    dout = normal(rng, out.shape, "float64")
    expected = [out.detach(), *torch.autograd.grad(out, leaves, torch.tensor(dout.values))]
    found = [OPERATOR.forward(case, inputs), *OPERATOR.backward(case, inputs, dout)]
    for got, want in zip(found, expected):
        np.testing.assert_allclose(got, want.numpy(), rtol=1e-11, atol=1e-13)
