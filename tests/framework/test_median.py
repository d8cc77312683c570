"""median, nanmedian, Median and MedianGrad through MindSpore."""

import math

import mindspore as ms
import numpy as np
import pytest
from mindspore import ops

import ms_ops
from ms_ops.operations import Median, MedianGrad
from tests.harness.arrays import assert_close
from tests.harness.framework import Net, array, tensor
from tests.reference import median as reference

pytestmark = pytest.mark.usefixtures("mode")

NAN, INF = math.nan, math.inf


def _assert_equal(results, expected):
    assert len(results) == len(expected)
    for got, want in zip(results, expected):
        assert got.shape == np.shape(want)
        np.testing.assert_array_equal(array(got).values, want)


def _net(*arguments, function=ms_ops.median):
    def call(x):
        return function(x, *arguments)

    return Net(call)


def _gradient(x, axis, method="lower"):
    def values(x):
        return ms_ops.median(x, axis, False, method)[0]

    return array(ms.grad(Net(values))(x))


@pytest.mark.level0
def test_methods_decide_an_even_count():
    def each_method(x):
        lower, higher = ms_ops.median(x), ms_ops.median(x, method="higher")
        return lower + higher + ms_ops.median(x, method="midpoint")

    results = Net(each_method)(tensor([4, 1, 3, 2]))
    _assert_equal(results, [2, 3, 3, 2, 2.5, 3])
    assert [each.dtype for each in results[:2]] == [ms.float32, ms.int64]


def test_ties_go_to_the_stable_index_or_share_the_gradient():
    x = tensor([2, 9, 2, 0, 2])
    _assert_equal(Net(ms_ops.median)(x), [2, 2])
    assert_close(_gradient(x, -1), [0, 0, 1, 0, 0])
    assert_close(_gradient(x, None), [1 / 3, 0, 1 / 3, 0, 1 / 3])


def test_a_midpoint_gives_half_the_gradient_to_each_of_its_values():
    x = tensor([1, 1, 5, 9])
    on_axis = _gradient(x, 0, "midpoint")
    assert_close(on_axis, [0, 0.5, 0.5, 0])
    shared = _gradient(x, (0,), "midpoint")
    assert_close(shared, [0.25, 0.25, 0.5, 0])


def test_a_midpoint_does_not_overflow():
    net = _net(-1, False, "midpoint")
    _assert_equal(net(tensor([3e38, 3e38])), [np.float32(3e38), 0])
    _assert_equal(net(tensor([INF, INF, 1, INF])), [INF, 0])


def test_nan():
    x = tensor([[1, NAN, 3, NAN], [NAN, NAN, NAN, NAN]])
    _assert_equal(Net(ms_ops.median)(x), [[NAN, NAN], [1, 0]])
    _assert_equal(Net(ms_ops.nanmedian)(x), [[1, NAN], [0, 0]])
    assert_close(_gradient(x, (1,)), [[0, 0.5, 0, 0.5], [0.25] * 4])


def test_vmap_of_nanmedian_and_of_a_global_median():
    rows = tensor([[1, NAN, 3, 2]] * 3)
    _assert_equal(ms.vmap(Net(ms_ops.nanmedian))(rows), [[2] * 3, [3] * 3])
    x = np.random.default_rng(0).integers(9, size=(4, 3, 5))
    results = ms.vmap(Median(global_median=True), 1)(tensor(x, "int32"))
    _assert_equal(results, reference.values_and_indices(x, (0, 2)))


def test_integers_keep_their_type_and_every_bit():
    net = Net(ms_ops.median)
    for dtype in ("int8", "uint8", "int16", "int32", "int64"):
        top = np.iinfo(dtype).max
        values, index = net(tensor([top, top - 2, top - 1], dtype))
        assert (array(values).dtype, array(values).values, int(index)) == (dtype, top - 1, 2)


def test_a_scalar_is_its_own_median():
    def each_axis(x):
        return ms_ops.median(x) + ms_ops.median(x, 0, True) + ms_ops.median(x, None)

    _assert_equal(Net(each_axis)(tensor(7)), [7, 0] * 3)


@pytest.mark.parametrize(("axis", "method"), [(0, "lower"), (None, "midpoint"), (0, "midpoint")])
def test_second_derivatives_of_two_0d_medians(axis, method):
    def product(x, y):
        first = ms_ops.median(x, axis, method=method)[0]
        return first * ms_ops.median(y, axis, method=method)[0]

    def penalty(x, y):
        by_x, by_y = ms.grad(product, (0, 1))(x, y)
        return (by_x * by_x).sum() + (by_y * by_y).sum()

    found = ms.jit(ms.grad(penalty, (0, 1)))(tensor([3, 9, 5]), tensor([4, 8, 2]))
    assert [each.asnumpy().tolist() for each in found] == [[0, 0, 10], [8, 0, 0]]


def test_negative_axes_under_dynamic_rank():
    net = _net((0, -1), True)
    net.set_inputs(ms.Tensor(shape=None, dtype=ms.float32))
    for shape in [(3, 4, 5), (2, 6), (2, 3, 2, 3)]:
        x = np.random.default_rng(0).integers(9, size=shape)
        _assert_equal(net(tensor(x)), reference.values_and_indices(x, (0, -1), True))


@pytest.mark.parametrize(
    ("shape", "arguments", "axis", "dtype"),
    [((5, 5), (True, 0, False), None, "int32"), ((5, 5, 5), (False, 1, True), 1, "float32")],
    ids=["global", "axis"],
)
def test_drop_in_classes(shape, arguments, axis, dtype):
    rng = np.random.default_rng(0)
    x, options = rng.integers(9, size=shape), {"axis": axis, "keepdims": arguments[2]}
    y, indices = Median(*arguments)(tensor(x, dtype))
    _assert_equal([y, indices], reference.values_and_indices(x, **options))
    dy = rng.integers(1, 9, size=y.shape)
    (expected,) = reference.backward(x, dy, None, **options)
    dx = MedianGrad(*arguments)(tensor(dy, dtype), tensor(x, dtype), y, indices)
    assert dx.dtype == ms.float32
    assert_close(array(dx), expected)
    differentiate = ops.GradOperation(sens_param=True)(Net(Median(*arguments)))
    assert_close(array(differentiate(tensor(x), (tensor(dy), indices))), expected)


def test_the_class_can_ignore_nan():
    _assert_equal(Median(ignore_nan=True)(tensor([[1], [NAN], [3], [2]])), [[2], [3]])


@pytest.mark.parametrize("global_median", [False, True])
def test_vmap_of_the_gradient_class(global_median):
    x = np.random.default_rng(0).integers(4, size=(3, 4, 5))
    axis = (1, 2) if global_median else 1
    y, indices = reference.values_and_indices(x, axis)
    mapped = ms.vmap(MedianGrad(global_median), (None, 0, 0, 0))
    dx = mapped(tensor(np.ones(y.shape[1:])), tensor(x), tensor(y), tensor(indices, "int64"))
    assert_close(array(dx), reference.backward(x, np.ones(y.shape), None, axis)[0])


@pytest.mark.parametrize(
    ("shape", "dtype", "arguments", "error", "message"),
    [
        ((2, 0), "float32", (), ValueError, r"must not be empty .* \(2, 0\)"),
        ((2, 3), "float32", (2,), ValueError, "axis must be from -2 to 1 .* got 2"),
        ((2, 3), "float32", (99,), ValueError, "axis must be .* got 99"),
        ((2, 3), "float32", ((),), ValueError, "axis must name an axis"),
        ((2, 3), "float32", ((1, 1),), ValueError, "each axis once"),
        ((2, 3), "float32", ((1, -1),), ValueError, "each axis once"),
        ((2, 3), "float32", (1.0,), TypeError, "axis must be an int"),
        ((2, 3), "float32", (0, 1), TypeError, "keepdims must be"),
        ((2, 3), "float32", (0, False, "mean"), ValueError, "method must be one of"),
        ((2, 3), "int32", (0, False, "midpoint"), TypeError, "'midpoint', input must"),
    ],
)
def test_errors_name_the_function_and_the_argument(shape, dtype, arguments, error, message):
    net = _net(*arguments, function=ms_ops.nanmedian)
    with pytest.raises(error, match=f"nanmedian: .*{message}"):
        net(tensor(np.zeros(shape), dtype))


def test_an_empty_axis_is_refused():
    with pytest.raises(ValueError, match=r"^median: input must not be empty"):
        Net(ms_ops.median)(tensor(np.zeros((2, 0))))


def test_a_variable_axis_is_not_taken_for_all_axes():
    with pytest.raises(TypeError, match="axis must be known when the graph compiles"):
        ms.jit(ms_ops.median)(tensor([[1, 2]]), ms.mutable(1))


def test_the_classes_check_their_arguments():
    with pytest.raises(TypeError, match="Median: global_median must be a bool"):
        Median(1)
    with pytest.raises(TypeError, match="MedianGrad: axis must be an int"):
        MedianGrad(axis=(0,))
    x = tensor([[1, 2, 3]])
    with pytest.raises(ValueError, match=r"MedianGrad: indices must have shape \(3,\)"):
        MedianGrad()(tensor([1, 1, 1]), x, x, tensor([0], "int64"))


@pytest.mark.usefixtures("mode")
def test_calls_that_differ_only_in_their_gradient_rule_stay_apart():
    def both(x, y):
        return ms_ops.median(x, 0)[0] + ms_ops.median(y, (0,))[0]

    by_index, evenly = ms.grad(Net(both), (0, 1))(tensor([5, 5]), tensor([5, 5]))
    assert (by_index.tolist(), evenly.tolist()) == ([1, 0], [0.5, 0.5])
