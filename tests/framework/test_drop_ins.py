"""What a built-in of the same name accepts, ours accepts, with the same answer."""

import inspect

import mindspore as ms
import numpy as np
import pytest
from mindspore import mint, nn, ops

import ms_ops
from tests.harness.arrays import assert_close
from tests.harness.framework import Net, array, tensor


def _declared(example, known):
    if known == "nothing":
        return ms.Tensor(shape=None, dtype=example.dtype)
    return ms.Tensor(shape=[None] * example.ndim, dtype=example.dtype) if example.ndim else example


def _numbers(shape, dtype="float32"):
    values = (np.arange(np.prod(shape, dtype=int)) % 5 + 1).reshape(shape)
    return (values * (1 + 2j if "complex" in dtype else 1)).astype(dtype)


@pytest.mark.level0
@pytest.mark.usefixtures("mode")
def test_a_weight_with_one_axis():
    assert Net(ms_ops.dense)(tensor([1, 2]), tensor([3, 4])).tolist() == 11


@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize(
    "shapes",
    [
        [(2,), (2,), ()],
        [(5, 3, 2), (2,), ()],
        [(3, 2), (4, 2), ()],
        [(5, 3, 2), (4, 2), (1,)],
        [(0, 2), (4, 2), ()],
    ],
    ids=str,
)
@pytest.mark.parametrize("known", ["shapes", "ranks", "nothing"])
def test_dense_broadcasts_as_mindspores_does(shapes, known):
    x, weight, bias = operands = [_numbers(shape) for shape in shapes]
    out = x @ weight.T + bias
    dout = _numbers(np.shape(out))
    matrix = np.atleast_2d(weight)
    rows = dout.reshape(-1, len(matrix))
    expected = [rows @ matrix, rows.T @ x.reshape(-1, 2), dout.sum()]

    # MindSpore refuses a sens of dynamic shape.
    def loss(x, weight, bias, dout):
        return ms_ops.dense(x, weight, bias) * dout

    net, gradient = Net(ms_ops.dense), Net(ms.grad(loss, (0, 1, 2)))
    tensors = [tensor(each) for each in (*operands, dout)]
    if known != "shapes":
        declared = [_declared(each, known) for each in tensors]
        net.set_inputs(*declared[:3])
        gradient.set_inputs(*declared)
    assert_close(array(net(*tensors[:3])), out)
    for got, want, shape in zip(gradient(*tensors), expected, shapes):
        assert_close(array(got), np.reshape(want, shape))


@pytest.mark.cpu_only
@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize(
    "dtype", ["int8", "uint8", "int16", "int32", "int64", "complex64", "complex128"]
)
def test_dense_on_other_types(dtype):
    x, weight, bias = (_numbers(shape, dtype) for shape in ((5, 3, 2), (4, 2), (4,)))
    got = Net(ms_ops.dense)(*map(ms.Tensor, (x, weight, bias))).asnumpy()
    np.testing.assert_array_equal(got, x @ weight.T + bias, strict=True)


@pytest.mark.cpu_only
@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize(
    "dtype", ["int8", "int16", "uint8", "uint16", "uint32", "uint64", "complex64", "complex128"]
)
def test_bias_add_on_other_types(dtype):
    x, bias = _numbers((2, 3, 4, 3), dtype), _numbers((3,), dtype)
    for data_format, axes in (("NCHW", (0, 2, 3)), ("NHWC", (0, 1, 2))):
        got = ms_ops.operations.BiasAdd(data_format)(ms.Tensor(x), ms.Tensor(bias)).asnumpy()
        np.testing.assert_array_equal(got, x + np.expand_dims(bias, axes), strict=True)
        summed = ms_ops.operations.BiasAddGrad(data_format)(ms.Tensor(x)).asnumpy()
        np.testing.assert_array_equal(summed, x.sum(axes, dtype), strict=True)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (ms_ops.gelu, ops.gelu),
        (ms_ops.nn.GELU.__init__, nn.GELU.__init__),
        (ms_ops.mint.median, mint.median),
        (ms_ops.mint.nn.functional.linear, mint.nn.functional.linear),
        (ms_ops.mint.nn.functional.grid_sample, mint.nn.functional.grid_sample),
    ],
)
def test_the_signatures_are_mindspores(ours, theirs):
    def arguments(function):
        return [
            (x.name, x.kind, x.default) for x in inspect.signature(function).parameters.values()
        ]

    assert arguments(ours) == arguments(theirs)


@pytest.mark.usefixtures("mode")
def test_mints_results():
    def call(x):
        functional = ms_ops.mint.nn.functional
        values, indices = ms_ops.mint.median(x, dim=1, keepdim=True)
        gelus = functional.gelu(x)[0, 1], functional.gelu(x, approximate="tanh")[0, 1]
        return ms_ops.mint.median(x), values, indices, gelus

    overall, values, indices, gelus = Net(call)(tensor([[4, 1, 3], [2, 6, 5]]))
    assert (overall.tolist(), values.tolist(), indices.tolist()) == (3, [[3], [5]], [[2], [2]])
    np.testing.assert_allclose([each.item() for each in gelus], [0.8413447, 0.8411920], rtol=2e-7)


@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize(
    "package",
    [pytest.param(ops, marks=pytest.mark.cpu_only), ms_ops.operations],
    ids=["theirs", "ours"],
)
def test_a_data_format_in_any_case(package):
    x, bias = _numbers((2, 3, 3, 3)), _numbers((3,))
    assert_close(array(Net(package.BiasAdd("nhwc"))(tensor(x), tensor(bias))), x + bias)


@pytest.mark.usefixtures("mode")
def test_the_built_ins_other_spellings():
    def call(image, grid):
        sampled = ms_ops.grid_sample(image, grid, "BILINEAR", "Border")
        added = ms_ops.bias_add(image, image[0, 0, 0], "nhwc")
        gelu = ms_ops.mint.nn.functional.gelu(image, approximate="TANH")
        return sampled, added, gelu[0, 0, 0, 0]

    image, grid = tensor([[[[1, 3]]]]), tensor([[[[0, 0], [5, 0]]]])
    sampled, added, gelu = Net(call)(image, grid)
    assert (sampled.tolist(), added.tolist()) == ([[[[2, 3]]]], [[[[2, 6]]]])
    assert_close(array(gelu), 0.841191990608)
    assert ms.grad(call)(image, grid).shape == image.shape
    sampler = ms_ops.operations.GridSampler2D("Nearest", "BORDER")
    assert sampler(image, grid).tolist() == [[[[1, 3]]]]
    assert ms_ops.revert(sampler).primitive.name == "GridSampler2D"


@pytest.mark.cpu_only
def test_a_spelling_reaches_the_built_in_for_other_types():
    x, bias = _numbers((2, 3, 3, 3), "int8"), _numbers((3,), "int8")
    got = ms_ops.bias_add(ms.Tensor(x), ms.Tensor(bias), "nhwc")
    np.testing.assert_array_equal(got.asnumpy(), x + bias)


@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize("function", [ms_ops.quantile, ms_ops.nanquantile])
def test_keepdims_may_be_none_for_a_quantile(function):
    def call(x):
        return function(x, 0.5, 1, None)

    assert Net(call)(tensor([[1, 5, 3]])).tolist() == [3]
