"""The virtual GPU's stand-ins for MindSpore's own kernels, against NumPy."""

import math
import signal

import mindspore as ms
import numpy as np
import pytest
from mindspore import ops

from tests.harness.framework import run_python
from tests.virtual_gpu import card

pytestmark = pytest.mark.skipif(
    not card.IS_MINDSPORES_GPU, reason="runs under `./build.sh virtual`"
)

A, B = np.random.default_rng(0).uniform(-2, 2, (2, 2, 3, 4)).astype(np.float32)


def _assigned(m, a, b):
    if m is np:
        return np.concatenate([b[:1], a[1:]])
    return ops.tensor_scatter_update(a, ms.Tensor([[[0, 0], [0, 1], [0, 2]]]), b[:1])


# Each is written for both libraries.
CHECKS = {
    "arithmetic": lambda m, a, b: (a + b[0]) * a / (b - 7) - a[:, :1] ** 2,
    "comparisons": lambda m, a, b: m.stack([a > b, a < b, a == a, a >= b, a <= b, a != b]),
    "extremes": lambda m, a, b: m.maximum(a, b) - 2 * m.minimum(a, b),
    "functions": lambda m, a, b: m.exp(-a) * m.tanh(a) - m.log(m.sqrt(m.abs(b))) + m.square(b),
    "erf": lambda m, a, b: (np.vectorize(math.erf) if m is np else ops.erf)(a),
    "reductions": lambda m, a, b: a.sum((0, 2)) + b.sum() + a.mean((0, 2)) + a.prod(0).sum(),
    "any": lambda m, a, b: (a > 1).any(1),
    "transpose": lambda m, a, b: m.moveaxis(a, 2, 0) * m.ones_like(a[0, 0, :1]),
    "slices": lambda m, a, b: a[:, 1:, ::2] * 1,
    "split": lambda m, a, b: m.split(m.stack([a, b], 1), 2, 3)[1] * 1,
    "concatenate": lambda m, a, b: (np.concatenate if m is np else ops.cat)([a, b[:, :2]], 1),
    "broadcast": lambda m, a, b: (
        m.broadcast_to(a[:, :1], (5, 2, 3, 4)) * m.tile(b[:1], (5, 2, 1, 1))
    ),
    "rsqrt": lambda m, a, b: (a * a) ** -0.5 if m is np else ops.rsqrt(a * a),
    "cumsum": lambda m, a, b: m.cumsum(a, 1),
    "argmax": lambda m, a, b: m.argmax(a, 1),
    "isnan": lambda m, a, b: m.isnan(a / (a > 0) * (a > 0)),
    "triu": lambda m, a, b: m.triu(a, 1),
    "fill": lambda m, a, b: np.where(b > 0, 2, a) if m is np else a.masked_fill(b > 0, 2.0),
    "gather": lambda m, a, b: (
        np.take_along_axis(a, (b > 0) * 2, 1) if m is np else ops.gather_elements(a, 1, (b > 0) * 2)
    ),
    "assign": _assigned,
    "bitwise": lambda m, a, b: ((a > 0) * 6 & (b > 0) * 3) | (a > 1) * 8,
    "gather_nd": lambda m, a, b: a[1, 2:] if m is np else ops.gather_nd(a, ms.Tensor([[1, 2]])),
    "pad": lambda m, a, b: m.pad(a, ((0, 0), (2, 0), (1, 3)) if m is np else (1, 3, 2, 0)),
    "eye": lambda m, a, b: a + m.eye(3, 4),
    "matmul": lambda m, a, b: m.matmul(a[0], b[0].T) + m.matmul(a, m.moveaxis(b, 1, 2)),
}


@pytest.mark.parametrize("check", CHECKS.values(), ids=CHECKS)
def test_a_stand_in_agrees_with_numpy(check):
    got = check(ops, ms.Tensor(A), ms.Tensor(B)).asnumpy()
    np.testing.assert_allclose(got, check(np, A, B), atol=1e-5)


@pytest.mark.parametrize(
    ("function", "slope"),
    [
        (ops.rsqrt, lambda x: -0.5 * x**-1.5),
        (ops.silu, lambda x: (1 + x / (1 + np.exp(x))) / (1 + np.exp(-x))),
        (lambda x: ops.gather_elements(x, 0, ms.Tensor([1, 1])), lambda x: [0, 2]),
    ],
)
def test_a_stand_in_for_a_gradient(function, slope):
    x = np.float32([0.5, 3])
    got = ms.grad(lambda x: 3 * function(x).sum())(ms.Tensor(x))
    np.testing.assert_allclose(got.asnumpy() / 3, slope(x), rtol=1e-5)


def test_a_kernel_that_is_not_emulated_ends_the_process():
    run = run_python("-c", "from mindspore import ops; print(ops.cumprod(ops.ones(3), 0))")
    assert run.returncode == -signal.SIGABRT
    assert "CumProd<float>" in run.stderr and "is not emulated" in run.stderr
