"""Each supplied call's values, types and gradients."""

import re
from pathlib import Path

import mindspore as ms
import numpy as np
import pytest
from mindspore import mint

from ms_ops._switching import supplied
from tests.harness.framework import Net

from . import cases
from .expressions import (
    assert_same,
    flattened,
    function_of,
    in_mint,
    in_pytorch,
    inputs_of,
    tensors_of,
)

#: MindSpore's float32 exp and log are off by up to 1e-6 of their own, and a case chains several.
FLOAT32 = 1e-5


def _type_names(results):
    return [str(getattr(x, "dtype", "")).lower().rpartition(".")[2] for x in results]


def _compare(text, dtype, tolerance):
    body, names = [f"return {text}"], inputs_of(text)
    expected, cotangents, gradients = in_pytorch(body, names)
    results, got = in_mint(body, names, cotangents, list(gradients), dtype)
    types = _type_names(in_pytorch(body, names, dtype)[0])
    assert _type_names(results) == types
    coarsest = max(tolerance, FLOAT32 * ("float32" in types), 1e-3 * ("float16" in types))
    for result, want in zip(results, expected):
        assert_same(result, want, coarsest)
    for name, want in gradients.items():
        assert_same(got[name], want, coarsest)


@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize("text", cases.IN_BOTH_MODES)
def test_float32(text):
    _compare(text, "float32", FLOAT32)


@pytest.mark.parametrize("text", cases.EAGER_ONLY)
def test_float32_eagerly(text):
    _compare(text, "float32", FLOAT32)


def _has_kernels_in_float64(text):
    return not re.search("F.fold", text)


@pytest.mark.parametrize("text", list(filter(_has_kernels_in_float64, cases.IN_BOTH_MODES)))
def test_float64(text):
    _compare(text, "float64", 1e-12)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_types_compute_in_float32_and_round_once(dtype):
    text = (
        "F.layer_norm(t, (5,), v, w), F.log_softmax(t, 1), F.cross_entropy(a, labels), m.var(t), "
        "F.embedding(j, a, 0), F.conv2d(x, k2, u, groups=2), F.pad(t, (1, 1), 'reflect'), "
        "m.stack([a, b]), m.topk(a, 2)[0], F.avg_pool2d(x, 2), m.cumsum(t, 1), m.mm(a, c), "
        "m.einsum('bij,bjk', t, s), F.softplus(a), F.interpolate(x, 3, mode='bicubic'), "
        "F.batch_norm(x, None, None, u, u, True), m.full_like(a, 0.1), m.clone(a), m.norm(t), "
        "m.baddbmm(u[:3], t * 256, s * 256, alpha=1e-3), m.addcmul(a, a * 256, b * 256, value=1e-3)"
    )
    names = inputs_of(text)
    case, halves = function_of([f"return {text}"], names, mint), tensors_of(names, dtype)
    wide = case(*(x.float() if x.is_floating_point() else x for x in halves))
    for got, want in zip(flattened(case(*halves)), wide):
        assert _type_names([got]) == [dtype]
        assert got.float().tolist() == want.astype(got.dtype).float().tolist()


@pytest.mark.usefixtures("mode")
def test_to_float_narrows_only_the_result():
    text = "F.layer_norm(t * 256, (5,)), F.normalize(t * 256), F.mish(a * 4), m.argmax(a, 1)"
    case, halves = function_of([f"return {text}"], ["a", "t"], mint), tensors_of("at", "float16")
    results = Net(case).to_float(ms.float16)(*(each.float() for each in halves))
    assert [each.tolist() for each in results] == [each.tolist() for each in case(*halves)]
    assert _type_names(results) == ["float16"] * 3 + ["int64"]


@pytest.mark.parametrize(
    "text",
    [
        "m.cat([a, a], 1), m.stack([a, a]), m.select(a, 1, 0), m.sum(a, 0), m.split(a, 2, 1)[0]",
        "F.nll_loss(a, i), F.cross_entropy(a, i), F.embedding(i, a), F.layer_norm(a, (5,))",
        "F.batch_norm(a, None, None, training=True), m.topk(a, 2)[0], m.cumsum(a, 0)",
        "m.repeat_interleave(a, 2, 0), m.zeros_like(a), m.ones_like(a), m.arange(a.shape[0])",
        "m.clone(a), m.argmax(a, 0), m.index_select(a, 0, i), F.pad(a, (1, 1)), F.dropout(a, 1.0)",
    ],
)
def test_a_dynamic_batch(text):
    case, tensors = function_of([f"return {text}"], ["a", "i"], mint), tensors_of("ai", "float32")
    signature = (
        ms.Tensor(shape=[None, 5], dtype=ms.float32),
        ms.Tensor(shape=[None], dtype=ms.int64),
    )
    results = ms.enable_dynamic(a=signature[0], i=signature[1])(ms.jit(case))(*tensors)
    for got, want in zip(results, in_pytorch([f"return {text}"], ["a", "i"])[0]):
        assert_same(got, want, FLOAT32)


def test_float64_is_sorted_in_float64():
    assert mint.argsort(ms.Tensor(np.array([1 + 2e-12, 1, 1 + 1e-12]))).tolist() == [1, 2, 0]


def test_every_supplied_function_and_method_has_a_case():
    folder = Path(__file__).parent
    text = "".join(each.read_text() for each in folder.glob("*.py"))

    def name_of(row):
        """For a part of a layer or a primitive, the class's."""
        parts = row.path.replace("()", "").split(".")
        return parts[-2] if parts[0] != "Tensor" and parts[-2][0].isupper() else parts[-1]

    tested = {row.stand_in for row in supplied.TABLE if re.search(rf"\b{name_of(row)}\b", text)}
    assert [row.path for row in supplied.TABLE if row.stand_in not in tested] == []
