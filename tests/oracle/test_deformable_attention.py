"""The reference of deformable_attention against its composition in PyTorch."""

from functools import partial

import pytest

from tests.cases.deformable_attention import OPERATOR
from tests.oracle.compare import assert_agrees, torch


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
    assert_agrees(OPERATOR, case, partial(_composed, **case.options), derivatives=1)
