"""quantile, kthvalue and median_filter, as users call them."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import ops

import ms_ops
from tests.harness.arrays import FLOATS
from tests.harness.framework import TARGET, Net, array, tensor

pytestmark = pytest.mark.usefixtures("mode")


@pytest.mark.level0
def test_every_method_and_the_linear_gradients():
    def every_method(x):
        methods = ("linear", "lower", "higher", "midpoint", "nearest")
        return [ms_ops.quantile(x, 0.4, method=each) for each in methods]

    x = tensor([4, 1, 3, 2])
    np.testing.assert_allclose([each.item() for each in Net(every_method)(x)], [2.2, 2, 3, 2.5, 2])
    dx, dq = ms.grad(Net(ms_ops.quantile), (0, 1))(x, tensor(0.4, "float64"))
    np.testing.assert_allclose(dx.asnumpy(), [0, 0, 0.2, 0.8])
    assert (dq.item(), dq.dtype) == (3, ms.float64)


def test_q_as_numbers_keeps_float64():
    near, as_array = np.float64(0.100000001), np.array([0.5, 1])

    def call(x):
        return (
            ms_ops.quantile(x, 0.1),
            ms_ops.quantile(x, 0.100000001),
            ms_ops.quantile(x, near),
            ms_ops.quantile(x, [0.1, 1]),
            ms_ops.quantile(x, (0.100000001, 1)),
            ms_ops.quantile(x, as_array),
        )

    found = [each.asnumpy().tolist() for each in Net(call)(tensor([0, 1], "float64"))]
    assert found == [0.1, near, near, [0.1, 1], [near, 1], [0.5, 1]]


def test_q_as_a_variable_number():
    assert Net(ms_ops.quantile)(tensor([0, 8]), ms.mutable(0.25)).item() == 2


def test_a_q_that_a_graph_computes_finds_its_rank():
    def call(x, percent):
        fractions = (35 / 100, percent / 100, percent * 0.01, (x.shape[0] + 14) / 100, single)
        lower = [ms_ops.quantile(x, q, method="lower") for q in fractions]
        return lower + [ms_ops.quantile(x, q, method="higher") for q in fractions]

    single = np.float32(0.35)
    assert [each.item() for each in Net(call)(tensor(np.arange(21)), ms.mutable(35))] == [7] * 10


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_rounded_tensor_q_finds_its_rank(dtype):
    def call(x, q):
        return ms_ops.quantile(x, q, method="midpoint")

    x, q = tensor(np.arange(21)), tensor([0.35, 0.55], dtype)
    assert Net(call)(x, q).tolist() == [7, 11]
    dx, dq = ms.grad(Net(call), (0, 1))(x, q)
    assert dx.tolist() == [each in (7, 11) for each in range(21)]
    assert (array(dq).values.tolist(), dq.dtype) == ([0, 0], q.dtype)


def test_the_gradient_with_a_constant_q():
    def call(x):
        return ms_ops.nanquantile(x, [0.25, 0.5])

    assert ms.grad(Net(call))(tensor([8, np.nan, 0])).tolist() == [0.75, 0, 1.25]


@pytest.mark.cpu_only
def test_there_is_no_limit_on_the_length():
    x = np.zeros(2**24 + 1, np.float32)
    x[5], q = 1, [0.5, 1 - 2**-25, 1]

    def call(x):
        return ms_ops.quantile(x, q)

    assert Net(call)(ms.Tensor(x)).tolist() == [0, 0.5, 1]


def test_integer_input_with_a_tensor_q(mode):
    def call(x, q):
        return ms_ops.quantile(x, q, method="higher")

    x = tensor([60000, 3, 40000], "uint16")
    if (mode, TARGET) == ("graph", "GPU"):
        with pytest.raises(TypeError, match=r"quantile: .*integer input needs a constant q"):
            Net(call)(x, tensor(0.25))
        return
    assert Net(call)(x, tensor(0.25)).item() == 40000
    with pytest.raises((ValueError, RuntimeError), match="quantile: q must be from 0 to 1, got 2"):
        Net(call)(x, tensor(2)).asnumpy()


@pytest.mark.level0
def test_worked_examples():
    def call(few, signal, ones, depths):
        return (
            *ms_ops.kthvalue(few, 2),
            ms_ops.median_filter(signal, 3),
            ms_ops.median_filter(signal, (3,), "reflect"),
            ms_ops.median_filter(signal, 3, "zeros"),
            ms_ops.median_filter(ones, 3),
            layer(ones),
            ms_ops.median(depths)[0],
        )

    layer = ms_ops.nn.MedianFilter([3, 3], "zeros")
    few, signal, ones = tensor([2, 9, 2, 0, 2]), tensor([[[1, 9, 2, 8, 3]]]), ops.ones((1, 1, 3, 3))
    found = Net(call)(few, signal, ones, tensor([60000, 3, 40000], "uint16"))
    assert [each.asnumpy().ravel().tolist() for each in found] == [
        [2],
        [0],
        [1, 2, 8, 3, 3],
        [9, 2, 8, 3, 8],
        [1, 2, 8, 3, 3],
        [1] * 9,
        [0, 1, 0, 1, 1, 1, 0, 1, 0],
        [40000],
    ]
    assert found[-1].dtype == ms.uint16


@pytest.mark.parametrize(
    ("name", "arguments", "error", "message"),
    [
        ("quantile", (1.5,), ValueError, r"q must be from 0 to 1, got 1\.5"),
        ("nanquantile", ((0.5, -0.5),), ValueError, "q must be from 0 to 1"),
        ("quantile", ("half",), TypeError, "q must be a number"),
        ("quantile", (0.5, None, False, "cubic"), ValueError, "method must be one of"),
        ("kthvalue", (0,), ValueError, "k must be at least 1"),
        ("kthvalue", (5,), ValueError, "k must be from 1 to the axis's length 4, got 5"),
        ("kthvalue", (1, None), TypeError, "axis must be an int"),
        ("median_filter", (2,), ValueError, "kernel_size must be .*odd"),
        ("median_filter", ((3, 3),), ValueError, "each of the 1 spatial axes, got 2"),
        ("median_filter", (3, "edge"), ValueError, "padding_mode must be one of"),
    ],
)
def test_bad_options_are_refused(name, arguments, error, message):
    function = getattr(ms_ops, name)

    def call(x):
        return function(x, *arguments)

    with pytest.raises(error, match=f"{name}: .*{message}"):
        Net(call)(ops.ones((1, 1, 4)))


def test_patch_covers_the_quantiles():
    def call(x):
        return ops.quantile(x[:2], 0.5), ops.nanquantile(x, 0.25, 0, True)

    with ms_ops.patch():
        assert [each.tolist() for each in Net(call)(tensor([1, 5, np.nan]))] == [3, [2]]
