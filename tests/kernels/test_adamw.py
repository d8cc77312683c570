"""AdamW has no gradient or vmap rule, and so no row in the case table."""

import numpy as np
import pytest

from tests.harness.arrays import FLOATS, HALVES, Array, assert_close, assert_same_bits, normal
from tests.reference import adamw as reference

pytestmark = pytest.mark.level0

SETTINGS = {"lr": 0.1, "weight_decay": 0.3, "betas": (0.8, 0.95), "eps": 1e-3}


def _run(backend, states, gradients, number=1, options=None, misaligned=False, **settings):
    """Gives each member's new state."""
    given, lists = {**SETTINGS, **settings}, list(zip(*states))
    numbers = (given["lr"], given["weight_decay"], *given["betas"], given["eps"], number - 1)
    operands = [*lists[0], *gradients, *(x for each in lists[1:] for x in each)]
    written = backend.run(
        "AdamW" if len(lists) == 3 else "AmsGradW",
        options or {"corrects_bias": True},
        operands + [Array.of([each], "float64") for each in numbers],
        misaligned=misaligned,
    )
    return [written[index :: len(states)] for index in range(len(states))]


@pytest.mark.parametrize(
    ("squares", "maximize", "corrects_bias"), [(1, False, True), (2, True, True), (1, True, False)]
)
def test_every_mix_of_types_and_sizes_in_one_call(backend, squares, maximize, corrects_bias):
    rng, options = np.random.default_rng(0), {"maximize": maximize, "corrects_bias": corrects_bias}
    types = [*zip(FLOATS, FLOATS), *((each, "float32") for each in HALVES)]
    members = [(shape, *pair) for shape in [(0,), (3, 11), (2049,)] for pair in types]
    members.append(((70_000,), "float32", "float32"))
    states = [
        [normal(rng, shape, dtype) for _ in range(2)]
        + [Array.of(rng.random(shape) + 0.1, dtype) for _ in range(squares)]
        for shape, dtype, _ in members
    ]
    gradients, first = [normal(rng, shape, dtype) for shape, _, dtype in members], None
    for variant, _ in enumerate(backend.variants()):
        results = _run(backend, states, gradients, 7, options, misaligned=variant == 1)
        for got, state, gradient in zip(results, states, gradients):
            before = [each.values for each in state]
            expected = reference.step(before, gradient.values, 7, **SETTINGS, **options)
            for found, want in zip(got, expected):
                assert_close(found, want)
        first = first or results
        for one, other in zip(first, results):
            assert_same_bits(one, other, "AdamW")


@pytest.mark.parametrize(("gradient", "expected"), [(1, 0.9), (1e-8, 0.95)])
def test_the_first_step_of_more_members_than_one_launch_describes(backend, gradient, expected):
    states = [[Array.of([x] * (1 + i % 3), "float32") for x in (1, 0, 0)] for i in range(256)]
    gradients = [Array.of(state[0].values * gradient, "float32") for state in states]
    for got, state in zip(_run(backend, states, gradients, weight_decay=0, eps=1e-8), states):
        assert_close(got[0], state[0].values * expected)


@pytest.mark.parametrize(
    ("gradient", "error"), [(([1, 2], "float32"), ValueError), (([1], "float64"), TypeError)]
)
def test_a_gradient_that_does_not_fit(backend, gradient, error):
    with pytest.raises(error, match=r"AdamW: gradients\[0\] must have"):
        _run(backend, [[Array.of([1], "float32") for _ in range(3)]], [Array.of(*gradient)])
