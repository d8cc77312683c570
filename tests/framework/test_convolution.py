"""The convolutions beyond the case table, and their twins beside MindSpore's own."""

import copy
import pickle

import mindspore as ms
import numpy as np
import pytest
from mindspore import amp, mint, nn, ops

import ms_ops
from ms_ops.__main__ import main
from ms_ops._mindspore import convolution
from ms_ops._runtime.cpu_only import runs_cpu_kernels
from tests.cases import conv2d, conv_transpose2d
from tests.harness.arrays import assert_close, normal
from tests.harness.framework import (
    DIFFERENTIATE,
    TARGET,
    Holder,
    Net,
    array,
    run_python,
    tensor,
    tensors,
)
from tests.harness.models import with_random_weights

in_both_modes = pytest.mark.usefixtures("mode")
cpu_only = pytest.mark.cpu_only


def _random(*shape):
    return tensor(np.random.default_rng(len(shape)).standard_normal(shape))


def _assert_same(results, expected, tolerance=1e-5):
    assert len(results) == len(expected)
    for got, want in zip(results, expected):
        assert (got.shape, got.dtype) == (want.shape, want.dtype)
        got, want = array(got).values, array(want).values
        assert np.linalg.norm(got - want) <= tolerance * np.linalg.norm(want)


@pytest.mark.level0
@in_both_modes
def test_a_signal_with_and_without_a_batch():
    def call(x, weight):
        return ms_ops.conv1d(x, weight, stride=np.int64(2), padding=[1])

    x, weight = tensor([[1, 2, 3, 4, 5]]), tensor([[[1, 10]]])
    assert Net(call)(x, weight).tolist() == [[10, 32, 54]]
    assert Net(call)(x[None], weight).tolist() == [[[10, 32, 54]]]
    dx, dweight = ms.grad(Net(call), (0, 1))(x, weight)
    assert (dx.tolist(), dweight.tolist()) == ([[10, 1, 10, 1, 10]], [[[6, 9]]])


@in_both_modes
def test_without_input_channels_the_result_is_the_bias():
    x, weight, bias = ops.ones((1, 0, 1, 2)), ops.ones((1, 0, 1, 1)), tensor([3])
    assert Net(ms_ops.conv2d)(x, weight, bias).tolist() == [[[[3, 3]]]]


def _function_of(operator, case):
    function = getattr(ms_ops, operator.name.replace("2", str(len(case.shapes[0]) - 2)))
    options = case.options

    def call(x, weight, bias):
        return function(x, weight, bias, **options)

    return call


@cpu_only
@in_both_modes
@pytest.mark.parametrize("kernels", ["ours", "built-ins"])
@pytest.mark.parametrize(
    ("operator", "case"),
    [
        (conv2d.OPERATOR, conv2d.conv_case((2, 4, 9), 6, (4,), padding="same", groups=2)),
        (conv2d.OPERATOR, conv2d.conv_case((2, 2, 4, 5, 3), 3, (2, 3, 1), stride=2, padding=1)),
        *((x, case) for x in (conv2d.OPERATOR, conv_transpose2d.OPERATOR) for case in x.cases[:2]),
    ],
    ids=lambda each: each.name,
)
def test_every_rank_on_our_kernels_and_as_a_gpu_runs_it(
    operator, case, kernels, monkeypatch, launched
):
    """The virtual GPU has no volumes, so the CPU's built-ins stand in."""
    if kernels == "built-ins":
        monkeypatch.setattr(type(runs_cpu_kernels), "__call__", lambda self: False)
    net, inputs = Net(_function_of(operator, case)), operator.inputs(case, case.rng(), "float32")
    out = operator.forward(case, inputs)
    dout = normal(case.rng(), out.shape, "float32")
    results = net(*tensors(inputs)), *DIFFERENTIATE(net)(*tensors(inputs), tensor(dout))
    for got, want in zip(results, (out, *operator.backward(case, inputs, dout))):
        assert_close(array(got), want)
    assert bool(launched) == (kernels == "ours")


@pytest.mark.level0
@in_both_modes
@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"stride": 0}, ValueError, "stride must be an int or 2 ints from 1"),
        ({"dilation": (1, 1, 1)}, ValueError, "dilation must be an int or 2 ints"),
        ({"padding": 1.0}, TypeError, "padding must be an int or 2 ints, got 1.0"),
        ({"padding": "same", "stride": 2}, ValueError, "padding may be 'valid', or 'same' at"),
        ({"groups": 2}, ValueError, "input must have the 4 channels"),
        ({"dilation": 2}, ValueError, "the padded input must be at least as large"),
        ({"dilation": 2**20, "padding": 2**20}, ValueError, "the options' product must be at most"),
    ],
    ids=str,
)
def test_bad_options(options, error, message):
    def call(x):
        return ms_ops.conv2d(x, x, **options)

    with pytest.raises(error, match=f"conv2d: {message}"):
        Net(call)(ops.ones((2, 2, 3, 3)))


# The class, its arguments after the channels, and the input's sizes.
_LAYERS = [
    ("Conv1d", {"kernel_size": 4, "stride": 3, "has_bias": True}, (11,)),
    (
        "Conv1d",
        {"kernel_size": 3, "pad_mode": "pad", "padding": 2, "dilation": 2, "group": 2},
        (9,),
    ),
    ("Conv2d", {"kernel_size": (3, 4), "stride": (2, 3), "has_bias": True}, (8, 9)),
    ("Conv2d", {"kernel_size": 1, "stride": 3}, (8, 9)),
    ("Conv2d", {"kernel_size": 2, "dilation": (3, 2), "group": 2}, (7, 6)),
    ("Conv2d", {"kernel_size": 3, "stride": 2, "pad_mode": "valid"}, (8, 9)),
    ("Conv2d", {"kernel_size": 3, "pad_mode": "pad", "padding": (0, 1, 2, 3)}, (5, 4)),
    ("Conv3d", {"kernel_size": (2, 3, 1), "stride": 2, "has_bias": True, "group": 2}, (5, 6, 4)),
    ("Conv3d", {"kernel_size": 2, "pad_mode": "pad", "padding": (0, 1, 1, 0, 1, 1)}, (3, 4, 2)),
    ("Conv1dTranspose", {"kernel_size": 5, "stride": 2, "has_bias": True}, (6,)),
    ("Conv1dTranspose", {"kernel_size": 4, "stride": 2, "pad_mode": "pad", "padding": 1}, (6,)),
    ("Conv2dTranspose", {"kernel_size": (3, 2), "stride": (2, 3), "group": 2}, (4, 5)),
    ("Conv2dTranspose", {"kernel_size": (3, 2), "stride": (2, 3), "pad_mode": "valid"}, (4, 5)),
    (
        "Conv2dTranspose",
        {"kernel_size": 3, "stride": 2, "pad_mode": "pad", "padding": (0, 1, 2, 1)}
        | {"output_padding": (1, 0), "has_bias": True},
        (4, 5),
    ),
    ("Conv3dTranspose", {"kernel_size": 3, "stride": (2, 1, 2), "has_bias": True}, (2, 3, 2)),
    ("Conv3dTranspose", {"kernel_size": 2, "stride": 3, "pad_mode": "valid"}, (2, 3, 2)),
    (
        "Conv3dTranspose",
        {"kernel_size": 3, "stride": 2, "pad_mode": "pad", "padding": 1, "output_padding": 1},
        (2, 3, 2),
    ),
]


def _value_and_gradients(net, x):
    def loss(x):
        out = net(x)
        return (out * out).sum(), out

    step = ms.value_and_grad(loss, 0, net.trainable_params(), has_aux=True)
    (_, out), (dx, dweights) = step(x)
    return out, dx, *dweights


@cpu_only
@in_both_modes
@pytest.mark.parametrize(("name", "arguments", "sizes"), _LAYERS, ids=str)
def test_a_converted_layer_is_the_original(name, arguments, sizes, launched):
    layer, x = with_random_weights(getattr(nn, name)(4, 6, **arguments)), _random(2, 4, *sizes)
    expected = _value_and_gradients(layer, x)
    assert type(ms_ops.convert(layer)) is getattr(ms_ops.nn, name)
    _assert_same(_value_and_gradients(layer, x), expected)
    assert "ConvWeightGrad" in launched
    assert type(ms_ops.revert(layer)) is getattr(nn, name)


@cpu_only
@in_both_modes
@pytest.mark.parametrize(
    ("axes", "options"),
    [
        (1, (2, "same")),
        (1, ((1,), "pad", [2], 2, 2)),
        (2, ((2, 1), "pad", (1, 0), (1, 2), 2)),
        (2, (3, "same")),
        (3, (2, "pad", (1, 0, 1))),
    ],
    ids=str,
)
def test_a_patched_function_of_ops_is_the_original(axes, options, launched):
    name, channels = f"conv{axes}d", 2 if len(options) == 5 else 4
    operands = _random(2, 4, *[8] * axes), _random(6, channels, *[3] * axes), _random(6)

    def results():
        function = getattr(ops, name)

        def call(x, weight, bias):
            return function(x, weight, bias, *options)

        return [Net(call)(*operands)]

    expected = results()
    with ms_ops.patch():
        _assert_same(results(), expected)
    assert set(launched) == {"Conv"}


@cpu_only
@in_both_modes
@pytest.mark.parametrize(
    ("name", "arguments", "inputs"),
    [
        ("Conv1d", (3, 2, 1), (9,)),
        ("Conv2d", (2, 1, "same", 1, 2), (5, 4)),
        ("Conv2d", (3, 1, (2, 1), 1, 1, False, "reflect"), (5, 4)),
        ("Conv3d", (2,), (3, 3, 4)),
        ("ConvTranspose2d", (3, 2, 1, 1), (3, 4)),
    ],
    ids=str,
)
def test_a_converted_layer_of_mint_needs_no_patch(name, arguments, inputs):
    """tests/supplied compares the patched layers with PyTorch's."""
    layer, x = getattr(mint.nn, name)(4, 2, *arguments), _random(2, 4, *inputs)
    with ms_ops.patch():
        expected = _value_and_gradients(layer, x)
        assert type(ms_ops.convert(layer)) is getattr(ms_ops.mint.nn, name)
    _assert_same(_value_and_gradients(layer, x), expected)


@cpu_only
@in_both_modes
@pytest.mark.parametrize("level", ["O1", "O3", "auto"])
@pytest.mark.parametrize("has_bias", [False, True])
@pytest.mark.parametrize("name", ["Conv1d", "Conv2d", "Conv2dTranspose"])
def test_mixed_precision_gives_the_built_ins_types(name, has_bias, level, rewriter):
    # float16 lacks 2049, so a layer that narrows its input gives 2048.
    x, results = tensor(np.full((1,) * (2 + int(name[4])), 2049)), []
    for package in (ms, ms_ops):
        layer = getattr(package.nn, name)(1, 1, 1, has_bias=has_bias, weight_init=1, bias_init=0)
        out = amp.auto_mixed_precision(Holder(layer), level)(x)
        results.append((out.dtype, out.item()))
    assert results[0] == results[1] and results[1][1] == 2048


@cpu_only
@in_both_modes
def test_level_auto_narrows_mints_layer():
    layer = ms_ops.mint.nn.Conv2d(1, 1, 1)
    assert amp.auto_mixed_precision(Holder(layer), "auto")(_random(1, 1, 2, 2)).dtype == ms.float16


@cpu_only
@pytest.mark.level0
def test_a_layer_goes_by_its_primitive_and_is_left_alone_if_that_is_customised():
    layer, x = nn.Conv2d(1, 1, 1, weight_init=1), ops.ones((1, 1, 4, 4))
    layer.conv2d, layer.stride = ops.Conv2D(1, 1, stride=2), (4, 4)
    assert layer(x).shape == ms_ops.convert(layer)(x).shape == (1, 1, 2, 2)
    assert type(layer) is ms_ops.nn.Conv2d
    layer.conv2d = ops.Add()
    assert layer(x).max() == 2
    assert type(ms_ops.convert(layer)) is nn.Conv2d


@cpu_only
def test_a_converted_net_is_copied_and_exported(tmp_path):
    net, x = nn.SequentialCell(nn.Conv2d(2, 3, 3, 2, has_bias=True)), _random(1, 2, 6, 5)
    expected, name = [net(x)], str(tmp_path / "net")
    ms.export(ms_ops.convert(net), x, file_name=name, file_format="MINDIR")
    for twin in (ms_ops.load_mindir(f"{name}.mindir"), copy.deepcopy(net)):
        _assert_same([twin(x)], expected)
    assert pickle.loads(pickle.dumps(ms_ops.nn.Conv2d)) is ms_ops.nn.Conv2d
    ms.onnx.export(net, x, file_name=name)
    assert b"Conv" in (tmp_path / "net.onnx").read_bytes()


@cpu_only
@in_both_modes
@pytest.mark.parametrize("name", ["resnet", "mobilenet", "convnext"])
def test_a_converted_model_is_the_original(name, tmp_path, launched):
    models = pytest.importorskip("mindcv.models", reason="`./build.sh test` installs mindcv")
    net = {
        "resnet": lambda: models.resnet.Bottleneck(16, 4, groups=2),
        "mobilenet": lambda: models.mobilenetv2.InvertedResidual(16, 8, 2, 3),
        "convnext": lambda: models.convnext.Block(16),
    }[name]()
    x, files = _random(3, 16, 9, 10), [tmp_path / f"{each}.ckpt" for each in "ab"]
    expected = _value_and_gradients(with_random_weights(net), x)
    ms.save_checkpoint(net, str(files[0]))
    ms.save_checkpoint(ms_ops.convert(net), str(files[1]))
    assert files[0].read_bytes() == files[1].read_bytes()
    _assert_same(_value_and_gradients(net, x), expected)
    assert "ConvWeightGrad" in launched


@pytest.mark.level0
@in_both_modes
@pytest.mark.skipif(TARGET != "GPU", reason="runs on the GPU target")
def test_on_a_gpu_the_layers_stay_cudnns(launched):
    layer, x = nn.Conv2d(1, 1, 2, pad_mode="valid", weight_init=1), ops.ones((1, 1, 2, 3))
    assert type(ms_ops.convert(layer)) is nn.Conv2d
    assert "MindSpore's is as fast here" in str(ms_ops.report(layer))
    by_hand = ms_ops.nn.Conv2d(1, 1, 2, pad_mode="valid", weight_init=1)
    with ms_ops.patch():
        by_function = Net(ops.conv2d)(x, layer.weight)
    assert by_hand(x).tolist() == by_function.tolist() == [[[[4, 4]]]]
    assert not launched
    with pytest.raises(TypeError, match="conv2d: float64 needs the CPU target"):
        Net(ms_ops.conv2d)(x.double(), x)


@cpu_only
def test_the_warning_of_slow_built_ins_is_what_onednn_says():
    source = (
        "from mindspore import nn, ops; from ms_ops._mindspore import convolution\n"
        "nn.Conv2d(16, 16, 3)(ops.ones((1, 16, 8, 8))).asnumpy()\n"
        "print('is slow' * convolution.has_slow_built_ins())"
    )
    for limit in ("ALL", "AVX2"):
        said = run_python("-c", source, ONEDNN_VERBOSE="1", ONEDNN_MAX_CPU_ISA=limit).stdout
        assert ",convolution," in said
        assert ("is slow" in said) == ("ref:any" in said)


@cpu_only
def test_users_are_told_of_slow_built_ins_until_they_convert(monkeypatch, capsys):
    monkeypatch.setattr(convolution, "has_slow_built_ins", lambda: True)
    net = nn.SequentialCell(nn.Conv2d(1, 1, 1))
    assert "reference kernel" in str(ms_ops.report(net)).splitlines()[-1]
    assert "reference kernel" not in str(ms_ops.report(ms_ops.convert(net)))
    monkeypatch.setattr("sys.argv", ["ms_ops"])
    main()
    assert "reference kernel" in capsys.readouterr().out


@cpu_only
def test_memory_does_not_grow_with_the_window_times_the_image():
    """Unfolded, this input would take 1.8 GB."""
    source = (
        "import resource, mindspore as ms, ms_ops\n"
        "def peak(side):\n"
        "    x, weight = ms.ops.ones((1, 2, side, side)), ms.ops.ones((2, 2, 15, 15))\n"
        "    [each.asnumpy() for each in ms.grad(ms_ops.conv2d, (0, 1))(x, weight)]\n"
        "    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss\n"
        "print(-peak(20) + peak(1000))"
    )
    assert int(run_python("-c", source).stdout) < 150_000
