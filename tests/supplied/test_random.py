"""Random calls: their distributions, and which seed they follow."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import mint, ops

from tests.harness.framework import Net

from .expressions import function_of

COUNT = 20000
#: An expression, and the mean, standard deviation and range of its elements.
IN_BOTH_MODES = [
    ("m.rand(n)", 0.5, 12**-0.5, (0, 0.99999995)),
    ("m.rand((n,), dtype=m_float16)", 0.5, 12**-0.5, (0, 0.9996)),
    ("m.rand_like(x)", 0.5, 12**-0.5, (0, 1)),
    ("m.randn(n // 2, 2)", 0, 1, (-7, 7)),
    ("m.randn_like(x)", 0, 1, (-7, 7)),
    ("m.randint(-2, 3, (n,))", 0, 2**0.5, (-2, 2)),
    ("m.randint_like(x, 2)", 0.5, 0.5, (0, 1)),
    ("m.randperm(n)[: n // 2]", COUNT / 2, COUNT / 12**0.5, (0, COUNT - 1)),
    ("m.normal(3.0, 2.0, (n,))", 3, 2, (-11, 17)),
    ("m.normal(x, 2 * x)", 1, 2, (-13, 15)),
    ("m.bernoulli(x / 5)", 0.2, 0.4, (0, 1)),
    ("m.multinomial(x[:, None] * m.arange(3.0) ** 2, 1)", 1.8, 0.4, (1, 2)),
    ("m.multinomial(m.arange(3.0) ** 2, n, True)", 1.8, 0.4, (1, 2)),
    ("m.multinomial(x[:, None] * m.arange(3.0) ** 2, 2)[:, 1]", 1.2, 0.4, (1, 2)),
    ("F.dropout(x, 0.2)", 1, 0.5, (0, 1.25)),
    ("F.dropout2d(x.reshape(-1, 2, 1, 1) * x[:3], 0.2)[..., 2]", 1, 0.5, (0, 1.25)),
]
EAGER_ONLY = [
    ("x.normal_(3, 2)", 3, 2, (-11, 17)),
    ("x.uniform_(-1, 3)", 1, 4 / 12**0.5, (-1, 3)),
    ("x.uniform(1.0, 2.0)", 1.5, 12**-0.5, (1, 2)),
    ("x.random_(2, 4)", 2.5, 0.5, (2, 3)),
    ("x.bool().random_()", 0.5, 0.5, (0, 1)),
    ("x.bernoulli_(0.2)", 0.2, 0.4, (0, 1)),
    ("x.exponential_(2)", 0.5, 0.5, (1e-30, 20)),
]


def _sampler(text):
    net = Net(function_of([f"n = {COUNT}", f"return {text}"], ["x"], mint))
    return lambda: net(ops.ones(COUNT)).asnumpy().astype(float)


def _check(text, mean, deviation, limits):
    ms.manual_seed(1)
    sample = _sampler(text)
    first, second = sample(), sample()
    assert abs(first.mean() - mean) < 5 * deviation / np.sqrt(first.size)
    assert abs(first.std() / deviation - 1) < 0.05
    assert limits[0] <= first.min() and first.max() <= limits[1]
    assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.05


@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize(("text", "mean", "deviation", "limits"), IN_BOTH_MODES)
def test_distribution(text, mean, deviation, limits):
    _check(text, mean, deviation, limits)


@pytest.mark.parametrize(("text", "mean", "deviation", "limits"), EAGER_ONLY)
def test_distribution_in_place(text, mean, deviation, limits):
    _check(text, mean, deviation, limits)


@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize("call", ["F.dropout(x)", "m.randn(n)"])
def test_two_equal_calls_are_independent(call):
    ms.set_seed(1)
    first, second = _sampler(f"m.stack([{call}, {call}])")()
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.05


@pytest.mark.usefixtures("mode")
def test_a_generator_repeats_its_numbers_and_leaves_the_default_alone():
    def draw(generator):
        def sample():
            return mint.randn(3, generator=generator)

        return Net(sample)().tolist()

    state = ms.get_rng_state().tolist()
    first, again, other = (draw(ms.Generator().manual_seed(seed)) for seed in (7, 7, 8))
    assert first == again != other
    assert ms.get_rng_state().tolist() == state


def test_manual_seed_repeats_the_default_generator():
    def draw():
        ms.manual_seed(7)
        return mint.rand(3).tolist()

    assert draw() == draw() != mint.rand(3).tolist()


@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize("recomputed", [False, True])
def test_dropouts_gradient_has_the_same_mask(recomputed):
    class Squared(ms.nn.Cell):
        def __init__(self):
            super().__init__()
            self.dropout = mint.nn.Dropout(0.5)

        def construct(self, x):
            return self.dropout(x) * x

    net = Squared().set_train()
    if recomputed:
        net.recompute()
    out, gradient = ms.value_and_grad(net)(ops.ones(64))
    assert set(out.tolist()) == {0, 2}
    assert gradient.tolist() == (2 * out).tolist()
