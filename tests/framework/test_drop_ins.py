"""What a built-in of the same name accepts, ours accepts, with the same answer."""

import inspect

import mindspore as ms
import numpy as np
import pytest
from mindspore import mint, nn, ops

import ms_ops
from tests.harness.arrays import assert_close
from tests.harness.framework import Net, array, tensor

DIFFERENTIATE = ops.GradOperation(get_all=True, sens_param=True)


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
def test_dense_broadcasts_as_mindspores_does(shapes):
    x, weight, bias = operands = [_numbers(shape) for shape in shapes]
    out = x @ weight.T + bias
    dout = _numbers(np.shape(out))
    matrix = np.atleast_2d(weight)
    rows = dout.reshape(-1, len(matrix))
    expected = [rows @ matrix, rows.T @ x.reshape(-1, 2), dout.sum()]
    net, tensors = Net(ms_ops.dense), [tensor(each) for each in operands]
    assert_close(array(net(*tensors)), out)
    for got, want, shape in zip(DIFFERENTIATE(net)(*tensors, tensor(dout)), expected, shapes):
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
