"""dense and its layer, with our product on the CPU target and MindSpore's on the GPU's."""

import contextlib

import mindspore as ms
import numpy as np
import pytest
from mindspore import amp, nn, ops

import ms_ops
from ms_ops._runtime.launch import BoundCall, widened
from tests.harness.arrays import FLOATS, Array, assert_close, compute_type, normal
from tests.harness.framework import DIFFERENTIATE, TARGET, Net, array, tensor, tensors
from tests.harness.ways import graph_mode
from tests.reference import dense as reference

pytestmark = pytest.mark.usefixtures("mode")


def _draw(shape, width=3, dtype="float32", seed=0):
    """The input, weight and bias, and a gradient for the result."""
    rng = np.random.default_rng(seed)
    weight = Array(normal(rng, (width, shape[-1]), dtype).values, compute_type(dtype))
    operands = [normal(rng, shape, dtype), weight, normal(rng, (width,), compute_type(dtype))]
    return operands, normal(rng, (*shape[:-1], width), dtype)


def _net(activation=None):
    def call(x, weight, bias):
        return ms_ops.dense(x, weight, bias, activation)

    return Net(call)


def _expected(operands, dout, activation):
    """The result, then the gradients."""
    values = [each.values for each in operands]
    out = reference.forward(*values, None, activation)
    return [out, *reference.backward(*values, dout.values, None, activation)]


def _check(net, gradient, operands, dout, activation):
    results = [net(*tensors(operands)), *gradient(*tensors(operands), tensor(dout))]
    assert [array(each).dtype for each in results] == [each.dtype for each in (dout, *operands)]
    for got, want in zip(results, _expected(operands, dout, activation)):
        assert_close(array(got), want, dtype=dout.dtype)


@pytest.mark.level0
@pytest.mark.parametrize("copies", [1, 2])
def test_a_worked_example(copies):
    weight, bias = tensor([[0.1, 0.8, 0.1, 0.1], [1, 1, 1, 1]]), tensor([0.3, 0.6])
    layer = ms_ops.nn.Dense(4, 2, weight, bias)
    batch = (3,) if copies == 1 else (2, 3)
    x, dout = tensor(np.tile([0.1, 0.2, 0.3, 0.4], (*batch, 1))), tensor(np.ones((*batch, 2)))
    differentiate = ops.GradOperation(get_all=True, get_by_list=True, sens_param=True)
    (dx,), (dweight, dbias) = differentiate(layer, layer.trainable_params())(x, dout)
    assert_close(array(dx), np.tile([1.1, 1.8, 1.1, 1.1], (*batch, 1)))
    assert_close(array(dweight), copies * np.array([[0.3, 0.6, 0.9, 1.2]] * 2))
    assert_close(array(dbias), [3 * copies] * 2)


@pytest.mark.parametrize(
    ("shape", "width", "dtype", "activation"),
    [
        ((4,), 3, "float64", "gelu"),
        ((6, 40), 30, "float16", None),
        ((2, 3, 40), 30, "bfloat16", "silu"),
        ((2, 1, 3, 5), 4, "float32", "relu"),
        ((0, 4), 3, "float32", "relu"),
        ((2, 0, 4), 3, "bfloat16", None),
        ((2, 3, 0), 3, "float32", "gelu"),
        ((2, 4), 0, "float64", None),
    ],
    ids=str,
)
def test_value_and_gradients(shape, width, dtype, activation):
    net = _net(activation)
    _check(net, DIFFERENTIATE(net), *_draw(shape, width, dtype), activation)


def test_an_activation_without_a_bias():
    (x, weight, _), _ = _draw((2, 4), dtype="float64")

    def call(x, weight):
        return ms_ops.dense(x, weight), ms_ops.dense(x, weight, activation="silu")

    for got, activation in zip(Net(call)(tensor(x), tensor(weight)), (None, "silu")):
        assert_close(array(got), reference.forward(x.values, weight.values, 0, None, activation))


@pytest.mark.parametrize(
    ("declared", "shapes"),
    [
        ((None, 4), [(5, 4), (0, 4), (2, 4)]),
        ((None, None, 4), [(2, 3, 4), (1, 0, 4)]),
        ((2, None, 4), [(2, 3, 4), (2, 0, 4)]),
        (None, [(2, 3, 4), (4,), (0, 4), (5, 4)]),
    ],
    ids=["batch", "two-axes", "one-of-two-axes", "rank"],
)
@pytest.mark.parametrize(
    ("dtype", "activation"), [*((each, "relu") for each in FLOATS), ("float32", None)]
)
def test_dynamic_shapes(declared, shapes, dtype, activation):
    net = _net(activation)

    # MindSpore refuses a sens of dynamic shape.
    def loss(x, weight, bias, dout):
        return widened(ms_ops.dense(x, weight, bias, activation)) * widened(dout)

    gradient = Net(ms.grad(loss, (0, 1, 2)))
    parameters = tensors(_draw((4,), dtype=dtype)[0][1:])
    x, dout = (
        ms.Tensor(shape=declared and (*declared[:-1], size), dtype=getattr(ms, dtype))
        for size in (4, 3)
    )
    net.set_inputs(x, *parameters)
    gradient.set_inputs(x, *parameters, dout)
    for shape in shapes:
        _check(net, gradient, *_draw(shape, dtype=dtype), activation)


@pytest.mark.parametrize(
    ("shape", "width"), [((2, 3), 4), ((2, 0), 4), ((2, 3), 0), ((0, 3), 4)], ids=str
)
def test_a_dynamic_weight_may_turn_out_empty(shape, width):
    def loss(x, weight, bias, dout):
        return ms_ops.dense(x, weight, bias) * dout

    net, gradient = _net(), Net(ms.grad(loss, (0, 1, 2)))
    matrix, vector = (ms.Tensor(shape=[None] * rank, dtype=ms.float32) for rank in (2, 1))
    net.set_inputs(matrix, matrix, vector)
    gradient.set_inputs(matrix, matrix, vector, matrix)
    _check(net, gradient, *_draw(shape, width), None)


@pytest.mark.parametrize("way", ["strict", "fullgraph", "exported"])
def test_an_unknown_rank(way, tmp_path):
    (_, weight, bias), _ = _draw((4,))
    layer = ms_ops.nn.Dense(4, 3, tensor(weight), tensor(bias), activation="silu")
    any_rank = ms.Tensor(shape=None, dtype=ms.float32)

    def call(x):
        return layer(x)

    if way == "fullgraph":
        net = ms.enable_dynamic(x=any_rank)(ms.jit(call, fullgraph=True))
    elif way == "exported":
        ms.export(layer, any_rank, file_name=str(tmp_path / "net"), file_format="MINDIR")
        net = ms_ops.load_mindir(tmp_path / "net.mindir")
    else:
        net = layer
        net.set_inputs(any_rank)
    with graph_mode(strict=True) if way == "strict" else contextlib.nullcontext():
        for shape in ((2, 5, 4), (4,), (6, 4)):
            x = _draw(shape)[0][0]
            expected = reference.forward(x.values, weight.values, bias.values, None, "silu")
            assert_close(array(net(tensor(x))), expected)


def test_one_bias_for_all_outputs_with_a_dynamic_batch():
    weight, bias = _draw((4,))[0][1], tensor(np.array(0.5))
    step = Net(ms.value_and_grad(_net(), (1, 2)))
    with graph_mode():
        step.set_inputs(ms.Tensor(shape=(None, 4), dtype=ms.float32), tensor(weight), bias)
        for rows in (5, 0, 1):
            x = _draw((rows, 4))[0][0]
            out, (dweight, dbias) = step(tensor(x), tensor(weight), bias)
            assert_close(array(out), x.values @ weight.values.T + 0.5)
            assert_close(array(dweight), np.ones((3, rows)) @ x.values)
            assert_close(array(dbias), 3 * rows)


def test_an_activation_without_a_bias_on_a_weight_of_unknown_rank():
    (x, weight, _), _ = _draw((2, 4))

    def call(x, weight):
        return ms_ops.dense(x, weight, activation="silu")

    with graph_mode(strict=True):
        net = Net(call)
        net.set_inputs(tensor(x), ms.Tensor(shape=None, dtype=ms.float32))
        out = net(tensor(x), tensor(weight))
    assert_close(array(out), reference.forward(x.values, weight.values, 0, None, "silu"))


@pytest.mark.parametrize(
    "declared",
    [(2, None, 4), (2, None, 3, 4), pytest.param((2, None, None, 4), marks=pytest.mark.cpu_only)],
    ids=str,
)
def test_vmap_with_a_dynamic_size(declared):
    operands, dout = _draw([5 if size is None else size for size in declared])
    net = Net(ms.vmap(_net("relu"), (0, None, None)))
    net.set_inputs(ms.Tensor(shape=declared, dtype=ms.float32), *tensors(operands[1:]))
    assert_close(array(net(*tensors(operands))), _expected(operands, dout, "relu")[0])


@pytest.mark.cpu_only
@pytest.mark.parametrize("axis", [0, 2])
def test_vmap_over_the_input_alone_makes_one_gradient_of_the_weight(axis, monkeypatch):
    """One for each item would take the weight's memory that many times."""
    launches, for_graph = set(), BoundCall.for_graph

    def watched(self, operands):
        launches.add((self.call.kernel.name, self.call.vmap_axes, tuple(operands[0]["shape"])))
        return for_graph(self, operands)

    monkeypatch.setattr(BoundCall, "for_graph", watched)
    (x, weight, bias), dout = _draw((5, 2, 4))
    moved = tensor(np.moveaxis(x.values, 0, axis))
    gradient = DIFFERENTIATE(Net(ms.vmap(_net(), (axis, None, None))))
    dx, *dparameters = Net(gradient)(moved, tensor(weight), tensor(bias), tensor(dout))
    _, want_dx, *wanted = _expected([x, weight, bias], dout, None)
    for got, want in zip([dx, *dparameters], [np.moveaxis(want_dx, 0, axis), *wanted]):
        assert_close(array(got), want)
    assert ("DenseWeightGrad", 0, (5, 2, 3)) in launches


@pytest.mark.parametrize(
    ("outer", "inner"),
    [((0, None, None), (None, 0, 0)), ((None, 0, 0), (0, None, None))],
    ids=["examples-outside", "ensemble-outside"],
)
def test_nested_vmap_over_examples_and_an_ensemble(outer, inner):
    x, (weights, biases) = (
        _draw((5, 2, 4))[0][0],
        zip(*(_draw((4,), seed=i)[0][1:] for i in (1, 2))),
    )
    stacked = [tensor([each.values for each in members]) for members in (weights, biases)]
    out = ms.vmap(ms.vmap(_net(), inner), outer)(tensor(x), *stacked)
    expected = [x.values @ weight.values.T + bias.values for weight, bias in zip(weights, biases)]
    assert_close(array(out), np.stack(expected, 1 if outer[0] == 0 else 0))


@pytest.mark.cpu_only
@pytest.mark.parametrize("activation", [None, "relu"])
@pytest.mark.parametrize("to_float", [False, True])
def test_a_half_result_is_rounded_once(activation, to_float):
    """The product is 2049, which float16 lacks."""
    layer = ms_ops.nn.Dense(2, 1, tensor([[1, 1]]), tensor([1]), activation=activation)
    net = layer.to_float(ms.float16) if to_float else layer
    out = net(tensor([[2048, 1]], "float16"))
    assert (out.dtype, out.item()) == (ms.float16, 2050)


def _replace_activation(layer):
    layer.activation = nn.Identity()


def _drop_activation(layer):
    layer.activation_flag = False


def _drop_bias(layer):
    layer.has_bias = False


def _double(cell, inputs, output):
    return output * 2 + 1


def _negate(cell, inputs):
    return -inputs[0]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda layer: None, [0, 8]),
        (_replace_activation, [-2, 8]),
        (_drop_activation, [-2, 8]),
        (_drop_bias, [0, 7]),
        (lambda layer: layer.activation.register_forward_hook(_double), [1, 17]),
        (lambda layer: layer.activation.register_forward_pre_hook(_negate), [2, 0]),
    ],
    ids=["none", "activation", "activation_flag", "has_bias", "hook", "pre-hook"],
)
def test_changes_to_the_layer_take_effect_as_in_mindspores(change, expected):
    for layer_type in (nn.Dense, ms_ops.nn.Dense):
        layer = layer_type(2, 1, tensor([[1, 1]]), tensor([1]), activation="relu")
        change(layer)
        assert layer(tensor([[-1, -2], [3, 4]])).asnumpy().ravel().tolist() == expected


@pytest.mark.parametrize("level", ["O1", "O2", "O3"])
def test_mixed_precision(level, rewriter):
    (x, weight, bias), dout = _draw((2, 6, 40), 30, "float16")
    bias = Array.of(bias.values, "float16")
    layer = ms_ops.nn.Dense(40, 30, tensor(weight), tensor(bias.values), activation="silu")
    net = amp.auto_mixed_precision(nn.SequentialCell(layer), level)

    def loss(x, dout):
        return (net(x).float() * dout).sum()

    inputs = tensor(x.values), tensor(dout.values)
    dx, dparameters = ms.grad(loss, 0, net.trainable_params())(*inputs)
    expected = _expected([x, weight, bias], dout, "silu")
    for got, want in zip([net(inputs[0]), dx, *dparameters], expected):
        assert_close(array(got), want, dtype="float16")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_to_float_sets_the_results_type(dtype):
    layer = ms_ops.nn.Dense(2, 1, tensor([[3, 4]]), tensor([5])).to_float(getattr(ms, dtype))
    if TARGET == "GPU" and dtype == "bfloat16" and ms.get_context("mode") == ms.GRAPH_MODE:
        pytest.skip("the graph casts the layer's input with MindSpore's Cast, which lacks bfloat16")
    out = array(layer(tensor([[1, 2]])))
    assert (out.values.item(), out.dtype) == (16, dtype)


def test_a_dynamic_weight_and_an_unfused_activation():
    (x, weight, bias), dout = _draw((2, 3, 4))
    net, layer = _net(), ms_ops.nn.Dense(4, 3, tensor(weight), tensor(bias), activation="tanh")
    net.set_inputs(*(ms.Tensor(shape=None, dtype=ms.float32) for _ in range(3)))
    layer.set_inputs(ms.Tensor(shape=None, dtype=ms.float32))
    expected = _expected([x, weight, bias], dout, None)[0]
    assert_close(array(net(*tensors([x, weight, bias]))), expected)
    assert_close(array(layer(tensor(x))), np.tanh(expected))


def test_second_derivatives():
    operands, dout = _draw((2, 3, 4), dtype="float64")
    directions, _ = _draw((2, 3, 4), dtype="float64", seed=1)
    stepped = [Array(x.values + 1e-30j * v.values, x.dtype) for x, v in zip(operands, directions)]
    by_dout, *by_operands = (each.imag * 1e30 for each in _expected(stepped, dout, "gelu"))
    first = Net(DIFFERENTIATE(_net("gelu")))
    second = DIFFERENTIATE(first)(*tensors(operands), tensor(dout), tensors(directions))
    for got, want in zip(second, [*by_operands, by_dout]):
        assert_close(array(got), want)
    assert_close(array(ms.jvp(_net("gelu"), tensors(operands), tensors(directions))[1]), by_dout)


@pytest.mark.parametrize("axes", [(0, None, None), (None, 0, 0)], ids=["examples", "ensemble"])
def test_vmap_gives_each_item_its_gradients(axes):
    drawn = [_draw((2, 4), seed=seed) for seed in range(3)]
    items = [
        [own[i] if axis == 0 else drawn[0][0][i] for i, axis in enumerate(axes)] for own, _ in drawn
    ]
    stacked = [
        tensor([each.values for each in column] if axis == 0 else column[0])
        for column, axis in zip(zip(*items), axes)
    ]
    douts = tensor([dout.values for _, dout in drawn])
    out = ms.vmap(_net("silu"), axes)(*stacked)
    gradients = ms.vmap(Net(DIFFERENTIATE(_net("silu"))), (*axes, 0))(*stacked, douts)
    expected = [_expected(item, dout, "silu") for item, (_, dout) in zip(items, drawn)]
    for got, want in zip([out, *gradients], zip(*expected)):
        assert_close(array(got), want)


@pytest.mark.parametrize(
    ("options", "fused"),
    [
        ({"activation": "gelu"}, "gelu"),
        ({"activation": nn.GELU(False)}, "gelu_erf"),
        ({"activation": nn.SiLU(), "has_bias": False}, "silu"),
        ({"activation": nn.Softmax(axis=0)}, None),
    ],
    ids=["gelu", "gelu_erf", "silu", "softmax"],
)
def test_checkpoints_load_both_ways(options, fused, tmp_path):
    x, path = tensor(_draw((2, 3, 4))[0][0]), str(tmp_path / "dense.ckpt")
    assert ms_ops.nn.Dense(4, 5, **options).fused_activation == fused
    for saving, loading in ((nn.Dense, ms_ops.nn.Dense), (ms_ops.nn.Dense, nn.Dense)):
        saved, loaded = saving(4, 5, **options), loading(4, 5, **options)
        ms.save_checkpoint(saved, path)
        assert ms.load_param_into_net(loaded, ms.load_checkpoint(path)) == ([], [])
        assert loaded.extend_repr() == saved.extend_repr()
        assert_close(array(loaded(x)), array(saved(x)).values)


def test_the_training_curve_is_mindspores():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((32, 6))
    batch = tensor(x), tensor(np.sin(x[:, :2]))
    curves = []
    for layer in (nn.Dense, ms_ops.nn.Dense):
        ms.set_seed(1)
        model = nn.SequentialCell(layer(6, 16, activation="relu"), layer(16, 2))
        optimizer = nn.Momentum(model.trainable_params(), 0.1, 0.9)
        step = nn.TrainOneStepCell(nn.WithLossCell(model, nn.MSELoss()), optimizer)
        curves.append([float(step(*batch)) for _ in range(30)])
    np.testing.assert_allclose(curves[1], curves[0], rtol=1e-4)
    assert curves[1][-1] < curves[1][0] / 4


@pytest.mark.parametrize(
    ("shapes", "dtype", "activation", "error", "message"),
    [
        (((2, 6), (3, 4), (3,)), "float32", None, ValueError, "the last axis of input .* 4, got 6"),
        (((), (3, 4), (3,)), "float32", None, ValueError, "input must have 1 or more axes"),
        (((2, 4), (1, 3, 4), (3,)), "float32", None, ValueError, "weight must have 1 or 2 axes"),
        (((2, 4), (3, 4), (4,)), "float32", None, ValueError, r"bias .* \(3,\), got \(4,\)"),
        (((2, 4), (3, 4), (3,)), "float32", "tanh", ValueError, "activation must be one of"),
        (((2, 4), (3, 4), (3,)), "int32", "relu", TypeError, "input must have a float type"),
    ],
)
def test_bad_arguments(shapes, dtype, activation, error, message):
    with pytest.raises(error, match=f"dense: {message}"):
        _net(activation)(*(tensor(np.ones(shape), dtype) for shape in shapes))
