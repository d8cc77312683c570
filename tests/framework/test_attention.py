"""scaled_dot_product_attention's masks, layouts and dropout."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import ops

from ms_ops import scaled_dot_product_attention as attend
from tests.harness.arrays import assert_close, normal
from tests.harness.framework import DIFFERENTIATE, Net, array, tensor
from tests.reference import attention as reference

pytestmark = pytest.mark.level0
in_both_modes = pytest.mark.usefixtures("mode")


def _random(*shapes):
    rng = np.random.default_rng(0)
    return [normal(rng, shape, "float32").values for shape in shapes]


@in_both_modes
def test_a_query_that_sees_no_key_gives_zeros():
    mask = ms.Tensor([[True, True, False], [False] * 3])

    def call(query, key, value):
        return attend(query, key, value, mask)

    operands = ops.zeros((2, 4)), ops.zeros((3, 4)), tensor([[1], [2], [6]])
    assert_close(array(Net(call)(*operands)), [[1.5], [0]])
    dquery, dkey, dvalue = Net(DIFFERENTIATE(call))(*operands, ops.ones((2, 1)))
    assert not dquery.asnumpy().any() and not dkey.asnumpy().any()
    assert_close(array(dvalue), [[0.5], [0.5], [0]])


@in_both_modes
def test_a_causal_mask_starts_at_the_first_key():
    def call(query, key, value):
        return attend(query, key, value, is_causal=True)

    out = Net(call)(ops.zeros((2, 4)), ops.zeros((3, 4)), tensor([[1], [2], [6]]))
    assert_close(array(out), [[1], [1.5]])


@in_both_modes
@pytest.mark.parametrize("views", [1, 3])
def test_heads_that_are_transposed_views(views):
    *operands, dout = _random((2, 4, 5, 3), (2, 2, 7, 3), (2, 2, 7, 6), (2, 4, 5, 6))

    def call(*given):
        return attend(*([each.swapaxes(1, 2) for each in given[:views]] + list(given[views:])))

    def stored(arrays):
        return [x.swapaxes(1, 2) if index < views else x for index, x in enumerate(arrays)]

    inputs = list(map(tensor, stored(operands)))
    assert_close(array(Net(call)(*inputs)), reference.forward(*operands, compute=None))
    expected = stored(reference.backward(*operands, dout, compute=None))
    for got, want in zip(Net(DIFFERENTIATE(call))(*inputs, tensor(dout)), expected):
        assert_close(array(got), want)


@in_both_modes
def test_batches_broadcast():
    query, key, value = _random((3, 1, 2, 4, 5), (2, 1, 6, 5), (6, 2))
    wide = (np.broadcast_to(x, (3, 2, 2, *x.shape[-2:])) for x in (query, key, value))
    out = Net(attend)(*map(tensor, (query, key, value)))
    assert_close(array(out), reference.forward(*wide, compute=None))


@in_both_modes
def test_queries_of_no_width_weigh_the_visible_values_alike():
    query, value = tensor(np.zeros((2, 0))), tensor([[1, 2], [3, 6]])

    def call(value):
        return attend(query, query, value, is_causal=True)

    assert_close(array(Net(call)(value)), [[1, 2], [2, 4]])
    assert_close(array(Net(ms.grad(call))(value)), [[1.5, 1.5], [0.5, 0.5]])


@in_both_modes
@pytest.mark.cpu_only
def test_dropout_drops_weights_and_scales_the_rest():
    query, key = _random((2, 40, 3), (2, 50, 3))
    value = np.tile(np.eye(50), (2, 1, 1))

    def call(value):
        out = attend(inputs[0], inputs[1], value, dropout_p=0.25)
        return out.sum(), out

    inputs = tensor(query), tensor(key)
    (_, out), dvalue = Net(ms.value_and_grad(call, has_aux=True))(tensor(value))
    kept = out.asnumpy() != 0
    assert 0.7 < kept.mean() < 0.8
    expected = kept * reference.weights(query, key, None, False, None) / 0.75
    assert_close(array(out), expected)
    assert_close(array(dvalue), np.tile(expected.sum(1)[..., None], 50))


@in_both_modes
@pytest.mark.parametrize(
    ("shapes", "options", "error", "message"),
    [
        ([(3, 2, 4), (2, 5, 4), (2, 5, 4)], {}, ValueError, "heads"),
        ([(2, 4), (5, 3), (5, 4)], {}, ValueError, "key"),
        ([(2, 4), (5, 4), (5, 4), (3, 5)], {}, ValueError, "mask"),
        ([(2, 4), (5, 4), (5, 4)], {"dropout_p": 1.5}, ValueError, "dropout_p must be from 0 to 1"),
    ],
)
def test_bad_arguments(shapes, options, error, message):
    share = options.get("dropout_p", 0.0)

    def call(*operands):
        return attend(*operands, dropout_p=share)

    with pytest.raises(error, match=f"scaled_dot_product_attention: .*{message}"):
        Net(call)(*map(ops.ones, shapes)).asnumpy()
