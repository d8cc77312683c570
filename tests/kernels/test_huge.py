"""Each kernel on a batch that repeats one small case, up to more than 2^31 elements.

That size takes minutes and 16 GB on the CPU, so it runs when MS_OPS_TEST_LONG is set, as
`./build.sh matrix huge` and `./build.sh gpu` do. The small size keeps the test itself working.
"""

import math
import mmap
import os

import numpy as np
import pytest

from tests.cases import on_backends
from tests.harness.arrays import Array, assert_close, storage_type
from tests.harness.backends import all_backends
from tools.libraries import Spec

# No other axis of an example has this size, so it marks the operands that have the batch.
BATCH = 23
# A piece of this many copies fills whole pages.
COPIES_PER_PIECE = mmap.PAGESIZE

# The widest instruction set, and the back ends that run nvcc's code.
BACKENDS = [each for each in all_backends() if each.is_cpu][-1:] + [
    each for each in all_backends() if each.name in ("virtual", "cuda")
]


def _bytes(shape, dtype):
    return math.prod(shape) * storage_type(dtype).itemsize


def _read(allocation, shape, dtype, index=0):
    """The `index`th array of `shape` in the allocation."""
    stored = allocation.read(index * _bytes(shape, dtype), _bytes(shape, dtype))
    return Array.from_storage(stored.view(storage_type(dtype)).reshape(shape), dtype)


def _check_repeated(backend, call, pieces):
    memory, copies = backend.memory, pieces * COPIES_PER_PIECE
    specs = [
        Spec((BATCH * copies, *x.shape[1:]) if x.shape[:1] == (BATCH,) else x.shape, x.dtype)
        for x in call.inputs
    ]
    given, made = backend.specs(call.kernel, call.options, specs)
    needed = sum(_bytes(*spec) for spec in specs + made)
    if backend.name == "cuda" and needed > 0.95 * memory.free_bytes():
        pytest.skip(f"{call.kernel} needs {needed / 1e9:.0f} GB of the card")
    inputs = [
        memory.repeated(np.tile(x.storage().ravel(), COPIES_PER_PIECE).view(np.uint8), pieces)
        if x.shape[:1] == (BATCH,)
        else memory.place(x.storage())
        for x in call.inputs
    ]
    outputs = [memory.allocate(_bytes(*spec)) for spec in made]
    addresses = [0, *(each.address for each in inputs + outputs)]
    backend.library.kernels[call.kernel].run(given + made, addresses, memory.stream)
    for output, spec, want in zip(outputs, made, call.expected):
        if want is None:
            continue
        if np.shape(want)[:1] != (BATCH,):
            assert_close(_read(output, *spec), want * copies, call.kernel)
            continue
        for copy in (0, copies // 2, copies - 1):
            part = _read(output, np.shape(want), spec.dtype, copy)
            assert_close(part, want, f"{call.kernel}, copy {copy}")


@pytest.mark.slow
@pytest.mark.parametrize("least", [1, 2**31], ids=["one-piece", "over-2^31"])
@pytest.mark.parametrize(("operator", "backend"), on_backends(BACKENDS))
def test_a_repeated_batch(operator, backend, least):
    if least > 1 and "MS_OPS_TEST_LONG" not in os.environ:
        pytest.skip("takes minutes or hours; set MS_OPS_TEST_LONG to run it")
    if least > 1 and backend.name == "virtual" and operator.name == "weighted_sum":
        pytest.skip("its seven tensors would take 30 GB of the host's memory")
    backend.activate()
    case = operator.with_batch(operator.case_with_batch_first(), BATCH)
    rng = case.rng()
    inputs = operator.inputs(case, rng, "float16")
    pieces = least // (inputs[0].values.size * COPIES_PER_PIECE) + 1
    for call in operator.kernel_calls(case, inputs, rng):
        if not backend.library.kernels[call.kernel].is_in_place:
            assert any(each.values.size == inputs[0].values.size for each in call.inputs)
            _check_repeated(backend, call, pieces)
