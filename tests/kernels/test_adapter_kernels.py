"""The kernels that only the adapters call, and which so have no row in the case table."""

import numpy as np
import pytest

from tests.harness.arrays import FLOATS, Array, assert_close, assert_same_bits, normal
from tests.harness.operator import KernelCall
from tests.reference import llama

pytestmark = [pytest.mark.level0, pytest.mark.parametrize("dtype", FLOATS)]


@pytest.mark.parametrize(
    ("batch", "tables", "length", "heads", "width"),
    [(2, 1, 5, 3, 6), (3, 3, 7, 2, 70), (0, 1, 3, 2, 4)],
)
def test_rotary_embedding(backend, dtype, batch, tables, length, heads, width):
    rng = np.random.default_rng(0)
    x, dout = (normal(rng, (batch, length, heads * width), dtype) for _ in range(2))
    cos, sin = (normal(rng, (tables, length, width), dtype) for _ in range(2))
    out = llama.rotary(x.values, cos.values, sin.values)
    dx, *dtables = llama.rotary_gradients(x.values, cos.values, sin.values, dout.values)
    for is_transposed, given, other, expected in [(False, x, dout, out), (True, dout, x, dx)]:
        options = {"is_transposed": is_transposed}
        backend.check(KernelCall("Rotary", options, [given, cos, sin], [expected]))
        backend.check(KernelCall("RotaryTablesGrad", options, [given, cos, sin, other], dtables))


@pytest.mark.parametrize("shape", [(2, 3), (2, 5, 3, 7), (2, 70, 9, 11), (1, 16, 32), (2, 0, 3)])
def test_moving_the_channels(backend, dtype, shape):
    x = normal(np.random.default_rng(0), shape, dtype)
    moved = Array(np.moveaxis(x.values, 1, -1), dtype)
    for to_last, given, expected in [(True, x, moved), (False, moved, x)]:
        (got,) = backend.run("MoveChannels", {"to_last": to_last}, [given], misaligned=to_last)
        np.testing.assert_array_equal(got.values, expected.values, strict=True)


def _check_half(backend, kernel, reference, x, numbers, operands):
    expected = reference(x.values, *numbers, *(each.values for each in operands))
    inputs, first = [x, *(Array.of(each, "float64") for each in numbers), *operands], None
    for _ in backend.variants():
        results = backend.run(kernel, {}, inputs)
        for got, want in zip(results, expected if isinstance(expected, tuple) else [expected]):
            assert_close(got, want, kernel)
        first = first or results
        assert_same_bits(first, results, kernel)


def _matrices(rng, dtype, *shapes):
    return [Array.of(rng.standard_normal(shape) / shape[-1] ** 0.5, dtype) for shape in shapes]


@pytest.mark.parametrize(("batch", "width", "hidden"), [(1, 7, 5), (3, 130, 333), (8, 64, 1500)])
def test_a_gated_mlp_for_one_token(cpu_backend, dtype, batch, width, hidden):
    rng = np.random.default_rng(0)
    x, scales = normal(rng, (batch, 1, width), dtype), normal(rng, (width,), dtype)
    weights = _matrices(rng, dtype, (hidden, width), (hidden, width), (width, hidden))
    _check_half(cpu_backend, "DecodeGatedMlp", llama.mlp_half, x, [0.1], [scales, *weights])


@pytest.mark.parametrize(
    ("batch", "tables", "heads", "key_heads", "head_width", "past", "has_biases"),
    [(1, 1, 2, 2, 4, 0, False), (3, 3, 6, 2, 38, 21, True), (2, 1, 4, 1, 64, 300, False)],
)
def test_attention_for_one_token(
    cpu_backend, dtype, batch, tables, heads, key_heads, head_width, past, has_biases
):
    rng, width = np.random.default_rng(0), 90
    sizes = [each * head_width for each in (heads, key_heads, key_heads)]
    x, scales = normal(rng, (batch, 1, width), dtype), normal(rng, (width,), dtype)
    angles = rng.uniform(0, 6, (tables, 1, head_width))
    cache = [normal(rng, (batch, key_heads, past, head_width), dtype) for _ in range(2)]
    mask = rng.standard_normal((tables, 1, 1, past + 3))
    mask[..., : past // 3] = -np.inf
    given = [Array.of(each, dtype) for each in (np.cos(angles), np.sin(angles), mask)]
    weights = _matrices(rng, dtype, *((each, width) for each in sizes), (width, sizes[0]))
    biases = [normal(rng, (each,), dtype) for each in sizes if has_biases]
    operands = [*given[:2], *cache, given[2], scales, *weights, *biases]
    _check_half(cpu_backend, "DecodeAttention", llama.attention_half, x, [0.1, 0.2], operands)
