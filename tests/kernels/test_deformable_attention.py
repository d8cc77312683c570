"""deformable_attention's kernels on level tables and locations that hurt."""

import numpy as np
import pytest

from tests.cases.deformable_attention import OPERATOR, level_tables, make_case
from tests.harness.arrays import HALVES, Array, assert_close, normal

CASE = make_case(1, 5, 2, 6, ((3, 4), (2, 2)), 3)


@pytest.mark.parametrize(
    ("shapes", "starts"),
    [
        (((3, 4), (2, 3)), None),
        (((3, 4), (1, 3)), None),
        (((3, 4), (0, 2)), None),
        (((-3, -4), (2, 2)), None),
        (((2**32, 2**32), (2, 2)), None),
        (((2**63 - 1, 2**63 - 1), (1, 1)), None),
        (((3, 4), (2, 2)), (0, 13)),
        (((3, 4), (2, 2)), (-1, 12)),
        (((3, 4), (2, 2)), (2**32, 12)),
        (((3, 4), (2, 2)), (0, 2**63 - 2)),
    ],
    ids=str,
)
def test_a_level_that_does_not_fit_gives_nan(backend, shapes, starts):
    """The back end checks the bytes around every tensor, and the sanitizers the reads."""
    inputs = OPERATOR.inputs(CASE, CASE.rng(), "float32")
    options, tables = level_tables(shapes, starts)
    (out,) = backend.run("DeformableAttention", options, [*inputs, *tables])
    assert np.isnan(out.values).all()
    dout = normal(CASE.rng(), out.shape, "float32")
    for _ in backend.paths():
        gradients = backend.run("DeformableAttentionGrad", options, [*inputs, *tables, dout])
        assert np.isnan(gradients[2].values).any(-1).any(-1).all()


def test_an_older_export_may_leave_rows_over(backend):
    case = make_case(1, 5, 2, 6, ((3, 4), (2, 2)), 3, spare_rows=2)
    inputs, tables = OPERATOR.inputs(case, case.rng(), "float32"), level_tables(**case.options)[1]
    (out,) = backend.run("DeformableAttention", {"has_level_start": False}, [*inputs, *tables])
    assert_close(out, OPERATOR.forward(case, inputs))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_special_locations_follow_grid_sample(backend, dtype):
    case = make_case(1, 60, 1, 3, ((3, 4),), 1)
    rng, largest = case.rng(), np.finfo(dtype).max
    value, locations, weights = OPERATOR.inputs(case, rng, dtype)
    special = rng.choice([np.nan, np.inf, -np.inf, largest, -largest, 3e9, 0, 1], locations.shape)
    locations = Array.of(
        np.where(rng.random(special.shape) < 0.4, special, locations.values), dtype
    )
    for call in OPERATOR.kernel_calls(case, [value, locations, weights], rng):
        backend.check_every_path(call)


@pytest.mark.parametrize("dtype", HALVES)
def test_locations_and_weights_of_the_half_type(backend, dtype):
    inputs = [Array.of(x.values, dtype) for x in OPERATOR.inputs(CASE, CASE.rng(), dtype)]
    for call in OPERATOR.kernel_calls(CASE, inputs, CASE.rng()):
        assert {each.dtype for each in backend.check(call)} == {dtype}


@pytest.mark.parametrize(("points", "channels"), [(2**14, 1), (1, 2**14)])
def test_sums_over_samples_and_channels_do_not_drift(backend, points, channels):
    samples, tenth = (1, 1, 1, 1, points), float(np.float32(0.1))
    options, tables = level_tables(((2, 2),), None)
    given = np.ones((1, 4, 1, channels)), np.full((*samples, 2), 0.25), np.full(samples, tenth)
    inputs = [*(Array.of(each, "float32") for each in given), *tables]
    (out,) = backend.run("DeformableAttention", options, inputs)
    assert_close(out, np.full(out.shape, points * tenth))
    dout = Array.of(np.full(out.shape, tenth), "float32")
    dweights = backend.run("DeformableAttentionGrad", options, [*inputs, dout])[2]
    assert_close(dweights, np.full(samples, channels * tenth))


def test_each_direction_differentiates_once_more(backend):
    rng, step = CASE.rng(), 1e-7
    value, locations, weights = OPERATOR.inputs(CASE, rng, "float64")
    options, tables = level_tables(**CASE.options)
    dout = normal(rng, (1, 5, 12), "float64")
    directions = [normal(rng, locations.shape, "float64") for _ in range(2)]

    def run(shift, count):
        operands = [value, Array(locations.values + shift, "float64"), weights, *tables]
        (out,) = backend.run("DeformableAttention", options, operands + directions[:count])
        operands += [dout, *directions[:count]]
        dvalue, _, dweights = backend.run("DeformableAttentionGrad", options, operands)
        return out, dvalue, dweights

    for count, direction in enumerate(directions):
        ahead, behind = (run(sign * step * direction.values, count) for sign in (1, -1))
        for got, a, b in zip(run(0, count + 1), ahead, behind):
            assert_close(got, (a.values - b.values) / (2 * step), f"{count}", "float32")
