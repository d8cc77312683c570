"""The reference of grid_sample against PyTorch, in float64."""

import itertools
from functools import partial

import numpy as np
import pytest

from tests.cases.grid_sample import OPERATOR, make_case
from tests.harness.arrays import Array, assert_close, normal
from tests.oracle.compare import assert_agrees, torch

SIZES = {1: (7,), 2: (4, 5), 3: (3, 2, 4)}
VARIANTS = [*itertools.product(SIZES, ("bilinear", "nearest")), (1, "bicubic"), (2, "bicubic")]


def _sample(image, grid, mode, padding_mode, align_corners):
    """PyTorch has no 1-D form, and wants as many point axes as spatial ones."""
    if image.ndim == 3:
        image = image[:, :, None]
        grid = torch.cat([grid, torch.zeros_like(grid)], -1)
    grid = grid.reshape(len(grid), *[1] * (image.ndim - 3), -1, image.ndim - 2)
    out = torch.nn.functional.grid_sample(image, grid, mode, padding_mode, align_corners)
    return out.flatten(2)


@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(("rank", "mode"), VARIANTS)
def test_value_and_two_derivatives(rank, mode, padding_mode, align_corners):
    case = make_case((2, 3, *SIZES[rank]), (2, 40), mode, padding_mode, align_corners=align_corners)
    inputs = [normal(case.rng(), shape, "float64") for shape in case.shapes]
    oracle = partial(_sample, mode=mode, padding_mode=padding_mode, align_corners=align_corners)
    assert_agrees(OPERATOR, case, oracle, inputs)


@pytest.mark.parametrize("padding_mode", ["circular", "constant"])
@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
def test_paddings_that_pytorch_lacks_equal_a_padded_image(mode, padding_mode):
    case, margin = make_case((2, 3, 4, 6), (2, 40), mode, padding_mode, normalized=False), 24
    image, grid = OPERATOR.inputs(case, case.rng(), "float64")
    how = {"mode": "wrap"} if padding_mode == "circular" else {"constant_values": 0.7}
    padded = np.pad(image.values, [(0, 0)] * 2 + [(margin, margin)] * 2, **how)
    moved = (grid.values + margin) * 2 / (np.array(padded.shape[:1:-1]) - 1) - 1
    out = _sample(torch.tensor(padded), torch.tensor(moved), mode, "zeros", True)
    assert_close(Array(OPERATOR.forward(case, [image, grid]), "float64"), out.numpy())
