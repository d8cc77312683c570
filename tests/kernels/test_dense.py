"""What the case table leaves open about dense's products."""

import numpy as np
import pytest

from tests.harness.arrays import Array, assert_close
from tests.harness.properties import for_all, generators, strategies


def _products(x, weight, bias, dout):
    """Each kernel's name, operands and right answer."""
    yield "Dense", (x, weight, bias), x @ weight.T + bias
    yield "DenseInputGrad", (dout, weight), dout @ weight
    yield "DenseWeightGrad", (dout, x), dout.T @ x


def _check_exactly(backend, dtype, *values):
    for kernel, operands, expected in _products(*values):
        for path in backend.paths():
            (got,) = backend.run(kernel, {}, [Array.of(each, dtype) for each in operands])
            np.testing.assert_array_equal(got.values, expected, f"{kernel} through {path}")


def _small_integers(rng, rows, depth, width):
    shapes = (rows, depth), (width, depth), (width,), (rows, width)
    return [rng.integers(-3, 4, shape).astype(np.float64) for shape in shapes]


def test_every_result_gets_exactly_its_terms(cpu_backend):
    """On small whole numbers every sum is exact, in any order."""
    sizes = strategies.tuples(*(strategies.integers(1, most) for most in (20, 150, 1200)))
    dtypes = strategies.sampled_from(["float32", "float64"])

    @for_all(40, sizes.flatmap(strategies.permutations), dtypes, generators)
    def _(sizes, dtype, rng):
        _check_exactly(cpu_backend, dtype, *_small_integers(rng, *sizes))


@pytest.mark.level0
def test_nan_and_infinity_reach_only_their_own_results(cpu_backend):
    """The last lines are those that a partial tile repeats or pads."""
    x, weight, bias, dout = _small_integers(np.random.default_rng(0), 7, 19, 21)
    x[-1, -1], weight[-1, 0], dout[0, -1] = np.inf, np.nan, -np.inf
    with np.errstate(invalid="ignore"):
        _check_exactly(cpu_backend, "float32", x, weight, bias, dout)


@pytest.mark.parametrize("depth", [128, 256, 2048, 4096, 20_000])
def test_equal_terms_keep_the_promised_accuracy(cpu_backend, depth):
    """Their rounding errors all lean one way, where those of random terms cancel."""
    for term in (0.1, 0.7, 1 / 3, 0.999):
        x, weight = (Array.of(np.full((2, depth), each), "float32") for each in (1, term))
        for path in cpu_backend.paths():
            (got,) = cpu_backend.run("Dense", {}, [x, weight])
            assert_close(got, x.values @ weight.values.T, f"{term} through {path}")


def test_the_weights_gradient_does_not_drift_with_the_batch(cpu_backend):
    """Each slab of these terms sums exactly, so any error comes from adding those sums up."""
    rows, term = 2**23, 1 + 2.0**-15
    dout, x = Array.of(np.full((rows, 1), term), "float32"), Array.of(np.ones((rows, 1)), "float32")
    for path in cpu_backend.paths():
        (got,) = cpu_backend.run("DenseWeightGrad", {}, [dout, x])
        assert_close(got, [[rows * term]], path)


@pytest.mark.parametrize("sizes", [(3, 70, 5), (300, 200, 150), (4, 5000, 3)], ids=str)
@pytest.mark.parametrize(("dtype", "subnormal"), [("float32", 1e-40), ("float64", 1e-310)])
def test_subnormals_count_as_zero_on_every_thread(cpu_backend, sizes, dtype, subnormal):
    """Intel's processors multiply them a hundred times more slowly. The other factor is so large
    here that a subnormal which took part would change the result."""
    rng = np.random.default_rng(0)
    x, weight, _, _ = _small_integers(rng, *sizes)
    weight[0] = 0
    x, given = x * 2.0**100, np.where(weight == 0, subnormal, weight)
    for _ in cpu_backend.variants():
        for path in cpu_backend.paths():
            (got,) = cpu_backend.run("Dense", {}, [Array.of(x, dtype), Array.of(given, dtype)])
            np.testing.assert_array_equal(got.values, x @ weight.T, path)
    # The mode is back as it was, for this thread and for the pool's.
    tiny = Array.of(np.full((600, 600), subnormal), dtype)
    (same,) = cpu_backend.run("BiasAdd", {}, [tiny, Array.of(np.zeros(600), dtype)])
    assert (same.values > 0).all()


@pytest.mark.level0
@pytest.mark.parametrize(
    ("kernel", "shapes", "message"),
    [
        ("Dense", [(), (3, 4)], "input must have 1 or more axes"),
        ("Dense", [(2, 4), (4,)], "weight must have 2 axes, got 1"),
        ("Dense", [(2, 5), (3, 4)], "the last axis of input must match weight's 4, got 5"),
        ("Dense", [(2, 4), (3, 4), (4,)], r"bias must have shape \(3,\), got \(4,\)"),
        ("DenseInputGrad", [(2, 4), (3, 4)], "the last axis of dout must match weight's 3, got 4"),
        ("DenseWeightGrad", [(2, 3), (5, 4)], r"dout's leading axes must have shape \(5,\)"),
    ],
)
def test_shapes_that_do_not_fit(cpu_backend, kernel, shapes, message):
    with pytest.raises(ValueError, match=f"dense: {message}"):
        cpu_backend.run(kernel, {}, [Array.of(np.ones(shape), "float32") for shape in shapes])
