"""What the case table leaves open about the convolution's kernels."""

import numpy as np
import pytest

from tests.cases.conv2d import kernel_options
from tests.harness.arrays import Array, assert_close
from tests.harness.properties import for_all, generators, strategies
from tests.reference import conv2d as reference


def _calls(x, weight, dout, **options):
    """Each kernel's name, operands and right answer."""
    yield "Conv", (x, weight), reference.convolve(x, weight, **options)
    operands = dout, weight, x
    yield "ConvInputGrad", operands, reference.input_gradient(x.shape, weight, dout, **options)
    yield "ConvWeightGrad", operands, reference.weight_gradient(x, weight.shape, dout, **options)


def _run(backend, kernel, operands, dtype="float32", **options):
    options = kernel_options(operands[0].ndim - 2, **options)
    return backend.run(kernel, options, [Array.of(each, dtype) for each in operands])[0]


def _check_exactly(backend, dtype, x, weight, dout, **options):
    for kernel, operands, expected in _calls(x, weight, dout, **options):
        for path in backend.paths():
            got = _run(backend, kernel, operands, dtype, **options)
            np.testing.assert_array_equal(got.values, expected, f"{kernel} {options} {path}")


def _small_integers(rng, shape, weight_shape, **options):
    x, weight = (rng.integers(-3, 4, each).astype(np.float64) for each in (shape, weight_shape))
    out = reference.convolve(x, weight, **options)
    return x, weight, rng.integers(-3, 4, out.shape).astype(np.float64)


def _draw_layer(rng):
    axes = rng.integers(1, 4)
    window = rng.integers(1, (24, 7, 4)[axes - 1], axes)
    stride = rng.choice([1, 1, 2, 3, 5, 17], axes)
    dilation, padding = rng.choice([1, 1, 2, 5], axes), rng.choice([0, 0, 1, 3, 9], (axes, 2))
    if rng.random() < 0.15:
        window[-1] = stride[-1] = rng.integers(5, 35)
        dilation[-1], padding = 1, 0 * padding
    least = np.maximum((window - 1) * dilation + 1 - padding.sum(1), 1)
    sizes = least + rng.integers(0, rng.choice([3, (300, 40, 12)[axes - 1]]), axes)
    is_depthwise = rng.random() < 0.4
    groups = rng.integers(1, 20 if is_depthwise else 3)
    reads, writes = (1, 1) if is_depthwise else rng.integers(1, 20, 2)
    options = {"stride": stride, "dilation": dilation, "padding": padding.tolist()}
    shapes = (rng.integers(1, 4), groups * reads, *sizes), (groups * writes, reads, *window)
    return shapes, {"groups": int(groups), **options}


def test_every_result_gets_exactly_its_terms(cpu_backend):
    """On small whole numbers every sum is exact, in any order."""

    @for_all(120, strategies.sampled_from(["float32", "float64"]), generators)
    def _(dtype, rng):
        shapes, options = _draw_layer(rng)
        _check_exactly(cpu_backend, dtype, *_small_integers(rng, *shapes, **options), **options)


@pytest.mark.level0
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("groups", [1, 5])
def test_nan_and_infinity_reach_only_their_own_results(cpu_backend, groups, stride):
    """They are at the ends of rows and images, which a vector runs over."""
    options = {"groups": groups, "stride": stride}
    rng = np.random.default_rng(0)
    x, weight, dout = _small_integers(rng, (2, 5, 7, 11), (5, 5 // groups, 3, 3), **options)
    x[0, -1, -1, -1], x[1, 0, 2, 0], dout[0, 1, 0, -1] = np.inf, np.nan, -np.inf
    with np.errstate(invalid="ignore"):
        _check_exactly(cpu_backend, "float32", x, weight, dout, **options)


@pytest.mark.parametrize(
    ("shape", "weight_shape"),
    [((64, 2, 20_000), (2, 1, 2)), ((1, 2, 4100), (2, 1, 2048)), ((1, 1, 10_000), (1, 1, 5000))],
    ids=str,
)
def test_long_sums_of_equal_terms_do_not_drift(cpu_backend, shape, weight_shape):
    """Their rounding errors all lean one way, where those of random terms cancel."""
    term, groups = np.float64(np.float32(0.1)), shape[1]
    dout = np.ones((*shape[:2], shape[2] - weight_shape[2] + 1))
    operands = np.full(shape, term), np.full(weight_shape, term), dout
    for kernel, given, expected in _calls(*operands, groups=groups):
        for path in cpu_backend.paths():
            assert_close(_run(cpu_backend, kernel, given, groups=groups), expected, kernel + path)


@pytest.mark.parametrize("groups", [1, 20])
def test_subnormals_count_as_zero_on_every_thread(cpu_backend, groups):
    """The other factor is so large that a subnormal which took part would change the result."""
    large, tiny = np.full((4, 20, 40, 40), 2.0**100), np.full((20, 20 // groups, 3, 3), 1e-40)
    calls = {
        "Conv": (large, tiny),
        "ConvInputGrad": (large, tiny, large),
        "ConvWeightGrad": (large, tiny, np.full(large.shape, 1e-40)),
    }
    for _ in cpu_backend.variants():
        for kernel, operands in calls.items():
            assert not _run(cpu_backend, kernel, operands, groups=groups, padding=1).values.any()


@pytest.mark.level0
@pytest.mark.parametrize(
    ("kernel", "shapes", "options", "message"),
    [
        ("Conv", [(1, 2, 5), (3, 2)], {}, "weight must have 3 axes"),
        ("Conv", [(1, 3, 5), (4, 2, 1)], {"groups": 2}, "input must have the 4 channels .* got 3"),
        ("Conv", [(1, 2, 5), (3, 1, 1)], {"groups": 2}, "weight's first size .* groups, 2, got 3"),
        ("Conv", [(1, 2, 5), (3, 2, 3)], {"dilation": 3}, "the padded input .* 7, got 5"),
        ("Conv", [(1, 2, 0), (3, 2, 1)], {"padding": 1}, "input's spatial sizes must be 1 or more"),
        ("Conv", [(1, 2, 5), (3, 2, 0)], {}, "weight's window must have sizes from 1"),
        ("Conv", [(1, 2, 5), (3, 2, 1)], {"padding": 2**30}, "an axis with its padding .* at most"),
        ("Conv", [(1, 2, 5), (3, 2, 1), (2,)], {}, r"bias must have shape \(3,\)"),
        ("ConvInputGrad", [(1, 3, 5), (3, 2, 2), (1, 2, 5)], {}, r"dout .* \(1, 3, 4\)"),
        ("ConvTranspose", [(1, 3, 2), (3, 2, 1)], {"padding": 1}, "padding must leave the result"),
    ],
)
def test_shapes_that_do_not_fit(cpu_backend, kernel, shapes, options, message):
    with pytest.raises(ValueError, match=f"conv: {message}"):
        _run(cpu_backend, kernel, list(map(np.ones, shapes)), **options)
