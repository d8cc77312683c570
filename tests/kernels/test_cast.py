"""The conversions between float types, which have no public function and so no row of cases."""

import itertools

import numpy as np
import pytest

from tests.harness.arrays import FLOATS, HALVES, Array

KERNELS = dict(zip(FLOATS, ("CastToFloat16", "CastToBFloat16", "CastToFloat32", "CastToFloat64")))


def _finite_halves(dtype):
    """Every one from 0 upwards, then the power of two at which the type overflows."""
    bits = np.arange(0x7C00 if dtype == "float16" else 0x7F80, dtype=np.uint16)
    values = Array.from_storage(bits.view(dtype) if dtype == "float16" else bits, dtype).values
    return np.append(values, 2 * values[-1] - values[-2])


def _nearest(values, dtype):
    """Rounded once, ties to even. For a half type, by looking up the two neighbours."""
    if dtype not in HALVES:
        return Array.of(values, dtype).values
    table, size = _finite_halves(dtype), np.abs(values)
    above = np.clip(np.searchsorted(table, size), 1, len(table) - 1)
    middle = (table[above - 1] + table[above]) / 2
    chosen = above - ((size < middle) | ((size == middle) & (above % 2 == 1)))
    rounded = np.where(chosen == len(table) - 1, np.inf, table[chosen])
    return np.where(np.isnan(values), np.nan, np.copysign(rounded, values))


def _check(backend, x, target, **placement):
    (out,) = backend.run(KERNELS[target], {}, [x], **placement)
    expected = _nearest(x.values, target)
    assert out.dtype == target
    np.testing.assert_array_equal(out.values, expected)
    np.testing.assert_array_equal(
        np.signbit(out.values[expected == 0]), np.signbit(x.values[expected == 0])
    )


@pytest.mark.level0
@pytest.mark.parametrize(("source", "target"), list(itertools.permutations(FLOATS, 2)))
def test_every_pair_of_types(backend, source, target):
    rng = np.random.default_rng(0)
    special = [0.0, -0.0, np.inf, -np.inf, np.nan, 1e300, -1e-300, 1e-40, 65519, 65520]
    for count, misaligned in ((0, False), (1, False), (37, True), (4100, False)):
        values = rng.standard_normal(count) * 2.0 ** rng.integers(-30, 30, count)
        values[: len(special)] = special[:count]
        _check(backend, Array.of(values, source), target, misaligned=misaligned)


@pytest.mark.parametrize("source", ["float32", "float64"])
@pytest.mark.parametrize("target", HALVES)
def test_values_at_and_beside_every_tie_are_rounded_once(backend, source, target):
    table = _finite_halves(target)
    ties = ((table[:-1] + table[1:]) / 2).astype(source)
    values = np.concatenate([ties, -np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    _check(backend, Array.of(values, source), target)


def test_vmap_axes(backend):
    x = Array.of(np.arange(30).reshape(2, 3, 5), "bfloat16")
    _check(backend, x, "float32", vmap_axes=2)


@pytest.mark.parametrize(("dtype", "message"), [("int32", "got int32"), ("float32", "already")])
def test_refusals(backend, dtype, message):
    with pytest.raises(TypeError, match=f"cast: input .*{message}"):
        backend.run("CastToFloat32", {}, [Array.of([1], dtype)])
