"""All the operators in one network."""

import copy
import pickle
import subprocess

import mindspore as ms
import numpy as np
import pytest
from mindspore import amp, ops

import ms_ops
from tests.harness.arrays import assert_close
from tests.harness.framework import Net, array, tensor
from tests.harness.network import Network, frames, loss_gradients
from tests.reference import bias_add as reference

pytestmark = pytest.mark.usefixtures("mode")


@pytest.mark.parametrize("level", ["O1", "O2", "O3", "auto"])
def test_mixed_precision_follows_float32(level, rewriter):
    x = frames(4).half().float()
    expected = loss_gradients(Network())(x)
    found = loss_gradients(amp.auto_mixed_precision(Network(), level))(x)
    for got, want in zip(found, expected):
        assert got.dtype == ms.float32
        # Six layers round to float16, forward and backward.
        assert np.linalg.norm((got - want).asnumpy()) < 0.02 * np.linalg.norm(want.asnumpy())


def test_layers_survive_deepcopy_and_pickle():
    net = Network()
    expected = net(frames(2)).asnumpy()
    twin = copy.deepcopy(net)
    # mindspore.nn.Dense, and so our subclass, cannot be pickled.
    for name in ("conv2d", "conv1d", "blend"):
        setattr(twin, name, pickle.loads(pickle.dumps(getattr(Network(), name))))
    np.testing.assert_array_equal(twin(frames(2)).asnumpy(), expected)


_FOREIGN_KERNEL = """
#include <cstdint>
extern "C" int BiasAdd(int, void** data, int* ranks, int64_t** shapes, const char**, void*, void*) {
  for (int64_t i = 0; i < shapes[0][0] * shapes[0][1]; ++i)
    static_cast<float*>(data[1])[i] = 3 * static_cast<float*>(data[0])[i];
  return ranks[0] != 2;
}
"""


@pytest.fixture(scope="module")
def foreign_triple(tmp_path_factory):
    """Somebody else's operator, whose entry point even has the name of one of ours."""
    library = tmp_path_factory.mktemp("foreign") / "libforeign.so"
    command = ["c++", "-shared", "-fPIC", "-xc++", "-", "-o", library]
    subprocess.run(command, input=_FOREIGN_KERNEL, text=True, check=True)

    def bprop(x, out, dout):
        return (dout * 3,)

    return ops.Custom(f"{library}:BiasAdd", lambda x: x, lambda x: x, "aot", bprop=bprop)


@pytest.mark.level0
@pytest.mark.cpu_only
def test_variants_and_a_foreign_operator_in_one_graph(foreign_triple):
    activations = (None, "relu", "gelu", "silu")

    def variants(x, bias):
        results = [ms_ops.bias_add(x, bias, "NCHW", each) for each in activations]
        results += [ms_ops.median(x, axis, True)[0] + 0 * x for axis in (0, 1)]
        return ops.stack(results + [foreign_triple(x)])

    rng = np.random.default_rng(0)
    x, bias, dout = (
        rng.standard_normal(shape, "f").astype("d") for shape in ((5, 5), 5, (7, 5, 5))
    )
    medians = [np.median(x, axis, keepdims=True) for axis in (0, 1)]
    values = [reference.forward(x, bias, None, activation=each) for each in activations]
    values += [*(each + 0 * x for each in medians), 3 * x]
    dx = sum(
        reference.backward(x, bias, dy, None, activation=a)[0] for dy, a in zip(dout, activations)
    )
    dx += sum((x == medians[i]) * dout[4 + i].sum(i, keepdims=True) for i in (0, 1)) + 3 * dout[6]

    net = Net(variants)
    assert_close(array(net(tensor(x), tensor(bias))), values)
    gradient = ops.GradOperation(sens_param=True)(net)(tensor(x), tensor(bias), tensor(dout))
    assert_close(array(gradient), dx)
