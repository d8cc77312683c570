"""What the case table does not reach in weighted_sum's kernels."""

import numpy as np
import pytest

from tests.harness.arrays import HALVES, Array, assert_close, normal
from tests.reference import weighted_sum as reference

WITH_WEIGHTS = {"grad_on_w": True}


def _weights(*values):
    return Array.of(values, "float32")


def _check(backend, operands, dout, **placement):
    values = [each.values for each in operands]
    out = reference.forward(*values, compute=None)
    expected = [out, out, *reference.backward(*values, dout.values, compute=None)]
    results = [
        *backend.run("WeightedSum", {}, operands, **placement),
        *backend.run("WeightedSumInPlace", {}, operands, **placement),
        *backend.run("WeightedSumGrad", WITH_WEIGHTS, [*operands, dout], **placement),
    ]
    assert [each.dtype for each in results[2:]] == [each.dtype for each in operands]
    for index, (got, want) in enumerate(zip(results, expected)):
        assert_close(got, want, f"result {index} of {[each.dtype for each in operands]}")
    return results


def test_any_count_and_mix_of_types(backend):
    rng = np.random.default_rng(0)
    for count in (*range(1, 11), 63, 64):
        shape, half = (rng.integers(1, 9), rng.integers(30, 70)), HALVES[count % 2]
        inputs = [normal(rng, shape, rng.choice([half, "float32"]).item()) for _ in range(count)]
        dout = normal(rng, shape, inputs[0].dtype)
        _check(backend, [*inputs, normal(rng, (count,), "float32")], dout)


def test_the_written_input_may_appear_again(backend):
    rng = np.random.default_rng(0)
    total, other, dout = (normal(rng, (17000,), "float32") for _ in range(3))
    _check(backend, [total, other, other, total, total, _weights(1, 2, 3, 4, 5)], dout)


@pytest.mark.level0
def test_half_results_are_rounded_once(backend):
    large, one, huge = (Array.of([value], "float16") for value in (2048, 1, 40000))
    (small_steps,) = backend.run("WeightedSum", {}, [large, *[one] * 4, _weights(*[1] * 5)])
    (no_overflow,) = backend.run("WeightedSum", {}, [huge, huge, _weights(2, -1)])
    assert (small_steps.values, no_overflow.values) == (2052, 40000)


@pytest.mark.parametrize("dtype", [*HALVES, "float32"])
def test_a_weight_of_one_copies_and_one_of_zero_hides_no_nan(backend, dtype):
    x = Array.of([0.0, -0.0, np.inf, -np.inf, 1e-7, 1e-40, np.nan], dtype)
    (copy,) = backend.run("WeightedSum", {}, [x, _weights(1)])
    # A GPU's arithmetic keeps a NaN, but not its bits.
    assert copy.storage()[:-1].tobytes() == x.storage()[:-1].tobytes()
    assert np.isnan(copy.values[-1])
    (out,) = backend.run("WeightedSum", {}, [x, _weights(0)])
    np.testing.assert_array_equal(np.isnan(out.values), ~np.isfinite(x.values))


def test_weight_gradients_do_not_drift(backend):
    x, dout = (Array.of(np.full(2**20, value), "float32") for value in (0.1, 1))
    _, dweights = backend.run("WeightedSumGrad", WITH_WEIGHTS, [x, _weights(1), dout])
    np.testing.assert_allclose(dweights.values, 104857.6, rtol=1e-6)


@pytest.mark.parametrize(
    ("dtypes", "weights", "error", "message"),
    [
        (["float32"] * 65, 65, ValueError, "takes 2 to 65 tensors, got 66"),
        (["float32"] * 2, 3, ValueError, r"weights must have shape \(2,\), got \(3,\)"),
        (
            ["float32", "float64"],
            2,
            TypeError,
            r"float32 in inputs\[0\] and float64 in inputs\[1\]",
        ),
        (["float32", *HALVES], 3, TypeError, r"float16 in inputs\[1\] and bfloat16 in inputs\[2\]"),
        (["float64"], 1, TypeError, "weights must .* float64, got float32"),
    ],
)
def test_refusals(backend, dtypes, weights, error, message):
    operands = [*(Array.of([1], each) for each in dtypes), _weights(*[1] * weights)]
    with pytest.raises(error, match=f"weighted_sum: .*{message}"):
        backend.run("WeightedSum", {}, operands)
