"""What every kernel rests on, reached through bias_add."""

import concurrent.futures
import ctypes
import ctypes.util
import os
import platform
from pathlib import Path

import numpy as np
import pytest

from tests.harness.arrays import HALVES, Array, assert_same_bits, normal
from tools.libraries import Spec, watch_paths


def _add(backend, x, bias):
    return backend.run("BiasAdd", {}, [x, bias])[0]


@pytest.mark.parametrize("dtype", HALVES)
def test_half_types_widen_exactly_and_round_to_even(backend, dtype):
    bits = np.arange(2**16, dtype=np.uint16)
    x = Array.from_storage((bits.view(dtype) if dtype == "float16" else bits)[None], dtype)
    with np.errstate(invalid="ignore", over="ignore"):
        half_step = np.nan_to_num(np.diff(x.values[0], append=0) / 2, posinf=16, neginf=-16)
        for factor in (0, 0.99, 1, 1.01):
            bias = Array.of(half_step * factor, "float32")
            exact = x.values.astype(np.float32) + bias.storage()
            np.testing.assert_array_equal(
                _add(backend, x, bias).values, Array.of(exact, dtype).values
            )


@pytest.mark.level0
def test_unknown_sizes_and_ranks_pass_through_inference(backend):
    kernel = backend.library.kernels["BiasAdd"]
    header, bias = kernel.header({}, 0, 2, "float16"), Spec((3,), "float32")
    for shape in [(-1, 3), (2, -1, -1), (-2,)]:
        assert kernel.infer([header, Spec(shape, "float16"), bias])[0] == Spec(shape, "float16")


@pytest.mark.level0
@pytest.mark.parametrize(
    ("field", "value", "message"),
    [(1, 99, "format version 99.*upgrade ms_ops"), (2, 5, "vmap may be nested at most 4 deep")],
)
def test_a_header_beyond_the_limits_is_refused(backend, field, value, message):
    kernel = backend.library.kernels["BiasAdd"]
    shape = list(kernel.header({}, 0, 2, "float32").shape)
    shape[field] = value
    with pytest.raises(ValueError, match=message):
        kernel.infer([Spec(tuple(shape), "uint8"), Spec((2, 3), "float32"), Spec((3,), "float32")])


@pytest.mark.level0
def test_a_header_may_have_fewer_options_or_more_that_are_zero(backend):
    kernel, operands = (
        backend.library.kernels["BiasAdd"],
        [Spec(x, "float32") for x in [(2, 3, 4), (3,)]],
    )
    start = kernel.header({}, 0, 2, "float32").shape[: -len(kernel.options)]
    for options in [(), (0,), (0,) * 9]:
        assert kernel.infer([Spec(start + options, "uint8"), *operands])[0] == operands[0]
    with pytest.raises(ValueError, match=r"bias must have shape \(4,\)"):
        kernel.infer([Spec((*start, 1), "uint8"), *operands])
    with pytest.raises(ValueError, match="an option that this library lacks; upgrade ms_ops"):
        kernel.infer([Spec(start + (0,) * 8 + (1,), "uint8"), *operands])


@pytest.mark.level0
@pytest.mark.parametrize(
    ("kernel", "options", "counts"),
    [
        ("GridSample", {"padding_mode": "constant"}, [1, 1, 1, 2]),
        ("GridSample", {"padding_mode": "border"}, [1, 1, 0, 3]),
        ("IntegratedConv", {}, [1, 1, 1, 1, 1]),
        ("MovingAverage", {}, [2, 2, 1]),
        ("QuantileGather", {}, [1, 1, 1, 1, 1, 0]),
        ("WeightedSumInPlace", {}, [1, 3, 1]),
    ],
)
def test_five_inputs_go_to_their_arguments(backend, kernel, options, counts):
    entry = backend.library.kernels[kernel]
    assert [count for _, count in entry.bind(entry.header(options, 0, 5, "float32"))] == counts


@pytest.fixture
def large(cpu_backend):
    rng = np.random.default_rng(0)
    inputs = normal(rng, (8, 16, 4096), "float32"), normal(rng, (16,), "float32")
    return inputs, _add(cpu_backend, *inputs)


def test_calls_from_several_threads_at_once(cpu_backend, large):
    inputs, expected = large
    with concurrent.futures.ThreadPoolExecutor(4) as callers:
        results = list(callers.map(lambda _: _add(cpu_backend, *inputs), range(12)))
    assert_same_bits(results, [expected] * 12)


def test_workers_keep_off_the_callers_core(cpu_backend, large):
    usable = os.sched_getaffinity(0)
    for core in sorted(usable)[:2]:
        try:
            os.sched_setaffinity(0, {core})
            for _ in cpu_backend.variants():
                _add(cpu_backend, *large[0])
        finally:
            os.sched_setaffinity(0, usable)
        tasks = Path("/proc/self/task").iterdir()
        workers = [int(each.name) for each in tasks if (each / "comm").read_text() == "ms_ops\n"]
        assert (usable - {core} or usable) in map(os.sched_getaffinity, workers)


def test_a_forked_child_gets_its_own_workers(cpu_backend, large):
    inputs, expected = large
    for _ in cpu_backend.variants():
        # The parent's workers exist now. The child inherits their pool, but none of the threads.
        _add(cpu_backend, *inputs)
        child = os.fork()
        if child == 0:
            # Where MindSpore has run, the child starts with threads of MindSpore's.
            others = len(os.listdir("/proc/self/task")) - 1
            is_right = np.array_equal(_add(cpu_backend, *inputs).values, expected.values)
            threads = len(os.listdir("/proc/self/task")) - others
            os._exit(min(threads, 2) if is_right else 0)
        wanted = min(cpu_backend.library.handle.ms_ops_get_num_threads(), 2)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == wanted


def test_the_callers_rounding_mode_is_ignored_and_kept(cpu_backend, large):
    inputs, expected = large
    kernel, (given, made) = (
        cpu_backend.library.kernels["BiasAdd"],
        cpu_backend.specs("BiasAdd", {}, inputs),
    )
    arrays = [*(each.storage() for each in inputs), np.empty(expected.shape, np.float32)]
    libm = ctypes.CDLL(ctypes.util.find_library("m") or "libm.so.6")
    toward_zero = 0xC00 if platform.machine() == "x86_64" else 0xC00000
    assert libm.fesetround(toward_zero) == 0
    try:
        kernel.run(given + made, [0, *(each.ctypes.data for each in arrays)])
        still_toward_zero = np.float32(1) + np.float32(1e-7) == 1
    finally:
        libm.fesetround(0)
    assert still_toward_zero
    np.testing.assert_array_equal(arrays[-1], expected.values)


@pytest.mark.parametrize(("columns", "kinds"), [(1023, 1), (1024, 2)])
def test_large_calls_try_each_kind_of_store_and_keep_to_one(cpu_backend, columns, kinds):
    """From 16 MB read and written. Trials start at calls 0, 32, 64 and 256."""
    rng = np.random.default_rng(0)
    inputs = normal(rng, (2048, columns), "float32"), normal(rng, (columns,), "float32")
    x, bias = (each.storage() for each in inputs)
    out = np.empty_like(x)
    given, made = cpu_backend.specs("BiasAdd", {}, inputs)
    cpu_backend.activate()
    taken = []
    for _ in range(256):
        with watch_paths(cpu_backend.library) as log:
            addresses = [0, *(each.ctypes.data for each in (x, bias, out))]
            cpu_backend.library.kernels["BiasAdd"].run(given + made, addresses)
        taken.append(log.taken[-1])
    for start, end in [(0, 32), (32, 64), (64, 256)]:
        assert len(set(taken[start : start + 6])) == kinds
        assert len(set(taken[start + 6 : end])) == 1
    np.testing.assert_array_equal(out, x + bias)
