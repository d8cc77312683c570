"""convert and revert."""

import copy
import re
import sys
from unittest import mock

import mindspore as ms
import numpy as np
import pytest
from mindspore import amp, mint, nn, ops
from mindspore.ops.operations import _grad_ops

import ms_ops
from tests.harness.arrays import assert_close, normal
from tests.harness.framework import TARGET, array, tensor
from tests.harness.models import mindcv_vit

DENSE_AND_GELU = {"Dense" if TARGET == "CPU" else "BiasAdd", "Gelu"}


class Block(nn.Cell):
    def __init__(self):
        super().__init__()
        self.layers = nn.SequentialCell(
            nn.Dense(4, 6, activation="relu"), nn.Dense(6, 4), nn.GELU(False)
        )
        self.add, self.same_layer = ops.BiasAdd(), self.layers[1]
        self.bias = ms.Parameter(tensor([1, 2, 3, 4]), name="bias")

    def construct(self, x):
        return self.add(self.layers(x), self.bias)


def _negated(cell, inputs, out):
    return -out


def _input(*shape, seed=0):
    return tensor(normal(np.random.default_rng(seed), shape, "float32"))


def _results_of_each(net, batches):
    """For each batch the output, then the gradients."""
    step = ms.value_and_grad(net, None, net.trainable_params())
    return [[array(each) for each in (out, *gradients)] for out, gradients in map(step, batches)]


def _results(net, x):
    return _results_of_each(net, [x])[0]


@pytest.mark.level0
def test_the_net_keeps_its_objects_and_names_through_both_ways():
    net = Block().set_train()
    cells, parameters, printed = list(net.layers), net.parameters_dict(), str(net)
    for _ in range(2):
        assert ms_ops.convert(net) is net
        assert [type(each) for each in net.layers] == [ms_ops.nn.Dense] * 2 + [ms_ops.nn.GELU]
        assert type(net.add) is ms_ops.operations.BiasAdd
        assert all(each.training for _, each in net.cells_and_names())
    assert "ms_ops.nn.Dense(input_channels=6, output_channels=4, has_bias=True)" in str(net)
    assert type(copy.deepcopy(net).layers[0]) is ms_ops.nn.Dense
    for _ in range(2):
        assert ms_ops.revert(net) is net
        assert (str(net), type(net.add)) == (printed, ops.BiasAdd)
    assert list(net.layers) == cells
    assert [(name, id(x)) for name, x in net.parameters_dict().items()] == [
        (name, id(x)) for name, x in parameters.items()
    ]


@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize(
    "prepare",
    [
        lambda net: None,
        lambda net: net.layers[2].register_forward_hook(_negated),
        lambda net: net.layers[0].activation.register_forward_hook(_negated),
        lambda net: net.recompute(),
        lambda net: net.layers[2].recompute(),
        lambda net: net.layers[2].recompute(use_reentrant=False),
    ],
    ids=["plain", "hook", "activations-hook", "recompute", "recompute-one", "recompute-by-hooks"],
)
def test_a_net_that_has_run_gives_the_same_results_on_our_kernels(prepare, launched):
    net, x = Block(), _input(3, 4)
    prepare(net)
    net(x)
    expected = _results(net, x)
    ms_ops.convert(net)(x)
    assert set(launched) >= DENSE_AND_GELU
    for got, want in zip(_results(net, x), expected):
        assert_close(got, want.values)
    launched.clear()
    assert_close(array(ms_ops.revert(net)(x)), expected[0].values)
    assert not launched


@pytest.mark.cpu_only
@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize("make", [lambda: nn.Dense(4, 3), lambda: mint.nn.Linear(4, 3), nn.GELU])
@pytest.mark.parametrize("shape", [(2, 4), (2, 5, 4)], ids=str)
def test_to_float_is_kept(make, shape):
    net, x = nn.SequentialCell(make().to_float(ms.float16)), _input(*shape)
    expected, got = array(net(x)), array(ms_ops.convert(net)(x))
    assert got.dtype == expected.dtype == "float16"
    np.testing.assert_allclose(got.values, expected.values, atol=4e-3)


def test_mints_layers(launched):
    net = nn.SequentialCell(
        mint.nn.Linear(2, 1, True, tensor([[1, 2]]), tensor([-4])), mint.nn.GELU("tanh")
    )
    assert_close(array(ms_ops.convert(net)(tensor([[1, 2]]))), [[0.8411920]])
    assert set(launched) == DENSE_AND_GELU
    assert [type(each) for each in ms_ops.revert(net)] == [mint.nn.Linear, mint.nn.GELU]


@pytest.mark.parametrize(
    ("make", "printed"),
    [
        (lambda: ops.BiasAdd("NHWC"), "data_format='NHWC'"),
        (lambda: _grad_ops.BiasAddGrad("NCDHW"), "data_format='NCDHW'"),
        (ops.GeLU, ""),
        (
            lambda: ops.GridSampler2D("nearest", "border", True),
            "interpolation_mode='nearest', padding_mode='border', align_corners=True",
        ),
        (
            lambda: _grad_ops.GridSampler3DGrad("bilinear", "reflection"),
            "interpolation_mode='bilinear', padding_mode='reflection', align_corners=False, "
            "output_mask=(True, True)",
        ),
        (
            lambda: ops.Median(False, 1, True, True),
            "global_median=False, axis=1, keep_dims=True, ignore_nan=True",
        ),
        (lambda: _grad_ops.MedianGrad(True), "global_median=True, axis=0, keep_dims=False"),
    ],
)
def test_a_primitive_keeps_its_arguments(make, printed):
    net = nn.Cell()
    net.step = original = make()
    assert repr(ms_ops.convert(net).step) == f"ms_ops.operations.{original.name}({printed})"
    reverted = ms_ops.revert(net).step
    assert type(reverted) is type(original)
    assert vars(reverted) == vars(original)


def test_a_drop_in_that_must_stay_a_cell_wraps_the_primitive(launched):
    net = nn.SequentialCell(ms_ops.operations.GeLU())
    assert_close(array(ms_ops.revert(net)(tensor([1]))), [0.8411920])
    assert not launched
    assert type(ms_ops.convert(net)[0]) is ms_ops.operations.GeLU


def test_what_is_left_alone():
    class Scaled(nn.Dense):
        pass

    class Ours(ms_ops.nn.Dense):
        pass

    net = nn.Cell()
    net.scaled, net.ours, net.conv = Scaled(2, 2), Ours(2, 2), nn.Conv2d(1, 1, 1, has_bias=True)
    net.conv.conv2d.set_device("CPU")
    net.placed, net.fusion = ops.BiasAdd().set_device("CPU"), ms_ops.nn.WeightedSum(2)
    net.wrapping = ms_ops.operations.GridSampler2D(padding_mode="circular")
    printed = str(net)
    assert "(ours): Ours(" in printed
    assert str(ms_ops.convert(net)) == str(ms_ops.revert(net)) == printed
    with pytest.raises(TypeError, match="convert: net must be a Cell"):
        ms_ops.convert(ms_ops.gelu)


@pytest.mark.cpu_only
def test_onnx_export_takes_a_dense_that_is_a_bare_product(tmp_path):
    net = ms_ops.nn.Dense(4, 3, has_bias=False)
    ms.onnx.export(net, _input(2, 4), file_name=str(tmp_path / "net"))
    assert re.search(b"Gemm|MatMul", (tmp_path / "net.onnx").read_bytes())


@pytest.mark.cpu_only
def test_onnx_export_asks_for_revert_and_then_works(tmp_path):
    net = ms_ops.convert(nn.SequentialCell(nn.Dense(4, 3), nn.GELU()))
    with pytest.raises(RuntimeError, match=r"dense: ONNX .* Call ms_ops.revert\(net\)"):
        ms.onnx.export(net, _input(2, 4), file_name=str(tmp_path / "net"))
    ms.onnx.export(ms_ops.revert(net), _input(2, 4), file_name=str(tmp_path / "net"))
    assert re.search(b"Gemm|MatMul", (tmp_path / "net.onnx").read_bytes())


def _under_amp(net, level):
    """O1 imports a layer's file by its bare name, and two packages have an activation.py."""
    with mock.patch.object(sys, "path", sys.path[:]):
        sys.modules.pop("activation", None)
        net = amp.auto_mixed_precision(net, level)
        sys.modules.pop("activation", None)
    return net


@pytest.mark.cpu_only
@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize("level", ["O0", "O1", "O2", "auto"])
def test_a_converted_vit_is_the_original(level, tmp_path, rewriter, launched):
    original, converted = mindcv_vit(), ms_ops.convert(mindcv_vit())
    ms.save_checkpoint(original, "original.ckpt")
    assert ms.load_param_into_net(converted, ms.load_checkpoint("original.ckpt")) == ([], [])
    ms.save_checkpoint(converted, "converted.ckpt")
    assert (tmp_path / "converted.ckpt").read_bytes() == (tmp_path / "original.ckpt").read_bytes()

    # One batch's rounding errors can be twice another's.
    batches = [_input(2, 3, 8, 8, seed=seed) for seed in range(8)]
    exact = _results_of_each(original, batches)
    theirs, ours = (_results_of_each(_under_amp(x, level), batches) for x in (original, converted))
    assert set(launched) >= DENSE_AND_GELU
    assert [each.dtype for each in ours[0]] == [each.dtype for each in theirs[0]]

    def worst(results, wanted):
        pairs = zip(results, wanted)
        return max(np.linalg.norm(a.values - b.values) / np.linalg.norm(b.values) for a, b in pairs)

    def error(results):
        return np.mean(list(map(worst, results, exact)))

    # In half types the two round at different places, and ours must lose no more.
    assert error(ours) <= max(1e-5, 1.5 * error(theirs))
