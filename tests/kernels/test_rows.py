"""The norms, softmax and cross entropy, on inputs whose size or range spoils a plain formula."""

import numpy as np
import pytest

from tests.harness.arrays import Array, assert_close

pytestmark = pytest.mark.level0

INF = np.inf


def _number(value):
    return Array.of(value, "float64")


@pytest.mark.parametrize(
    ("statistics", "dtype", "eps", "x", "expected"),
    [
        ("variance", "float32", 1e-5, [30000, 30001, 30002], [-1.2247357, 0, 1.2247357]),
        ("variance", "float32", 0, [1e7, 1e7 + 1] * 3000, [-1, 1] * 3000),
        ("variance", "float32", 0, [2.0**64 - 2**41, 2.0**64 + 2**41], [-1, 1]),
        ("mean_square", "float16", 1e-6, [300, -400], [0.848528, -1.131371]),
        ("mean_square", "float32", 1e-6, [0.001, 0.001], [0.70710678] * 2),
    ],
    ids=[
        "large mean",
        "large mean of many",
        "squares beyond float32",
        "squares beyond float16",
        "eps in the root",
    ],
)
def test_norms(backend, statistics, dtype, eps, x, expected):
    operands = [Array.of(x, dtype), _number(eps)]
    assert_close(backend.run("Norm", {"statistics": statistics, "axes": 1}, operands)[0], expected)


def test_a_batchs_statistics_with_a_large_mean(backend):
    x = Array.of(np.reshape([1e7, 1e7 + 2] * 600, (40, 1, 30)), "float32")
    out, mean, variance = backend.run(
        "BatchNorm", {"statistics": "batch_variance"}, [x, _number(0)]
    )
    assert_close(out, np.reshape([-1, 1] * 600, x.shape))
    assert mean.values.tolist() == [1e7 + 1]
    assert_close(variance, [1200 / 1199])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_logarithm_of_every_size_of_sum(backend, dtype):
    """Column n has n equal logits, and hides the rest."""
    counts = np.arange(1, 201)
    x = Array.of(np.where(np.arange(200)[:, None] < counts, 0, -INF), dtype)
    (got,) = backend.run("Softmax", {"form": "log_softmax", "axis": 0}, [x])
    np.testing.assert_allclose(got.values[0], -np.log(counts), 3 * np.finfo(dtype).eps)


def test_running_statistics_with_a_large_mean(backend):
    x, mean, variance = (Array.of(each, "float32") for each in ([[[30001, 29999]]], [30000], [9]))
    operands = [x, _number(0), mean, variance]
    (out,) = backend.run("FrozenNorm", {"statistics": "batch_variance"}, operands)
    assert_close(out, [[[1 / 3, -1 / 3]]])


def test_a_plain_scale_has_a_finite_slope_at_infinity(backend):
    x, dout = Array.of([[INF, 1]], "float32"), Array.of([[2, 3]], "float32")
    dx = backend.run("NormGrad", {"statistics": "none", "axes": 1}, [x, _number(0), dout])[0]
    assert_close(dx, [[2, 3]])


def test_the_gradient_of_a_bias_does_not_drift(backend):
    rows = 2**20 if backend.name != "virtual" else 2**13
    x, dout = (Array.of(np.tile(each, (rows, 1)), "float32") for each in ([0, 1], [0.1, 0.1]))
    options = {"statistics": "variance", "axes": 1}
    assert_close(backend.run("NormGrad", options, [x, _number(1e-5), dout])[2], [rows / 10] * 2)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_softmax_of_infinities(backend, axis):
    rows = [
        [-INF] * 2000 + [0, np.log(3)],
        [-INF] * 2002,
        [0] * 2001 + [INF],
        [np.nan] + [0] * 2001,
    ]
    expected = np.array([[0] * 2000 + [0.25, 0.75]] + [[np.nan] * 2002] * 3)
    x = Array.of(np.moveaxis(rows, 1, axis), "float32")
    (got,) = backend.run("Softmax", {"form": "softmax", "axis": axis}, [x])
    assert_close(got, np.moveaxis(expected, 1, axis))


@pytest.mark.parametrize("hidden_is_zero", [False, True])
def test_a_rows_softmax_owes_nothing_to_its_neighbours(backend, hidden_is_zero):
    """On CPU one loop works on three rows."""
    ramp = np.linspace(-3, 0, 37)
    shares = np.exp(ramp) / np.exp(ramp).sum()
    of_row = {
        "low": (ramp - 1000, shares),
        "high": (ramp + 1000, shares),
        "hidden": (ramp - INF, shares * (0 if hidden_is_zero else np.nan)),
        "spoilt": (ramp * np.nan, shares * np.nan),
    }
    order = ["high", "low", "hidden", "high", "spoilt", "low", "high", "hidden"]
    rows, expected = map(np.array, zip(*map(of_row.get, order)))
    dout = np.random.default_rng(0).standard_normal(rows.shape)
    gradient = expected * (dout - (expected * dout).sum(1, keepdims=True))
    x, dout = Array.of(rows, "float64"), Array.of(dout, "float64")
    options = {"form": "softmax", "axis": 1, "hidden_is_zero": hidden_is_zero}
    for path in backend.paths():
        assert_close(backend.run("Softmax", options, [x])[0], expected, path)
        assert_close(backend.run("SoftmaxGrad", options, [x, dout])[0], gradient, path)


def _loss_operands(logits, classes):
    return [Array.of(logits, "float32"), Array.of(classes, "int64"), _number(0), _number(-100)]


@pytest.mark.parametrize(("logits", "shares"), [([5e7] * 4, 4), ([0, -INF, 0], 2)])
def test_the_cross_entropy_of_extreme_logits(backend, logits, shares):
    operands, options = _loss_operands([logits], [0]), {"reduction": "mean"}
    assert_close(backend.run("CrossEntropy", options, operands)[0], np.log(shares))
    (gradient,) = backend.run("CrossEntropyGrad", options, [*operands, Array.of(1, "float32")])
    assert_close(gradient, [np.isfinite(logits) / shares - np.eye(len(logits))[0]])


def test_the_mean_of_ignored_labels_is_nan_with_no_gradient(backend):
    operands, options = _loss_operands([[1, 2], [3, 5]], [-100, -100]), {"reduction": "mean"}
    assert_close(backend.run("CrossEntropy", options, operands)[0], np.nan)
    (gradient,) = backend.run("CrossEntropyGrad", options, [*operands, Array.of(1, "float32")])
    assert_close(gradient, np.zeros((2, 2)))


@pytest.mark.parametrize("label", [-1, 2, 2**40])
def test_a_class_out_of_range_is_an_error_or_on_a_gpu_nan(backend, label):
    call = "CrossEntropy", {"reduction": "sum"}, _loss_operands([[1, 2], [3, 5]], [0, label])
    if backend.is_cpu:
        with pytest.raises(ValueError, match="cross_entropy: target must hold classes from 0 to 1"):
            backend.run(*call)
    else:
        assert np.isnan(backend.run(*call)[0].values)
