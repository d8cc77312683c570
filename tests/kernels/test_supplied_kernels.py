"""The kernels behind supplied calls, and which so have no row in the case table."""

import numpy as np
import pytest

from tests.harness.arrays import FLOATS, Array, assert_close, assert_same_bits, normal

pytestmark = pytest.mark.level0

VIEWS = {
    "transposed": ((70, 300), lambda x: x.T),
    "channels last": ((2, 3, 37, 41), lambda x: x.transpose(0, 2, 3, 1)),
    "channels first": ((2, 37, 41, 3), lambda x: x.transpose(0, 3, 1, 2)),
    "heads": ((3, 200, 5, 64), lambda x: x.transpose(0, 2, 1, 3)),
    "windows": ((2, 4, 7, 4, 7, 5), lambda x: x.transpose(0, 1, 3, 2, 4, 5)),
    "tiny squares": ((90, 2, 2), lambda x: x.transpose(0, 2, 1)),
    "long slices": ((3, 20_000), lambda x: x[:, :9000]),
    "steps": ((9, 1, 50), lambda x: x[::2, :, ::3]),
    "broadcast": ((4, 1, 5, 1), lambda x: np.broadcast_to(x, (2, 4, 3, 5, 33))),
    "overlapping": ((100,), lambda x: np.lib.stride_tricks.sliding_window_view(x, 40)),
    "one element": ((), lambda x: x),
    "empty": ((3, 4), lambda x: x[:0].T),
}
#: Pairs of shapes. The second broadcasts to the first.
BROADCASTS = [
    ((5, 37), (37,)),
    ((2, 3, 9000), (3, 1)),
    ((3, 4, 50, 70), (3, 1, 50, 1)),
    ((3, 300, 5, 1100), (300, 1, 1100)),
    ((40_000, 3), (1, 3)),
    ((700, 2100), (2100,)),
    ((70_000,), ()),
    ((6, 7), (6, 7)),
    ((), ()),
    ((0, 4), (1, 4)),
]


def _sizes(shape, dtype):
    return Array(np.empty((0, *shape)), dtype)


def _copy(backend, stored, shape, strides, dtype):
    storage = Array.of(stored.reshape(-1).view(np.uint8), "uint8")
    operands = [_sizes(shape, dtype), storage, Array.of(np.array(strides, np.int64), "int64")]
    return backend.run("StridedCopy", {}, operands)[0]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", VIEWS)
def test_copying_a_view(cpu_backend, name, dtype):
    shape, view_of = VIEWS[name]
    stored = normal(np.random.default_rng(0), shape, dtype).storage()
    view = view_of(stored)
    got = _copy(cpu_backend, stored, view.shape, [x // view.itemsize for x in view.strides], dtype)
    np.testing.assert_array_equal(got.storage(), view, strict=True)


@pytest.mark.parametrize("strides", [(4, 2), (5, 1), (-1, 1), (1 << 62, 1 << 62)])
def test_a_view_outside_its_storage_is_refused(cpu_backend, strides):
    with pytest.raises(Exception, match="inside its storage"):
        _copy(cpu_backend, np.zeros(12, np.float32), (3, 4), strides, "float32")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shapes", [*BROADCASTS, ((4, 1, 9), (1, 5, 1))], ids=str)
def test_arithmetic_rounds_once(cpu_backend, shapes, dtype):
    rng = np.random.default_rng(0)
    operands = [normal(rng, each, dtype) for each in shapes]
    for operation in ("add", "subtract", "multiply", "divide"):
        for x, other in (operands, operands[::-1]):
            (got,) = cpu_backend.run("Arithmetic", {"operation": operation}, [x, other])
            expected = getattr(np, operation)(x.storage(), other.storage())
            np.testing.assert_array_equal(got.storage(), expected, strict=True)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("shape", "kept"), BROADCASTS, ids=str)
def test_summing_to_a_shape(cpu_backend, shape, kept, dtype):
    x = Array.of(1 + np.random.default_rng(0).standard_normal(shape), dtype)
    padded = (1,) * (len(shape) - len(kept)) + kept
    axes = tuple(axis for axis, size in enumerate(padded) if size == 1)
    operands = [x, _sizes(kept, dtype)]
    results = [cpu_backend.run("SumToShape", {}, operands) for _ in cpu_backend.variants()]
    assert_close(results[0][0], x.values.sum(axes).reshape(kept))
    for each in results[1:]:
        assert_same_bits(results[0], each)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("size", [0, 9, 40_001])
def test_hardtanh_keeps_nan_and_has_no_slope_at_its_limits(cpu_backend, size, dtype):
    values = np.resize([np.nan, -np.inf, -2, -1, -0.5, 0, 5.5, 6, np.inf], size)
    x, dout = Array.of(values, dtype), normal(np.random.default_rng(0), (size,), dtype)
    operands = [x, Array.of(-1, "float64"), Array.of(6, "float64")]
    (out,) = cpu_backend.run("Hardtanh", {}, operands)
    (dx,) = cpu_backend.run("Hardtanh", {}, [*operands, dout])
    np.testing.assert_array_equal(out.values, values.clip(-1, 6))
    np.testing.assert_array_equal(
        dx.values, np.where((values <= -1) | (values >= 6), 0, dout.values)
    )
