"""In-place calls, on tensors, views and Parameters."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import mint, ops
from mindspore.common.initializer import initializer

import ms_ops

from . import cases
from .expressions import assert_same, in_mint, in_pytorch, inputs_of

_TOLERANCE = 2e-6
#: Each makes `z` of the shape (4, 5) from `base`, which is (2, 4, 5).
INDEXED = ["base[1]", "base[:, :, :][0][:, :]"]
RESHAPED = ["base[0].T.T", "base.view(4, 2, 5)[:, 1]", "base.view(8, 5).narrow(0, 2, 4)"]


def _compare(body, with_gradients):
    names = inputs_of("\n".join(body))
    expected, cotangents, gradients = in_pytorch(body, names)
    wanted = list(gradients) if with_gradients else []
    results, got = in_mint(body, names, cotangents, wanted, "float32")
    for result, want in zip(results, expected):
        assert_same(result, want, 1e-4 if "tanh" in body[-2] else _TOLERANCE)
    for name in wanted:
        assert_same(got[name], gradients[name], 1e-4 if "tanh" in body[-2] else 5 * _TOLERANCE)


@pytest.mark.parametrize("statements", cases.WRITES)
def test_a_write_reaches_the_base_of_any_view(statements):
    for view in (*INDEXED, *RESHAPED):
        _compare(["base = t.clone()", f"z = {view}", *_untracked(statements)], False)


def _untracked(statements):
    detach = "(lambda x: x.detach() if m.__name__ == 'torch' else x)"
    return [statements, f"return {detach}(base), {detach}(z)"]


@pytest.mark.parametrize("statements", cases.WRITES_WITH_GRADIENTS)
def test_gradients_pass_through_a_write(statements):
    _compare(["z = a * 1", statements, "return z"], True)
    _compare(["z = (a * 1).reshape(20).view(4, 5)", statements, "return z"], True)
    for view in INDEXED:
        _compare(["base = t * 1", f"z = {view}", statements, "return base, z"], True)


def test_views_that_were_taken_earlier_follow_each_write():
    body = ["z = a * 1", "row, flat = z[1], z.view(-1)", "z.mul_(b)", "row.add_(v)", "z.mul_(2)"]
    _compare([*body, "return z, row, flat"], False)
    _compare([*body[:3], "z[1].add_(v)", "z.mul_(2)", "return z"], True)


def test_a_gradient_passes_through_a_write_to_a_slice_with_a_step():
    _compare(["z = a * 1", "z[1::2, ::3].mul_(b[:2, :2])", "return z"], True)


@pytest.mark.parametrize("view", ["z[:2]", "z[::2]", "z[::2].T", "z[:, ::2][0]", "z[1:][::2]"])
def test_a_view_that_is_older_than_a_write_has_no_gradient(view):
    body = ["z = a * 1", f"old = {view}", "z.mul_(3)", "return old * old"]
    _compare(body, False)
    with pytest.raises(RuntimeError, match="view"):
        _compare(body, True)


@pytest.mark.parametrize("view", ["z.T", "z.view(-1)", "z.reshape(2, 10)", "z.T[1:]"])
@pytest.mark.parametrize("statement", ["h[::2] = 0", "h[0] = a[1, 1] * 2", "h.mul_(3)"])
def test_a_write_to_a_reshaped_view_inside_grad_is_never_lost(view, statement):
    """By __setitem__ too."""
    body = ["z = a * 1", f"h = {view}", statement]
    _compare([*body, "return h * h"], True)
    with pytest.raises(RuntimeError, match="no gradient through an in-place write"):
        _compare([*body, "return z * z"], True)


def test_an_item_of_a_broadcast_view_is_assigned_alone_inside_grad():
    def function(x):
        rows = (x * 1).broadcast_to((2, 3))
        rows[0] = 0
        return rows

    value, gradient = ms.value_and_grad(function)(mint.ones(3))
    assert (value.tolist(), gradient.tolist()) == ([[0] * 3, [1] * 3], [1] * 3)


def test_a_gradient_reaches_what_is_written_into_a_constant():
    _compare(["z = m.zeros_like(mask * five)", "z.index_add_(0, i, b)", "return z"], True)


def test_a_compiled_function_sees_a_write_to_a_parameter_or_its_data():
    weight = ms.Parameter(initializer("ones", (2, 2)), name="weight")

    @ms.jit
    def read():
        return weight * 1

    weight.data.set_data(initializer(2, (2, 2)))
    assert read().tolist() == [[2, 2], [2, 2]]
    weight.data[1].zero_()
    weight.mul_(3)
    weight[0].copy_(ms.Tensor([4, 5]))
    assert read().tolist() == [[4, 5], [0, 0]]


def test_a_write_may_overlap_its_source():
    x = mint.arange(4.0).reshape(2, 2)
    x.copy_(x.T)
    x[:, 0].copy_(x[0])
    assert x.tolist() == [[0, 2], [2, 3]]


def test_a_clone_is_not_written_with_its_original():
    x = ops.ones(2)
    copies = [x.clone(), mint.clone(x), x.repeat(1), mint.nn.functional.pad(x, (0, 0))]
    copies += [mint.roll(x, 0), mint.cat([x]), mint.stack([x])[0]]
    x.zero_()
    np.testing.assert_array_equal([each.asnumpy() for each in copies], 1)


_F = mint.nn.functional


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (lambda x: _F.batch_norm(x, None, None, training=True), (5, 4)),
        (lambda x: ms_ops.dense(x, ops.ones((3, 4))), (2, 3, 4)),
        (lambda x: ms_ops.dense(x, ops.ones((3, 4))), (4,)),
        (lambda x: ms_ops.dense(x, ops.ones(4)), (2, 3, 4)),
        (lambda x: ms_ops.dense(x, ops.ones((3, 4)), ops.ones(1)), (2, 4)),
        (lambda x: _F.conv1d(x, ops.ones((3, 4, 2))), (2, 4, 5)),
        (lambda x: _F.conv2d(x, ops.ones((3, 4, 2, 2))), (4, 5, 5)),
    ],
    ids=["batch_norm", "dense", "vector", "one row", "one bias", "conv1d", "no batch"],
)
def test_an_activation_writes_into_a_layers_result(layer, shape):
    x = ms.Tensor(np.random.default_rng(1).standard_normal(shape, np.float32))

    def gradient(activation):
        return ms.grad(lambda x: (activation(layer(x)) ** 3).sum())(x).asnumpy()

    np.testing.assert_allclose(gradient(_F.relu_), gradient(_F.relu), 1e-6)
