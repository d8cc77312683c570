"""Eager derivatives of the supplied calls' gradients."""

import ast
import re

import mindspore as ms
import numpy as np
import pytest
from mindspore import mint

from tests.harness.framework import Net, run_python

from . import cases
from .expressions import (
    INPUTS,
    assert_same,
    flattened,
    function_of,
    inputs_of,
    is_differentiated,
    tensors_of,
    torch,
)


def _weights(shape, seed):
    return np.asarray(np.random.default_rng(seed).standard_normal(shape), np.float32)


def _results_in_pytorch(body, names, wanted):
    """The leaves, and by their numbers the results that have a gradient."""
    tensors = {name: torch.tensor(INPUTS[name], requires_grad=name in wanted) for name in names}
    leaves = [tensors[name] for name in wanted]
    results = flattened(function_of(body, names, torch)(*tensors.values()))
    used = {i: x for i, x in enumerate(results) if getattr(x, "requires_grad", False) and x.numel()}
    return leaves, used


def _in_pytorch(body, names, wanted, order):
    leaves, used = _results_in_pytorch(body, names, wanted)
    parts = [x.double() ** order for x in used.values()]
    for level in range(order):
        loss = sum((x * torch.tensor(_weights(x.shape, level))).sum() for x in parts)
        loss = loss + sum(0 * x.sum() ** order for x in leaves)
        parts = torch.autograd.grad(loss, leaves, create_graph=True)
    return used, parts


def _compare(body, order=2):
    """The results' power makes each incoming gradient depend on the inputs."""
    names = inputs_of("\n".join(body))
    wanted = list(filter(is_differentiated, names))
    used, expected = _in_pytorch(body, names, wanted, order)
    case, positions = function_of(body, names, mint), tuple(map(names.index, wanted))

    def powers(*inputs):
        results = flattened(case(*inputs))
        copies = [results[i].float() * 1 for i in used]
        return tuple(x * x if order == 2 else x * x * x for x in copies)

    def differentiated(function, level):
        def weighted(*inputs):
            parts = flattened(function(*inputs))
            return tuple(x * ms.Tensor(_weights(x.shape, level)) for x in parts)

        return ms.grad(weighted, positions)

    derivative = powers
    for level in range(order):
        derivative = differentiated(derivative, level)
    for got, want in zip(flattened(derivative(*tensors_of(names, "float32"))), expected):
        assert_same(got, want, 1e-3 if "float16" in body[-1] else 2e-5)


#: PyTorch's second derivative is NaN at a norm's kink, and drops `scale_grad_by_freq`. MindSpore
#: has none in any mode for its own nearest `interpolate`, and says so.
_HAS_NO_COMPARISON = r"norm\w*\(0 \* a|mask, 0.5|scale_grad_by_freq|interpolate\(x, \(4, 9"


def _has_second_derivative(call):
    names = inputs_of(call)
    wanted = list(filter(is_differentiated, names))
    if not wanted or re.search(_HAS_NO_COMPARISON, call):
        return False
    return bool(_results_in_pytorch([f"return {call}"], names, wanted)[1])


def _calls(text):
    whole = ast.parse(text, mode="eval").body
    calls = map(ast.unparse, whole.elts if isinstance(whole, ast.Tuple) else [whole])
    return ", ".join(filter(_has_second_derivative, calls))


@pytest.mark.parametrize(
    "text", list(filter(None, map(_calls, cases.IN_BOTH_MODES + cases.EAGER_ONLY)))
)
def test_second_derivatives(text):
    _compare([f"return {text}"])


#: MindSpore's gradient of erfinv fails in a nested `grad`.
@pytest.mark.parametrize(
    "statements", [x for x in cases.WRITES_WITH_GRADIENTS if "erfinv" not in x]
)
def test_second_derivatives_through_a_write_to_an_index(statements):
    _compare(["base = t * 1", "z = base[1]", statements, "return base, z"])


def test_an_index_follows_a_write_to_its_base():
    """In a nested `grad`, MindSpore's indexing makes copies."""
    _compare(["z = a * 1", "row = z[1:][0]", "z.mul_(b)", "row.add_(v)", "return z, row"])
    _compare(["z = m.ones_like(a)", "z[1:, ::2].mul_(3)", "return z * a"])


def test_third_derivatives():
    _compare(["return m.sin(a), F.mish(a), m.mm(a, c), m.cat([a, b]), m.sort(a)[0], a[::2]"], 3)


def test_the_softmax_layer():
    x = torch.tensor(INPUTS["a"], requires_grad=True)
    (slope,) = torch.autograd.grad((x.softmax(0) * x).sum(), x, create_graph=True)
    expected, layer = torch.autograd.grad((slope * x).sum(), x)[0], ms.nn.Softmax(0)
    curvature = ms.grad(lambda x: ms.grad(lambda x: layer(x) * x)(x) * x)
    assert_same(curvature(*tensors_of("a", "float32")), expected, 2e-5)


def test_the_fused_attention():
    def square(x, attend):
        out = attend(x[None, None]) * 1
        return out * out

    def fused(q):
        return ms.ops.flash_attention_score(q, q, q, 1, input_layout="BNSD")

    x = torch.tensor(INPUTS["a"], requires_grad=True)
    plain = square(x, lambda q: (q @ q.mT).softmax(-1) @ q)
    (slope,) = torch.autograd.grad(plain.sum(), x, create_graph=True)
    got = ms.grad(ms.grad(lambda x: square(x, fused)))(*tensors_of("a", "float32"))
    assert_same(got, torch.autograd.grad(slope.sum(), x)[0], 2e-5)


def _squared_variance(x):
    variance = mint.var(x)
    return variance * variance


def _curvature_under_recompute(x):
    block = Net(_squared_variance)
    return ms.grad(_first_slope(lambda x: ms.recompute(block, x, use_reentrant=False)))(x)


def _curvature_after_set_grad(x):
    """As in `TrainOneStepCell`, the outer forward pass runs before its `grad` is called."""
    net = Net(_first_slope(_squared_variance)).set_grad()
    net(x)
    return ms.ops.GradOperation()(net)(x)


def _first_slope(function):
    return lambda x: ms.grad(function)(x) * ms.Tensor([1.0, 0.0])


@pytest.mark.parametrize("curvature", [_curvature_under_recompute, _curvature_after_set_grad])
def test_other_ways_to_nest(curvature):
    # The function is (a - b)^4 / 4.
    assert curvature(ms.Tensor([3.0, 1.0])).tolist() == [12, -12]


def test_a_derivative_that_mindspore_loses_is_refused():
    """In another process, since an error inside `grad` breaks MindSpore's later indexing."""
    program = """
import mindspore as ms, ms_ops, pytest
ms_ops.patch()
third = ms.grad(ms.grad(ms.grad(lambda x: ms.mint.logsumexp(x, 1, True) * x)))
with pytest.raises(RuntimeError, match="no higher derivative through .*mindspore.jit"):
    third(ms.ops.rand((2, 3))).asnumpy()
"""
    finished = run_python("-c", program)
    assert finished.returncode == 0, finished.stderr


def test_a_vjp_of_a_vjp():
    def product(x, m):
        return m.logsumexp(x, 1) * m.var(x, 1)

    x, direction = _weights((4, 6), 0), _weights((4, 6), 1)
    _, expected = torch.autograd.functional.vhp(
        lambda x: product(x, torch).sum(), *(torch.tensor(each).double() for each in (x, direction))
    )

    def gradient(x):
        return ms.vjp(lambda x: product(x, mint), x)[1](mint.ones(4))[0]

    assert_same(ms.vjp(gradient, ms.Tensor(x))[1](ms.Tensor(direction))[0], expected, 1e-5)
