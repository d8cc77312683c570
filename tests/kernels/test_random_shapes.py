"""integrated_conv's tiling on shapes that Hypothesis draws, the same ones on every run."""

import math

import numpy as np

from tests.cases.integrated_conv import OPERATOR, conv_case
from tests.harness.arrays import FLOATS, Array, compute_type
from tests.harness.properties import for_all, strategies

_MOST_OUTPUTS = 20_000


@strategies.composite
def _cases(draw):
    """Each size is limited by those drawn before it, in a random order."""
    axes = draw(strategies.integers(1, 2))
    limits, shape = (256, 64, 128, 128), [1] * (2 + axes)
    for axis in draw(strategies.permutations(range(len(shape)))):
        most = min(limits[axis], _MOST_OUTPUTS // math.prod(shape))
        shape[axis] = draw(strategies.integers(1, most))
    window = [2 * draw(strategies.integers(0, 5)) + 1 for _ in range(axes)]
    return conv_case(tuple(shape), tuple(window))


def test_every_output_gets_exactly_its_taps(backend):
    """On small whole numbers every sum is exact, however few or many its terms are."""

    @for_all(40, _cases(), strategies.sampled_from(FLOATS))
    def _(case, dtype):
        rng, (image, weights, _) = case.rng(), case.shapes
        out_shape = (image[0], weights[0], *image[2:])
        x, dout = (Array.of(rng.integers(-3, 4, shape), dtype) for shape in (image, out_shape))
        add, mul = (Array.of(rng.integers(-3, 4, weights), compute_type(dtype)) for _ in "ab")
        calls = {
            "IntegratedConv": ([x, add, mul], [OPERATOR.forward(case, [x, add, mul])]),
            "IntegratedConvGrad": (
                [x, add, mul, dout],
                OPERATOR.backward(case, [x, add, mul], dout),
            ),
        }
        for kernel, (inputs, expected) in calls.items():
            for path in backend.paths():
                for got, want in zip(backend.run(kernel, {}, inputs), expected):
                    np.testing.assert_array_equal(
                        got.values, Array.of(want, got.dtype).values, path
                    )
