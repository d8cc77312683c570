"""bias_add's drop-in classes, its mixed types and its errors."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import ops

import ms_ops
from ms_ops.operations import BiasAdd, BiasAddGrad
from tests.harness.arrays import assert_close, normal
from tests.harness.framework import DIFFERENTIATE, Net, array, tensor

pytestmark = pytest.mark.usefixtures("mode")


@pytest.mark.level0
@pytest.mark.parametrize(
    ("shape", "expected"),
    [((3, 4, 8), [876, 1068, 1260, 1452]), ((2, 3, 4, 4), [1040, 1552, 2064])],
)
def test_worked_gradients(shape, expected):
    dout = tensor(np.arange(1, 97).reshape(shape))
    dx, dbias = DIFFERENTIATE(BiasAdd())(tensor(np.ones(shape)), tensor(np.ones(shape[1])), dout)
    assert_close(array(dx), array(dout).values)
    assert array(dbias).values.tolist() == array(BiasAddGrad()(dout)).values.tolist() == expected


def test_the_gradient_does_not_drift():
    dbias = BiasAddGrad()(tensor(np.full((2**20, 1), 0.1)))
    np.testing.assert_allclose(array(dbias).values, 104857.6, rtol=1e-6)


@pytest.mark.parametrize(
    ("data_format", "shape", "dtype"),
    [
        ("NCHW", (2, 3), "int32"),
        ("NHWC", (2, 4, 5, 3), "int64"),
        ("NCDHW", (2, 3, 2, 4, 5), "bfloat16"),
    ],
)
def test_the_classes(data_format, shape, dtype):
    rng, axis = np.random.default_rng(0), -1 if data_format == "NHWC" else 1
    x, bias = normal(rng, shape, dtype), normal(rng, (3,), dtype)
    out = array(BiasAdd(data_format)(tensor(x), tensor(bias)))
    dbias = array(BiasAddGrad(data_format)(tensor(x)))
    assert out.dtype == dbias.dtype == dtype
    channels_last = np.moveaxis(x.values, axis, -1)
    assert_close(out, np.moveaxis(channels_last + bias.values, -1, axis))
    assert_close(dbias, channels_last.reshape(-1, 3).sum(0))


def test_the_gradient_class_has_a_gradient_and_maps():
    dout = np.arange(24.0).reshape(2, 3, 4)
    (gradient,) = DIFFERENTIATE(BiasAddGrad("NHWC"))(tensor(dout), tensor([1, 2, 3, 4]))
    assert_close(array(gradient), np.broadcast_to([1, 2, 3, 4], dout.shape))
    assert_close(array(ms.vmap(BiasAddGrad(), -1)(tensor(dout))), dout.sum(0).T)


def test_a_float32_bias_is_not_narrowed_to_half_data():
    # float16 holds neither the bias nor its gradient.
    x, bias, dout = (
        tensor([[-2048], [-2048]], "float16"),
        tensor([2048.5]),
        tensor([[60000], [60000]], "float16"),
    )
    assert array(BiasAdd()(x, bias)).values.tolist() == [[0.5], [0.5]]
    assert array(DIFFERENTIATE(BiasAdd())(x, bias, dout)[1]).values == 120000


@pytest.mark.parametrize(
    ("shapes", "dtypes", "options", "error", "message"),
    [
        (((3,), (3,)), ("float32",) * 2, (), ValueError, "input_x must have 2 or more axes"),
        (((2, 3, 4), (3,)), ("float32",) * 2, ("NHWC",), ValueError, r"bias .* \(4,\), got \(3,\)"),
        (((2, 3), (3,)), ("float32",) * 2, ("CHWN",), ValueError, "data_format .* got 'CHWN'"),
        (((2, 3), (3,)), ("float32",) * 2, ("NCHW", 1), TypeError, "activation .* got 1"),
        (
            ((2, 3), (3,)),
            ("int32",) * 2,
            ("NCHW", "relu"),
            TypeError,
            "with an activation, input_x",
        ),
        (((2, 3), (3,)), ("int32", "float32"), (), TypeError, "bias .* int32, got float32"),
        (((2, 3), (3,)), ("int8", "int16"), (), TypeError, "input_x .* got int8"),
    ],
)
def test_bad_arguments(shapes, dtypes, options, error, message):
    def call(x, bias):
        return ms_ops.bias_add(x, bias, *options)

    with pytest.raises(error, match=f"bias_add: {message}"):
        Net(call)(*(tensor(np.ones(shape), dtype) for shape, dtype in zip(shapes, dtypes)))


def test_errors_name_the_class():
    with pytest.raises(ValueError, match="BiasAddGrad: dout must have 2 or more axes"):
        BiasAddGrad()(tensor([1, 2]))
    with pytest.raises(TypeError, match="BiasAdd: bias must be a Tensor"):
        BiasAdd()(tensor([[1, 2]]), 1.0)


def test_a_bias_that_many_vmap_items_share_does_not_drift():
    count, mapped = 2**18, ms.vmap(Net(ms_ops.bias_add), (0, None))
    x, dout = (tensor(np.full((count, 1, 2), each)) for each in (0, 0.1))
    _, dbias = ops.GradOperation(get_all=True, sens_param=True)(mapped)(x, tensor([0, 0]), dout)
    assert_close(array(dbias), [count * np.float64(np.float32(0.1))] * 2)
