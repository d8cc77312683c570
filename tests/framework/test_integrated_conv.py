"""integrated_conv's own cases, its higher derivatives, its errors and its layers."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import nn, ops

import ms_ops
from tests.cases.integrated_conv import OPERATOR, conv_case
from tests.harness.arrays import Array, assert_close, normal
from tests.harness.framework import DIFFERENTIATE, Net, array, tensor, tensors

CASE = conv_case((2, 2, 3, 4), (3, 3))


def _conv():
    return Net(ms_ops.integrated_conv)


def _draw(dtype):
    """Inputs, a gradient for the output, and a direction for each input."""
    rng = CASE.rng()
    inputs, directions = (OPERATOR.inputs(CASE, rng, dtype) for _ in range(2))
    return inputs, normal(rng, (2, 2, 3, 4), dtype), directions


@pytest.mark.level0
@pytest.mark.usefixtures("mode")
def test_the_gradient_passes_at_zero():
    inputs = tensor(np.zeros((1, 4, 3, 4))), tensor(np.zeros((2, 5, 5))), tensor(np.ones((2, 5, 5)))
    assert not _conv()(*inputs).asnumpy().any()
    dx, dadd, dmul = (each.asnumpy() for each in ops.GradOperation(get_all=True)(_conv())(*inputs))
    assert (dx[:, 2:] == 25).all()
    assert (dadd == 12).all()
    assert (dmul == 0).all()


@pytest.mark.level0
@pytest.mark.usefixtures("mode")
def test_taps_outside_the_image_count():
    out = _conv()(tensor([[[1], [2]]]), tensor([[0, 0, 0]]), tensor([[1, 1, 1]]))
    assert out.asnumpy().tolist() == [[[7]]]


@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize(
    ("shape", "window"),
    [((15, 4, 33, 33), (11, 7)), ((256, 2, 127), (9,)), ((1, 1, 4, 5), (31, 31))],
    ids=str,
)
def test_large_batches_and_windows(shape, window):
    case = conv_case(shape, window)
    rng = case.rng()
    inputs, dout = OPERATOR.inputs(case, rng, "float32"), normal(rng, shape, "float32")
    assert_close(array(_conv()(*tensors(inputs))), OPERATOR.forward(case, inputs))
    gradients = DIFFERENTIATE(_conv())(*tensors(inputs), tensor(dout))
    for got, want in zip(gradients, OPERATOR.backward(case, inputs, dout)):
        assert_close(array(got), want)


@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize(
    "dtypes", [("float16", "float16", "float64"), ("float64", "float32", "bfloat16")], ids="-".join
)
def test_weights_of_any_float_type_get_gradients_in_their_own(dtypes):
    drawn, dout, _ = _draw("bfloat16")
    # Values that every type holds, so that one reference serves.
    inputs = [Array(np.round(each.values * 16) / 16, dtype) for each, dtype in zip(drawn, dtypes)]
    dout = Array(np.round(dout.values * 16) / 16, dtypes[0])
    gradients = [array(each) for each in DIFFERENTIATE(_conv())(*tensors(inputs), tensor(dout))]
    assert tuple(each.dtype for each in gradients) == dtypes
    for got, want in zip(gradients, OPERATOR.backward(CASE, inputs, dout)):
        assert_close(got, want)


@pytest.mark.usefixtures("mode")
def test_jvp_in_half_precision_rounds_once():
    inputs, _, directions = _draw("float16")
    _, tangent = ms.jvp(_conv(), tensors(inputs), tensors(directions))
    assert array(tangent).dtype == "float16"
    assert_close(array(tangent), OPERATOR.forward_derivative(CASE, inputs, directions))


@pytest.mark.usefixtures("mode")
def test_third_derivatives():
    inputs, dout, first = _draw("float64")
    second = OPERATOR.inputs(CASE, np.random.default_rng(0), "float64")

    def along(function, directions):
        gradient = ops.grad(function, (0, 1, 2, 3))
        dx, dadd, dmul = tensors(directions)

        def derivative(x, add, mul, dy):
            by = gradient(x, add, mul, dy)
            return (by[0] * dx).sum() + (by[1] * dadd).sum() + (by[2] * dmul).sum()

        return derivative

    def loss(x, add, mul, dy):
        return (ms_ops.integrated_conv(x, add, mul) * dy).sum()

    third = ops.grad(Net(along(along(loss, first), second)), 3)(*tensors(inputs), tensor(dout))
    # Under a fixed mask the output is bilinear, so only the two mixed terms are left.
    mask = [each.values for each in inputs[:2]]
    expected = sum(
        OPERATOR.reference.forward(a[0].values, a[1].values, b[2].values, np.float64, mask)
        for a, b in ((first, second), (second, first))
    )
    assert_close(array(third), expected)


@pytest.mark.usefixtures("mode")
def test_hessian_of_the_weights():
    (x, add, mul), dout, _ = _draw("float32")
    dy = tensor(dout)

    def loss(x, add, mul):
        return (ms_ops.integrated_conv(x, add, mul) * dy).sum()

    hessian = ms.jacfwd(Net(ms.jacrev(Net(loss), 2)), 1)(*tensors([x, add, mul]))
    # A tap's two weights meet only each other, in the sum of dout over its open pixels.
    by_add = OPERATOR.backward(CASE, [x, add, Array(np.ones(mul.shape), "float32")], dout)[1]
    assert_close(array(hessian), np.diag(by_add.ravel()).reshape(mul.shape * 2))


@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        (((4, 5), (2, 3), (2, 3)), r"input must have shape \(N, 2C, W\) or .* got \(4, 5\)"),
        (((1, 3, 5), (1, 3), (1, 3)), r"input must have an even number of channels.*\(1, 3, 5\)"),
        (((1, 4, 5), (4, 3), (4, 3)), r"pos_add must have shape \(C, kW\).* got \(4, 3\)"),
        (
            ((1, 4, 5, 5), (2, 3, 3), (2, 3)),
            r"pos_mul must have shape \(C, kH, kW\).* got \(2, 3\)",
        ),
        (((1, 4, 5, 5), (2, 3, 4), (2, 3, 4)), r"pos_add must have odd window sizes.*\(2, 3, 4\)"),
        (((1, 4, 5), (2, 0), (2, 0)), r"pos_add must have odd window sizes.*\(2, 0\)"),
        (((1, 4, 5), (2, 3), (2, 5)), r"pos_mul must have shape \(2, 3\), got \(2, 5\)"),
    ],
)
def test_wrong_shapes(shapes, message):
    with pytest.raises(ValueError, match=f"integrated_conv: {message}"):
        _conv()(*(tensor(np.zeros(shape)) for shape in shapes))


@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize(("index", "name"), [(0, "input"), (1, "pos_add"), (2, "pos_mul")])
def test_wrong_types(index, name):
    inputs = list(tensors(_draw("float32")[0]))
    for wrong, message in ((inputs[index].int(), "int32"), (1.0, "Tensor")):
        inputs[index] = wrong
        with pytest.raises(TypeError, match=f"integrated_conv: {name} must .*{message}"):
            _conv()(*inputs)


LAYERS = [
    pytest.param(ms_ops.nn.IntegratedConv1d, 31, (31,), (300,), id="1d"),
    pytest.param(ms_ops.nn.IntegratedConv2d, 3, (3, 3), (20, 20), id="2d"),
    pytest.param(ms_ops.nn.IntegratedConv2d, (7, 5), (7, 5), (20, 20), id="2d-pair"),
]


@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize(("make", "kernel_size", "window", "image"), LAYERS)
def test_a_new_layer_keeps_the_scale(make, kernel_size, window, image):
    ms.set_seed(0)
    layer = make(512, kernel_size)
    assert repr(layer) == f"ms_ops.nn.{make.__name__}(channels=512, kernel_size={window})"
    shapes = {name: parameter.shape for name, parameter in layer.parameters_and_names()}
    assert shapes == {"pos_add": (512, *window), "pos_mul": (512, *window)}
    x = np.random.default_rng(0).normal(0, 3, (1, 1024, *image))
    assert layer(tensor(x)).asnumpy().std() == pytest.approx(3, rel=0.1)


@pytest.mark.usefixtures("mode")
def test_a_layer_learns_another_layers_function():
    ms.set_seed(0)
    rng = np.random.default_rng(0)
    x = tensor(rng.standard_normal((8, 4, 64)))
    target = ms_ops.integrated_conv(x, *tensors(normal(rng, (2, 3), "float32") for _ in range(2)))
    layer = ms_ops.nn.IntegratedConv1d(2, 3)
    step = nn.TrainOneStepCell(
        nn.WithLossCell(layer, nn.MSELoss()), nn.SGD(layer.trainable_params(), 0.2)
    )
    losses = [float(step(x, target)) for _ in range(20)]
    assert losses[-1] < 0.1 * losses[0]


@pytest.mark.parametrize(
    ("make", "arguments", "error", "message"),
    [
        (ms_ops.nn.IntegratedConv1d, (0, 3), ValueError, "channels must be positive, got 0"),
        (ms_ops.nn.IntegratedConv1d, (2.0, 3), TypeError, "channels must be an int, got 2.0"),
        (ms_ops.nn.IntegratedConv1d, (2, (3, 3)), ValueError, "kernel_size must have length 1"),
        (
            ms_ops.nn.IntegratedConv2d,
            (2, (3, 4)),
            ValueError,
            r"kernel_size must be odd, got \(3, 4",
        ),
        (ms_ops.nn.IntegratedConv2d, (2, -3), ValueError, "kernel_size must be positive, got -3"),
        (ms_ops.nn.IntegratedConv2d, (2, True), TypeError, "kernel_size must be an int, got True"),
    ],
)
def test_wrong_layer_arguments(make, arguments, error, message):
    with pytest.raises(error, match=f"{make.__name__}: {message}"):
        make(*arguments)
