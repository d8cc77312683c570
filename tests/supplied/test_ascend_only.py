"""The calls that PyTorch spells differently, and the arguments that are refused."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import mint, ops

from tests.harness.framework import Net, run_python

from .cases import INPUTS
from .expressions import assert_same, function_of, inputs_of, tensors_of, torch

_TOLERANCE = 1e-5
_QUERIES, _KEYS = 3, 5
_AHEAD = np.arange(_KEYS) - np.arange(_QUERIES)[:, None]
_HIDDEN = np.array([[0, 1, 0, 0, 1], [1, 0, 0, 1, 0], [0, 0, 0, 1, 1]], bool)
#: Options, and which keys each query then sees.
MASKS = [
    ({}, np.ones_like(_HIDDEN)),
    ({"attn_mask": ms.Tensor(_HIDDEN, ms.uint8)}, ~_HIDDEN),
    ({"attn_mask": ms.Tensor(_HIDDEN), "next_tokens": 0}, ~_HIDDEN & (_AHEAD <= 0)),
    ({"sparse_mode": 2}, _AHEAD <= 0),
    ({"sparse_mode": 3}, _AHEAD <= 2),
    ({"sparse_mode": 4, "pre_tokens": 1, "next_tokens": 0}, (_AHEAD >= 1) & (_AHEAD <= 2)),
]
#: From (batch, heads, length, width).
LAYOUTS = {
    "BNSD": lambda x: x,
    "BSND": lambda x: x.transpose(1, 2),
    "BSH": lambda x: x.transpose(1, 2).flatten(2),
    "SBH": lambda x: x.permute(2, 0, 1, 3).flatten(2),
    "TND": lambda x: x.transpose(1, 2).flatten(0, 1),
}


def _operands():
    """Four query heads share two key heads."""
    random = np.random.default_rng(0)
    shapes = [(2, 4, _QUERIES, 6), (2, 2, _KEYS, 6), (2, 2, _KEYS, 6)]
    return [torch.tensor(random.standard_normal(each), requires_grad=True) for each in shapes]


def _compare_attention(call, layout, mask):
    operands, arrange = _operands(), LAYOUTS[layout]
    expected = torch.nn.functional.scaled_dot_product_attention(
        *operands, torch.tensor(mask), scale=0.3, enable_gqa=True
    )
    expected.sum().backward()
    tensors = [ms.Tensor(arrange(x).detach().float().contiguous().numpy()) for x in operands]
    out, gradients = ms.value_and_grad(Net(call), (0, 1, 2))(*tensors)
    assert_same(out, arrange(expected), _TOLERANCE)
    for gradient, operand in zip(gradients, operands):
        assert_same(gradient, arrange(operand.grad), _TOLERANCE)


@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize(
    ("layout", "options", "seen"),
    [("BNSD", *each) for each in MASKS] + [(each, *MASKS[4]) for each in list(LAYOUTS)[1:]],
)
def test_flash_attention_score(layout, options, seen):
    if layout == "TND":
        options = {**options, "actual_seq_qlen": (3, 6), "actual_seq_kvlen": (5, 10)}

    def call(q, k, v):
        return ops.flash_attention_score(
            q, k, v, 4, scalar_value=0.3, input_layout=layout, **options
        )

    _compare_attention(call, layout, seen)


@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize("pse_type", [0, 1])
def test_speed_fusion_attention(pse_type):
    shift = ms.Tensor(_AHEAD, ms.float32)

    def call(q, k, v):
        return ops.speed_fusion_attention(
            q, k, v, 4, "BSH", pse=shift, scale=0.3, pse_type=pse_type
        )[0]

    _compare_attention(call, "BSH", _AHEAD * (0.3 if pse_type else 1.0))


@pytest.mark.usefixtures("mode")
def test_rms_norm():
    def call(x, gamma):
        return ops.rms_norm(x, gamma, 0.1)

    out, factor = Net(call)(*tensors_of(["t", "v"], "float32"))
    x, gamma = torch.tensor(INPUTS["t"]), torch.tensor(INPUTS["v"])
    assert_same(out, torch.nn.functional.rms_norm(x, (5,), gamma, 0.1), _TOLERANCE)
    assert_same(factor, torch.rsqrt(x.square().mean(-1, True) + 0.1), _TOLERANCE)


REFUSED = {
    "m.rand(2, device='Ascend')": "device must be the device target",
    "m.norm(a, 'nuc')": "only on Ascend",
    "m.linalg.matrix_norm(a, 2)": "only on Ascend",
    "a.scatter_(1, j, 2.0, reduce='multiply')": "only on Ascend",
    "F.pad(t, (1, 1), 'reflect', 2.0)": "takes no value",
    "F.pad(t, (5, 0), 'reflect')": "by 4 at most",
    "F.embedding(n, a)": "an index must be from 0 to 3, got -12",
    "F.cross_entropy(a, i + 2)": "classes from 0 to 4 or ignore_index, got 5",
    "F.mse_loss(a, b, 'average')": "reduction must be one of",
    "F.layer_norm(t, (4,))": r"must end in the shape \(4,\)",
    "F.conv2d(x, k2, None, 2, 'same', 1, 2)": "'same' at stride 1",
    "m.multinomial(v, 1)": "not negative",
    "m.einsum('ij,jk', a, b)": "does not fit the shapes",
    "m.mm(t, c)": "factors must have",
    "i.add_(0.5)": "does not fit",
    "v.add_(a)": "shape",
}


@pytest.mark.parametrize(("text", "message"), REFUSED.items())
def test_what_cannot_be_honoured_is_refused(text, message):
    names = inputs_of(text)
    with pytest.raises((ValueError, TypeError, IndexError), match=message):
        function_of([f"return {text}"], names, mint)(*tensors_of(names, "float32"))


@pytest.mark.parametrize("text", ["F.relu(a, inplace=True)", "m.unique(a)", "F.one_hot(a.long())"])
def test_what_a_graph_cannot_do_is_refused(text):
    with pytest.raises(RuntimeError, match="only in eager mode"):
        ms.jit(function_of([f"return {text}"], ["a"], mint))(*tensors_of(["a"], "float32"))


def test_a_softmax_of_one_element_does_not_spoil_later_gradients():
    """In a new process, since only the first gradient of its kind would."""
    program = """
import mindspore as ms, ms_ops
from mindspore import mint, nn, ops
ms_ops.patch()
forms = [lambda x: mint.softmax(x, -1), mint.nn.Softmax(-1), ops.softmax, lambda x: x.softmax(1)]
forms += [nn.Softmax(), ops.Softmax(), lambda x: nn.Softmin()(-x)]
for size, expected in [(1, (1, [[0]])), (2, (0.5, [[0.25, -0.25]]))]:
    for softmax in forms:
        out, gradient = ms.value_and_grad(lambda x: softmax(x)[0, 0])(ops.ones((1, size)))
        assert (out.item(), gradient.tolist()) == expected, (softmax, gradient)
"""
    finished = run_python("-c", program)
    assert finished.returncode == 0, finished.stderr


def test_the_older_forms_of_methods_stay_mindspores():
    x = ms.Tensor([1.0, 3.0])
    assert (x.var().item(), x.var(axis=0, ddof=1).item(), x.var(dim=0).item()) == (1, 2, 2)
    assert x.scatter_add(ms.Tensor([[1]]), ms.Tensor([4.0])).tolist() == [1, 7]
    assert x.select(x > 2, 10 * x).tolist() == [10, 3]
    assert x.addcdiv(x, x, ms.Tensor(2.0)).tolist() == [3, 5]
    assert ms.Tensor([[0.5, 0.0]]).any(axis=0).tolist() == [True, False]
