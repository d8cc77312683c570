"""The references of bias_add, dense and weighted_sum, and so gelu's, against PyTorch."""

import pytest

from tests.cases import bias_add, dense, weighted_sum
from tests.harness.operator import Case
from tests.oracle.compare import assert_agrees, torch

ACTIVATIONS = {
    None: lambda z: z,
    "relu": torch.nn.functional.relu,
    "gelu": lambda z: torch.nn.functional.gelu(z, approximate="tanh"),
    "gelu_erf": torch.nn.functional.gelu,
    "silu": torch.nn.functional.silu,
}


def _compare(module, oracle, shapes, **options):
    activate = ACTIVATIONS[options.get("activation")]
    case = Case("oracle", tuple(shapes), options)
    assert_agrees(module.OPERATOR, case, lambda *leaves: activate(oracle(*leaves)))


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_bias_add(activation):
    _compare(bias_add, lambda x, bias: x + bias[:, None], [(2, 3, 4), (3,)], activation=activation)
    _compare(bias_add, torch.add, [(2, 3, 4), (4,)], activation=activation, data_format="NHWC")


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("batch", [(), (2, 5)], ids=str)
def test_dense(activation, batch):
    _compare(dense, torch.nn.functional.linear, [(*batch, 4), (3, 4), (3,)], activation=activation)


@pytest.mark.parametrize("count", [1, 5])
def test_weighted_sum(count):
    def oracle(*leaves):
        return sum(x * weight for x, weight in zip(leaves, leaves[-1]))

    _compare(weighted_sum, oracle, [*[(3, 4)] * count, (count,)])
