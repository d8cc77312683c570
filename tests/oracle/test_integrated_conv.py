"""The reference against PyTorch's autograd, on another formulation: every window at once."""

import numpy as np
import pytest

from tests.cases.integrated_conv import OPERATOR, conv_case
from tests.harness.arrays import Array
from tests.oracle.compare import assert_agrees, torch


def _by_unfolding(x, pos_add, pos_mul):
    if x.ndim == 3:
        return _by_unfolding(x[:, :, None], pos_add[:, None], pos_mul[:, None])[:, :, 0]
    src, dest = x.chunk(2, dim=1)
    window = pos_add.shape[1:]
    windows = torch.nn.functional.unfold(src, window, padding=[size // 2 for size in window])
    windows = windows.reshape(len(x), *pos_add.shape, *x.shape[2:])
    argument = windows + dest[:, :, None, None] + pos_add[..., None, None]
    # Unlike relu, clamp passes the gradient at 0.
    return torch.einsum("ncijhw,cij->nchw", argument.clamp(min=0), pos_mul)


@pytest.mark.parametrize("with_ties", [False, True], ids=["random", "ties"])
@pytest.mark.parametrize(
    ("shape", "window"),
    [((2, 3, 6, 5), (3, 5)), ((2, 2, 9), (7,)), ((1, 2, 2, 3), (7, 9))],
    ids=str,
)
def test_values_and_two_derivatives(shape, window, with_ties):
    case = conv_case(shape, window)
    inputs = OPERATOR.inputs(case, case.rng(), "float64")
    if with_ties:
        inputs = [Array(np.round(each.values), "float64") for each in inputs]
    assert_agrees(OPERATOR, case, _by_unfolding, inputs)
