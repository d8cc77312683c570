"""Each supplied call's values, types and gradients."""

import re
from pathlib import Path

import pytest
from mindspore import mint

from ms_ops._switching import supplied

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
    return not re.search("conv|F.fold|batch_norm.t", text)


@pytest.mark.parametrize("text", filter(_has_kernels_in_float64, cases.IN_BOTH_MODES))
def test_float64(text):
    _compare(text, "float64", 1e-12)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_types_compute_in_float32_and_round_once(dtype):
    text = (
        "F.layer_norm(t, (5,), v, w), F.log_softmax(t, 1), F.cross_entropy(a, labels), m.var(t), "
        "F.embedding(j, a, 0), F.conv2d(x, k2, u, groups=2), F.pad(t, (1, 1), 'reflect'), "
        "m.stack([a, b]), m.topk(a, 2)[0], F.avg_pool2d(x, 2), m.cumsum(t, 1), m.mm(a, c), "
        "m.einsum('bij,bjk', t, s), F.softplus(a), F.interpolate(x, 3, mode='bicubic'), "
        "F.batch_norm(x, None, None, u, u, True), m.full_like(a, 0.1), m.clone(a), m.norm(t)"
    )
    names = inputs_of(text)
    case, halves = function_of([f"return {text}"], names, mint), tensors_of(names, dtype)
    wide = case(*(x.float() if x.is_floating_point() else x for x in halves))
    for got, want in zip(flattened(case(*halves)), wide):
        assert _type_names([got]) == [dtype]
        assert got.float().tolist() == want.astype(got.dtype).float().tolist()


def test_every_supplied_function_and_method_has_a_case():
    folder = Path(__file__).parent
    text = "".join(each.read_text() for each in folder.glob("*.py"))

    def name_of(row):
        """For a part of a layer, the layer's."""
        parts = row.path.replace("()", "").split(".")
        return parts[-2] if parts[0] == "mint" and parts[-2][0].isupper() else parts[-1]

    tested = {row.stand_in for row in supplied.TABLE if re.search(rf"\b{name_of(row)}\b", text)}
    assert [row.path for row in supplied.TABLE if row.stand_in not in tested] == []
