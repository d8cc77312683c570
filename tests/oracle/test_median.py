"""median's reference against PyTorch and NumPy."""

import numpy as np
import pytest

from tests.oracle.compare import torch
from tests.reference import median as reference


def _torch_gradient(function, x, dy):
    leaf = torch.tensor(x, requires_grad=True)
    function(leaf).backward(torch.tensor(dy))
    return leaf.grad.numpy()


@pytest.mark.parametrize("ignore_nan", [False, True])
@pytest.mark.parametrize(("shape", "axis"), [((5, 5, 5), 1), ((4, 6), -1), ((8, 3), 0)])
def test_along_an_axis(shape, axis, ignore_nan):
    rng = np.random.default_rng(0)
    # No ties, among which PyTorch may return any index.
    x = np.where(rng.random(shape) < 0.1, np.nan, rng.standard_normal(shape))
    median = torch.nanmedian if ignore_nan else torch.median
    options = {"axis": axis, "keepdims": True, "ignore_nan": ignore_nan}
    results = reference.values_and_indices(x, **options)
    for ours, theirs in zip(results, median(torch.tensor(x), axis, True)):
        np.testing.assert_array_equal(ours, theirs.numpy())
    dy = rng.standard_normal(results[0].shape)
    expected = _torch_gradient(lambda leaf: median(leaf, axis, True)[0], x, dy)
    np.testing.assert_array_equal(reference.backward(x, dy, None, **options)[0], expected)


@pytest.mark.parametrize(("nans", "ignore_nan"), [(0, False), (3, False), (3, True)])
def test_a_global_median_with_ties(nans, ignore_nan):
    x = np.random.default_rng(0).integers(5, size=(5, 5)).astype(float)
    x.flat[:nans] = np.nan
    median, options = torch.nanmedian if ignore_nan else torch.median, {"ignore_nan": ignore_nan}
    ours = reference.forward(x, None, axis=None, **options)
    np.testing.assert_array_equal(ours, median(torch.tensor(x)).numpy())
    (dx,) = reference.backward(x, 2.0, None, axis=None, **options)
    np.testing.assert_allclose(dx, _torch_gradient(median, x, 2.0), rtol=1e-15)


@pytest.mark.parametrize("method", ["lower", "higher", "midpoint"])
def test_methods_are_those_of_quantile(method):
    rng = np.random.default_rng(0)
    x, dy = rng.standard_normal((3, 6)), rng.standard_normal(3)

    def quantile(leaf):
        return torch.quantile(leaf, 0.5, -1, interpolation=method)

    ours = reference.forward(x, None, method=method)
    np.testing.assert_allclose(ours, quantile(torch.tensor(x)).numpy(), rtol=1e-14)
    (dx,) = reference.backward(x, dy, None, method=method)
    np.testing.assert_allclose(dx, _torch_gradient(quantile, x, dy), rtol=1e-15)


def test_a_midpoint_over_several_axes_is_numpys_median():
    x = np.random.default_rng(0).standard_normal((2, 3, 4, 5))
    ours = reference.forward(x, None, axis=(-2, 0), keepdims=True, method="midpoint")
    np.testing.assert_array_equal(ours, np.median(x, (0, 2), keepdims=True))
