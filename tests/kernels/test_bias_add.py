"""What the case table does not reach in bias_add's kernels."""

import numpy as np
import pytest

from tests.harness.arrays import FLOATS, Array, assert_close, compute_type, normal
from tests.reference import bias_add as reference


def _gradient_options(activation, order=1):
    return {"activation": activation, "order": order}


@pytest.mark.level0
@pytest.mark.parametrize(
    ("shape", "expected"),
    [((3, 4, 8), [876, 1068, 1260, 1452]), ((2, 3, 4, 4), [1040, 1552, 2064])],
)
def test_worked_sums(backend, shape, expected):
    for dtype in (*FLOATS, "int32", "int64"):
        dout = Array.of(np.arange(1, 97).reshape(shape), dtype)
        assert backend.run("BiasAddGrad", {}, [dout])[0].values.tolist() == expected


@pytest.mark.parametrize("shape", [(2**20, 1), (1, 1, 2**20), (2**14, 1, 64)], ids=str)
def test_sums_do_not_drift(backend, shape):
    (dbias,) = backend.run("BiasAddGrad", {}, [Array.of(np.full(shape, 0.1), "float32")])
    np.testing.assert_allclose(dbias.values, 104857.6, rtol=1e-6)


def test_every_element_meets_its_own_channel(backend):
    """Whole numbers, so that one element in the wrong sum shows."""
    rng = np.random.default_rng(0)
    for _ in range(60):
        shape = np.exp(rng.uniform(0, np.log([700, 70, 600]))).astype(int)
        shape[0] = min(shape[0], 1 + 40_000 // shape[1:].prod())
        dtype = rng.choice(FLOATS).item()
        x, dout = (Array.of(rng.integers(-9, 10, shape), dtype) for _ in range(2))
        bias = Array.of(rng.integers(-9, 10, shape[1]), compute_type(dtype))
        options = _gradient_options("relu")
        results = [
            *backend.run("BiasAdd", options, [x, bias]),
            *backend.run("BiasActivationGrad", options, [x, bias, dout]),
            *backend.run("BiasAddGrad", {}, [dout]),
        ]
        expected = [
            reference.forward(x.values, bias.values, None, activation="relu"),
            *reference.backward(x.values, bias.values, dout.values, None, activation="relu"),
            dout.values.sum((0, 2)),
        ]
        for got, want in zip(results, expected):
            np.testing.assert_array_equal(got.values, want, f"{shape} {dtype}")


def test_relu_keeps_nan_and_has_no_slope_at_zero(backend):
    x = Array.of([[np.nan, 1, 1.5, np.inf, -np.inf]], "float32")
    bias, dout = Array.of([-1] * 5, "float32"), Array.of([[3] * 5], "float32")
    (out,) = backend.run("BiasAdd", {"activation": "relu"}, [x, bias])
    dx, _ = backend.run("BiasActivationGrad", _gradient_options("relu"), [x, bias, dout])
    np.testing.assert_array_equal(out.values, [[np.nan, 0, 0.5, np.inf, 0]])
    np.testing.assert_array_equal(dx.values, [[3, 0, 3, 3, 0]])


@pytest.mark.parametrize("activation", ["gelu", "gelu_erf", "silu"])
def test_gates_saturate(backend, activation):
    x = Array.of([[-np.inf, -3e38, -1e10, -200, 200, 1e10, 3e38, np.inf]], "float32")
    bias, dout = Array.of([0] * 8, "float32"), Array.of([[1] * 8], "float32")
    (out,) = backend.run("BiasAdd", {"activation": activation}, [x, bias])
    np.testing.assert_array_equal(out.values, np.maximum(x.values, 0))
    for order, expected in ((1, x.values > 0), (2, 0), (3, 0)):
        dx, _ = backend.run(
            "BiasActivationGrad", _gradient_options(activation, order), [x, bias, dout]
        )
        np.testing.assert_array_equal(dx.values, expected)


@pytest.mark.parametrize("activation", ["relu", "gelu", "gelu_erf", "silu"])
def test_each_derivative_is_the_slope_of_the_one_before(backend, activation):
    z, step = np.linspace(-6, 6, 200)[:, None], 1e-5
    bias, dout = Array.of([0], "float64"), Array.of(np.ones_like(z), "float64")

    def derivative(order, at):
        options = _gradient_options(activation, order)
        return backend.run("BiasActivationGrad", options, [Array(at, "float64"), bias, dout])[
            0
        ].values

    for order in (1, 2):
        slope = (derivative(order, z + step) - derivative(order, z - step)) / (2 * step)
        np.testing.assert_allclose(derivative(order + 1, z), slope, atol=1e-8)


def test_silus_slope_survives_a_subnormal_sigmoid(backend):
    x, zero, one = (Array.of(each, "float32") for each in ([[-90]], [0], [[1]]))
    dx, _ = backend.run("BiasActivationGrad", _gradient_options("silu"), [x, zero, one])
    np.testing.assert_allclose(dx.values, -89 * np.exp(-90), rtol=2e-6)


@pytest.mark.parametrize("shape", [(9, 5), (9, 70, 19), (2, 5, 261)], ids=str)
def test_nan_stays_in_its_channel(backend, shape):
    rng = np.random.default_rng(0)
    x, bias, dout = (normal(rng, each, "float32") for each in (shape, shape[1:2], shape))
    bias.values[0] = x.values[-1, 2] = np.nan
    results = backend.run("BiasActivationGrad", _gradient_options("silu"), [x, bias, dout])
    with np.errstate(invalid="ignore"):
        expected = reference.backward(x.values, bias.values, dout.values, None, activation="silu")
    for got, want in zip(results, expected):
        assert_close(got, want)


def test_integers_wrap(backend):
    x = Array.of([[2**31 - 1], [1]], "int32")
    assert backend.run("BiasAdd", {}, [x, Array.of([1], "int32")])[0].values.tolist() == [
        [-(2**31)],
        [2],
    ]
    assert backend.run("BiasAddGrad", {}, [x])[0].values.tolist() == [-(2**31)]
