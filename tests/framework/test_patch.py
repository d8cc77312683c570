"""patch."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import mint, nn, ops

import ms_ops
from tests.harness.framework import Net, tensor

pytestmark = pytest.mark.level0


def _functions():
    return [ops.gelu, ops.functional.dense, mint.median, mint.nn.functional.linear]


@pytest.mark.usefixtures("mode")
def test_mindspores_names_run_our_kernels():
    """MindSpore has no mint.median or gelu on CPU, and its own gelu is 0 in the tail."""

    def call(x):
        far_left = x[0] - 14
        gelus = ops.gelu(far_left), mint.nn.functional.gelu(far_left), layer(far_left)
        return mint.median(x), ops.median(x, None)[0], ops.dense(x, x[0]), gelus

    layer = nn.GELU(False)
    with ms_ops.patch():
        overall, same, product, gelus = Net(call)(tensor([[4, 1, 3], [2, 6, 5]]))
    assert (overall.item(), same.item(), product.tolist()) == (3, 3, [26, 29])
    for each in gelus:
        np.testing.assert_allclose(each.asnumpy()[0], -7.619853e-23, rtol=1e-5)


@pytest.mark.cpu_only
def test_a_call_that_goes_on_to_a_built_in_does_not_come_back():
    x = ms.Tensor([[1, 2]], ms.int8)
    with ms_ops.patch():
        assert ops.dense(ops.bias_add(x, x[0]), x).tolist() == [[10]]


def test_it_is_undone_by_its_last_block_even_after_an_error():
    originals = _functions()
    assert not any(each.__module__.startswith("ms_ops") for each in originals)
    first, second = ms_ops.patch(), ms_ops.patch()
    with first:
        pass
    assert all(each.__module__.startswith("ms_ops") for each in _functions())
    with pytest.raises(KeyError), second:
        raise KeyError
    assert _functions() == originals
