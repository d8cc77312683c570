"""The eager calls that our kernels take over from MindSpore for speed alone."""

import itertools
import pickle

import mindspore as ms
import numpy as np
import pytest
from mindspore import mint

import ms_ops
from ms_ops._runtime import launch, strided
from tests.framework.conftest import launched  # noqa: F401 (a fixture)
from tests.harness import ways
from tests.harness.arrays import Array, assert_close, normal
from tests.harness.framework import Net

from . import test_higher_order, test_values
from .expressions import assert_same, in_mint, in_pytorch, inputs_of

#: Expressions, and a kernel that each must launch. Their signs are __add__, __radd__, __sub__,
#: __mul__, __rmul__, __truediv__, __neg__ and __matmul__.
CASES = {
    "x.permute(0, 2, 3, 1).contiguous(), x[:, 1:3].contiguous()": "StridedCopy",
    "x.transpose(1, 3).reshape(12, -1), m.reshape(t.transpose(0, 2), (5, 8))": "StridedCopy",
    "x.transpose(1, 2).flatten(2), m.flatten(t.transpose(1, 2), 0, 1)": "StridedCopy",
    "v.expand((2, 3, 5)).reshape(6, 5), -t[..., :2]": "StridedCopy",
    "m.cat([t[..., 2:], t[..., :2]], -1), m.roll(x, (1, 2), (1, 2))": "StridedCopy",
    "F.gelu(t.transpose(0, 2)), F.layer_norm(t.transpose(1, 2), (4,), u)": "StridedCopy",
    "t + v, v - t, t - a, u[:, None] * v, t * t[..., :1]": "Arithmetic",
    "t / 3, t / (v * v + 1), v / (t * t + 1), a / (b * b + 1), a / (v[0] * v[0] + 1)": "Arithmetic",
    "a.T + b.T, a.T * 2, 2.5 * a.T, 1 + a.T, a.T - 0.5": "Arithmetic",
    "m.add(t, v), m.sub(t, v), m.mul(v, t), m.div(t, 3), t.div(7)": "Arithmetic",
    "t.add(v), t.sub(a), t.mul(v), m.add(t, v, alpha=2), m.div(t, 0.3, rounding_mode='floor')": (
        "Arithmetic"
    ),
    "m.sum(x, (0, 2)), m.sum(t), x.sum(-1), x.sum(dim=[1, -1], keepdim=True)": "SumToShape",
    "m.mean(x, (2, 3), True), m.mean(t), x.mean(1), x.transpose(0, 3).mean(dim=0)": "SumToShape",
    "F.adaptive_avg_pool2d(x, 1), m.norm(x, 2, (1, 2), True), m.var(t, -1)": "SumToShape",
    "F.silu(x), F.silu(t.transpose(0, 1)), F.silu(4 * a)": "BiasAdd",
    "F.relu6(4 * x), F.hardtanh(a), F.relu6(odd), F.hardtanh(a.round(), -1, 1)": "Hardtanh",
    "m.bmm(t, s), t.bmm(t.transpose(1, 2))": "AttentionScores",
    "t @ c, m.matmul(a, c), a.T @ b": "DenseInputGrad",
    "t @ a.T, a.matmul(b.T)": "Dense",
    "t @ s, x.transpose(2, 3) @ x[..., :5]": "AttentionMixKeys",
    "m.matmul(x, x.transpose(2, 3)), x.transpose(1, 2) @ x.permute(0, 2, 3, 1)": "AttentionScores",
}


#: Taken before any patch.
_RESHAPE = ms.Tensor.reshape


@pytest.fixture
def kernels(monkeypatch, launched):  # noqa: F811
    """Makes the cases' tensors count as large, and gives the names of the kernels that ran."""
    copy = launch.in_order._kernel
    monkeypatch.setattr(strided, "_FEWEST_ELEMENTS", 2)
    monkeypatch.setattr(
        launch.in_order, "_kernel", lambda *given: launched.append("StridedCopy") or copy(*given)
    )
    threads = ms_ops.get_num_threads()
    ms_ops.set_num_threads(2)
    yield launched
    ms_ops.set_num_threads(threads)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-6), ("float64", 1e-12)])
@pytest.mark.parametrize("text", CASES)
def test_values_and_gradients(text, dtype, tolerance, kernels):
    test_values._compare(text, dtype, tolerance)
    assert CASES[text] in kernels


@pytest.mark.parametrize(
    ("text", "kernel"),
    [
        ("x.permute(0, 2, 3, 1).contiguous(), F.gelu(t.transpose(0, 2))", "StridedCopy"),
        ("t + v, v - t, t - a, t * v, t / 3, t / (v * v + 1), v / (t * t + 1)", "SumToShape"),
        ("t @ c, a @ b.T", "Dense"),
        ("m.mean(x, (0, 2)), t.mean(-1), a.mean()", "SumToShape"),
        ("F.silu(x), F.relu6(4 * t)", "Hardtanh"),
        ("t @ s", "AttentionScores"),
    ],
)
def test_second_derivatives(text, kernel, kernels):
    """No two views' gradients meet, since MindSpore's sum of those would lose their history."""
    test_higher_order._compare([f"return {text}"])
    assert kernel in kernels


# MindSpore makes no view of a plain tensor that is not initialised.
@pytest.mark.parametrize("kind", [each for each in ways.KINDS if each != "uninitialised"])
@pytest.mark.parametrize("way", ways.WAYS)
def test_every_way_to_run_them(way, kind, kernels, tmp_path, monkeypatch):
    def function(x, weight, scale):
        rows = mint.reshape(x.swapaxes(0, 1), (6, 4))
        return mint.matmul(mint.flatten(rows.T, 0, 1).view(4, 6) * scale, weight)

    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    shapes = [(2, 3, 4), (6, 5), (6,), (4, 5)]
    *operands, dout = (Array.of(rng.integers(-3, 4, each), "float32") for each in shapes)
    x, weight, scale = (each.values for each in operands)
    columns, slope = x.swapaxes(0, 1).reshape(6, 4).T, dout.values @ weight.T
    out, gradients = ways.run(way, kind, function, operands, dout)
    assert out.dtype == (ms.float16 if way == "to_float" else ms.float32)
    np.testing.assert_array_equal(out.asnumpy(), columns * scale @ weight)
    dx = (slope * scale).T.reshape(3, 2, 4).swapaxes(0, 1)
    expected = dx, (columns * scale).T @ dout.values, (slope * columns).sum(0)
    for got, want in zip(gradients or (), expected):
        np.testing.assert_array_equal(got.asnumpy(), want)


@pytest.mark.parametrize("capture_mode", ["bytecode", "trace"])
def test_a_captured_graph_reads_each_calls_own_views(capture_mode, kernels, monkeypatch):
    def function(x):
        return ms_ops.bias_add(x.T.contiguous() / 2, x.sum(1)) + x.sum(1)

    compiled = ways.captured(function, capture_mode, monkeypatch)
    for seed in range(3):
        x = np.random.default_rng(seed).integers(-9, 9, (3, 4)).astype(np.float32)
        np.testing.assert_array_equal(compiled(ms.Tensor(x)).asnumpy(), x.T / 2 + 2 * x.sum(1))


def test_the_bytecode_tracer_still_compiles_the_methods(monkeypatch):
    def function(x):
        return (x * 2).reshape(-1).view(2, 6).flatten().add(1).contiguous().mean(0)

    assert ways.captured(function, "bytecode", monkeypatch)(mint.ones((3, 4))).item() == 3
    assert ms._c_expression.get_code_extra(function)["stat"] == "GRAPH_CALLABLE"


@pytest.mark.parametrize("transpose_b", [False, True])
def test_the_primitives(transpose_b, kernels):
    def function(x):
        rows = ms.ops.Reshape()(x.swapaxes(1, 2), (2, 8, 2)).reshape(2, 4, 4)
        return ms.ops.BatchMatMul(transpose_b=transpose_b)(rows, x.swapaxes(1, 2))

    x = np.arange(32, dtype=np.float32).reshape(2, 4, 4)
    out = function(ms.Tensor(x)).asnumpy()
    np.testing.assert_array_equal(out, x.swapaxes(1, 2) @ (x if transpose_b else x.swapaxes(1, 2)))
    assert kernels[0] == "StridedCopy" and kernels[-1].startswith("Attention")


def test_mixed_precision_casts_as_without_the_kernels(kernels):
    net, x = Net(lambda x: x @ x.T), mint.ones((3, 4))
    ms.amp.auto_mixed_precision(net, "auto", ms.float16)(x)
    narrowed = Net(lambda x: (x + x[0], x / 2, x @ x.T)).to_float(ms.float16)(x)
    assert [each.dtype for each in narrowed] == [ms.float16] * 3
    assert not {"Dense", "Arithmetic"} & set(kernels)


@pytest.mark.parametrize(
    "call",
    ["t + v", "t * v", "t / 3", "t.mean(1)", "t @ c", "t @ s", "t.transpose(0, 1).contiguous()"],
)
def test_a_write_to_the_result(call, kernels):
    body = [f"z = {call}", "z.mul_(3)", "z[0] = 1", "return z * z"]
    _compare_gradients(body, inputs_of(call), inputs_of(call))


@pytest.mark.parametrize(
    "call",
    [
        "h / 2",
        "h * m.ones_like(v)",
        "h / m.ones_like(v)",
        "h @ m.ones_like(c)",
        "h @ m.ones_like(s)",
        "h + v",
    ],
)
def test_a_write_to_an_operand_that_no_gradient_reads(call, kernels):
    body = ["h = t * 1", f"z = {call}", "h.add_(1)", "return z * z, h"]
    _compare_gradients(body, inputs_of(f"t, {call}"), ["t"])


def _compare_gradients(body, names, wanted):
    expected, cotangents, gradients = in_pytorch(body, names)
    results, got = in_mint(body, names, cotangents, wanted, "float64")
    for found, want in [(results[0], expected[0]), *((got[x], gradients[x]) for x in wanted)]:
        assert_same(found, want, 1e-12)


def test_a_cell_that_stores_them_can_be_pickled():
    net = ms.nn.SequentialCell()
    net.functions = (mint.matmul, mint.bmm, mint.mean, mint.mul, mint.flatten)
    assert pickle.loads(pickle.dumps(net)).functions == net.functions


def test_relu6_under_vmap():
    def gated(row):
        return mint.nn.functional.relu6(row) * row

    x = np.arange(-6, 18, dtype=np.float32).reshape(2, 3, 4) / 2
    slopes = ms.vmap(ms.grad(gated), 1, 1)(ms.Tensor(x))
    np.testing.assert_array_equal(slopes.asnumpy(), x.clip(0, 6) + x * ((x > 0) & (x < 6)))


def test_a_reshape_is_a_view_wherever_mindspores_is(kernels):
    base = mint.ones((2, 3, 1, 4, 2)) * 1
    shapes = [(48,), (-1, 2), (2, 24), (6, 8), (4, 12), (3, 2, 2, 4), (8, 1, 6), (2, 2, 2, 6)]
    views = [base.permute(order) for order in itertools.permutations(range(5))]
    views += [mint.ones((4, 24))[:, ::2], mint.ones((6, 16))[:, :8], base[0].expand(base.shape)]
    for view, shape in itertools.product(views, shapes):
        theirs = _RESHAPE(view, shape)
        is_view = theirs.untyped_storage().data_ptr() == view.untyped_storage().data_ptr()
        assert strided.reshape_copies(view, shape) != is_view, (view.stride(), shape)


def test_bad_calls_raise_mindspores_errors(kernels):
    x = mint.ones((3, 4))
    for call in (lambda: x + x.T, lambda: x @ x, lambda: x.T.reshape(5, -1)):
        with pytest.raises((ValueError, RuntimeError), match="For"):
            call().asnumpy()
    assert kernels == []


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_large_views_outlive_their_kernels_and_follow_writes(dtype):
    """Nothing else keeps each base, so the next one takes its memory."""
    values = normal(np.random.default_rng(0), (3, 512, 600), dtype).values
    zeros, results = mint.zeros(512), []
    for step in range(6):
        base = ms.Tensor(values, getattr(ms, dtype)).float()
        base.mul_(2**step)
        base = launch.cast(base, getattr(ms, dtype))
        results += [ms_ops.bias_add(x, zeros) for x in (base[1:], base.transpose(0, 2)[7:])]
        del base
    for step, (in_order, transposed) in enumerate(zip(results[::2], results[1::2])):
        for got, want in [(in_order, values[1:]), (transposed, values.T[7:])]:
            assert_close(Array(got.float().asnumpy().astype(float), dtype), want * 2**step)
