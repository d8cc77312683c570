"""The references of quantile, kthvalue and median_filter against NumPy, SciPy and PyTorch."""

import numpy as np
import pytest

from tests.cases.median_filter import PADDINGS
from tests.cases.quantile import METHODS
from tests.harness.properties import for_all, generators, strategies
from tests.oracle.compare import torch
from tests.reference import kthvalue, median_filter, quantile

ndimage = pytest.importorskip("scipy.ndimage", reason="SciPy is the oracle")

_SIZES = strategies.lists(strategies.integers(1, 7), min_size=1, max_size=3).map(tuple)
_SCIPY_MODES = dict(zip(PADDINGS, ("nearest", "mirror", "reflect", "wrap", "constant")))


def _gradients(function, dout, *arrays):
    leaves = [torch.tensor(each, requires_grad=True) for each in arrays]
    found = torch.autograd.grad(
        function(*leaves), leaves, torch.tensor(dout), materialize_grads=True
    )
    return [each.numpy() for each in found]


@pytest.mark.filterwarnings("ignore:All-NaN slice")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("ignore_nan", [False, True])
def test_quantile(method, ignore_nan):
    fractions = strategies.lists(strategies.floats(0, 1, width=32), min_size=1, max_size=4)
    name = "nanquantile" if ignore_nan else "quantile"

    @for_all(40, generators, _SIZES, fractions.map(np.array))
    def _(rng, shape, q):
        x, axis = rng.standard_normal(shape), int(rng.integers(len(shape)))
        options = {"axis": axis, "method": method, "ignore_nan": ignore_nan}
        holed = np.where(rng.random(shape) < 0.2, np.nan, x)
        out = quantile.forward(holed, q, None, **options)
        np.testing.assert_allclose(
            out, getattr(np, name)(holed, q, axis, method=method), atol=1e-14
        )
        dout = rng.standard_normal(out.shape)
        expected = _gradients(
            lambda x, q: getattr(torch, name)(x, q, axis, interpolation=method), dout, x, q
        )
        for got, want in zip(quantile.backward(x, q, dout, None, **options), expected):
            np.testing.assert_allclose(got, want, atol=1e-13)


def test_kthvalue():
    @for_all(40, generators, _SIZES)
    def _(rng, shape):
        x, k = rng.standard_normal(shape), 1 + int(rng.integers(shape[0]))
        values, indices = torch.tensor(x).kthvalue(k, 0)
        np.testing.assert_array_equal(kthvalue.forward(x, None, k, 0), values)
        np.testing.assert_array_equal(kthvalue.indices(x, k, 0), indices)
        dout = rng.standard_normal(shape[1:])
        expected = _gradients(lambda x: x.kthvalue(k, 0)[0], dout, x)
        np.testing.assert_array_equal(kthvalue.backward(x, dout, None, k, 0), expected)


@pytest.mark.parametrize("padding_mode", PADDINGS)
def test_median_filter(padding_mode):
    @for_all(40, generators, _SIZES)
    def _(rng, size):
        x, window = rng.standard_normal((2, 1, *size)), 2 * rng.integers(0, np.add(size, 1)) + 1
        options = {"kernel_size": window, "padding_mode": padding_mode}
        expected = ndimage.median_filter(x, (1, 1, *window), mode=_SCIPY_MODES[padding_mode])
        np.testing.assert_array_equal(median_filter.forward(x, None, **options), expected)


@pytest.mark.parametrize("padding_mode", ["replicate", "reflect", "circular", "zeros"])
def test_median_filters_gradient(padding_mode):
    def composed(x):
        mode = "constant" if padding_mode == "zeros" else padding_mode
        padded = torch.nn.functional.pad(x, (2, 2, 1, 1), mode)
        return padded.unfold(2, 3, 1).unfold(3, 5, 1).flatten(-2).median(-1)[0]

    x, dout = np.random.default_rng(0).standard_normal((2, 2, 3, 6, 7))
    found = median_filter.backward(x, dout, None, kernel_size=(3, 5), padding_mode=padding_mode)
    np.testing.assert_allclose(found, _gradients(composed, dout, x), atol=1e-14)
