"""Eager gradients of the supplied calls that take another way on each device target."""

import mindspore as ms
import pytest
from mindspore import mint, ops

import ms_ops
from tests.harness.framework import TARGET, run_python, tensor
from tests.supplied.conftest import patched  # noqa: F401 (a fixture)


def _twice(x):
    z = x * 1
    return z.mul_(3).add_(x)


def _a_view_that_is_used_before(x):
    z = x * 1
    doubled = z.view(-1) * 2
    return doubled.view(1, 2) + z.mul_(2)


def _a_view_that_is_taken_after(x):
    return (x * 1).mul_(4).T.T


def _into_a_constant(x):
    return tensor([[0, 0]]).add_(x, alpha=4)


def _into_a_reshaped_tensor(x):
    return (x.view(-1) * 1).view(1, 2).mul_(4)


@pytest.mark.parametrize(
    "quadruple",
    [
        _twice,
        _a_view_that_is_used_before,
        _a_view_that_is_taken_after,
        _into_a_constant,
        _into_a_reshaped_tensor,
    ],
)
def test_a_gradient_passes_through_a_write(quadruple):
    out, gradient = ms.value_and_grad(quadruple)(tensor([[1, 2]]))
    assert (out.tolist(), gradient.tolist()) == ([[4, 8]], [[4, 4]])


_REFUSALS = """
import sys, mindspore as ms, ms_ops, pytest
ms.set_device(sys.argv[1])
ms.device_context.cpu.op_tuning.threads_num(1)
ms_ops.patch()
VIEW, SAVED = "no gradient through an in-place write", "modified by an inplace operation"
for reason, statements in [
    (VIEW, "z = x * 1; y = z.view(-1); z.mul_(3)"),
    (VIEW, "z = x * 1; y = z[1]; z.mul_(3)"),
    (VIEW, "z = x * 1; y = z.T; z.zero_()"),
    (VIEW, "z = x * 1; z.mul_(3); y = z.view(-1); z.add_(x)"),
    (VIEW, "z = ms.ops.zeros((2, 2)); y = z.view(-1); z.add_(x)"),
    (VIEW, "y = x * 1; y.view(-1).mul_(3)"),
    (SAVED, "z = x * 1; y = z * z; z.mul_(3)"),
    (SAVED, "z = x * 1; y = ms_ops.gelu(z); z.mul_(3)"),
    (SAVED, "z = x * 1; z.mul_(2).mul_(2); y = z * z; z.mul_(3)"),
    (SAVED, "z = ms.ops.ones((2, 2)); y = x * z; z.mul_(3)"),
    (SAVED, "z = ms.ops.ones((2, 2)); y = x * z; z[0].zero_()"),
    (VIEW, "y = x * 1; y.T.mul_(3)"),
]:
    def loss(x):
        scope = {"ms": ms, "ms_ops": ms_ops, "x": x}
        exec(statements, scope)
        return scope["y"] * 1
    print(statements, file=sys.stderr)
    with pytest.raises(RuntimeError, match=reason):
        ms.grad(loss)(ms.ops.ones((2, 2))).asnumpy()
"""


def test_a_gradient_that_a_write_would_spoil_is_refused():
    """In another process, since an error inside `grad` breaks MindSpore's later indexing."""
    finished = run_python("-c", _REFUSALS, TARGET)
    assert finished.returncode == 0, finished.stderr[-2000:]


def test_an_unrecorded_write_leaves_the_gradient_of_our_own_call():
    weight = ms.Parameter(tensor([[3]]), name="weight")

    def function(x):
        y = ms_ops.dense(x, weight)
        weight.mul_(2)
        return y

    assert (ms.grad(function)(tensor([[1]])).item(), weight.item()) == (3, 6)


@pytest.mark.parametrize(
    "sum_of_rows",
    [
        lambda x: mint.sum(x, 1),
        lambda x: mint.einsum("ij->i", x),
        lambda x: mint.mv(x, ops.ones(2)),
    ],
    ids=["sum", "einsum", "mv"],
)
def test_a_second_derivative(sum_of_rows):
    def square(x):
        rows = sum_of_rows(x * 3) * 1
        return rows * rows

    assert ms.grad(ms.grad(square))(tensor([[1, 2]])).tolist() == [[36, 36]]
