"""Each kernel once on more than 2^31 elements. Takes minutes and 16 GB, so it runs when asked."""

import ctypes
import math
import mmap
import os

import numpy as np
import pytest

from tests.cases import examples
from tests.harness.arrays import Array, assert_close, storage_type
from tests.harness.backends import Spec, all_backends

# No other axis of an example has this size, so it marks the operands that have the batch.
BATCH = 23
# A piece of this many copies fills whole pages.
COPIES_PER_PIECE = mmap.PAGESIZE
_MAP_FIXED = 0x10


def _repeated(array, pieces):
    """`array` many times over, as one piece of memory mapped again and again."""
    piece = np.tile(array.ravel(), COPIES_PER_PIECE)
    whole = np.frombuffer(mmap.mmap(-1, piece.nbytes * pieces), np.uint8)
    with open(os.memfd_create("piece"), "wb") as file:
        file.write(piece.tobytes())
        file.flush()
        for index in range(pieces):
            place = ctypes.c_void_p(whole.ctypes.data + index * piece.nbytes)
            flags = mmap.MAP_SHARED | _MAP_FIXED
            size, offset = ctypes.c_size_t(piece.nbytes), ctypes.c_long(0)
            ctypes.CDLL(None).mmap(place, size, mmap.PROT_READ, flags, file.fileno(), offset)
    return whole


@pytest.mark.skipif("MS_OPS_TEST_LONG" not in os.environ, reason="set MS_OPS_TEST_LONG=1")
@pytest.mark.parametrize(("operator", "case"), examples())
def test_more_than_two_to_the_31_elements(operator, case):
    backend = [each for each in all_backends() if each.is_cpu][-1]
    backend.activate()
    case, rng = operator.with_batch(case, BATCH), case.rng()
    inputs = operator.inputs(case, rng, "float16")
    pieces = 2**31 // (inputs[0].values.size * COPIES_PER_PIECE) + 1
    copies = pieces * COPIES_PER_PIECE
    for call in operator.kernel_calls(case, inputs, rng):
        kernel = backend.library.kernels[call.kernel]
        if kernel.written_input >= 0:
            continue
        specs, memory = [], []
        for each in call.inputs:
            batched = each.shape[:1] == (BATCH,)
            specs.append(
                Spec((BATCH * copies, *each.shape[1:]) if batched else each.shape, each.dtype)
            )
            memory.append(_repeated(each.storage(), pieces) if batched else each.storage())
        assert max(math.prod(spec.shape) for spec in specs) > 2**31
        given, made = backend.specs(call.kernel, call.options, specs)
        outputs = [np.zeros(spec.shape, storage_type(spec.dtype)) for spec in made]
        kernel.run(given + made, [0, *(each.ctypes.data for each in memory + outputs)])
        for index, (spec, want) in enumerate(zip(made, call.expected)):
            if want is None:
                continue
            if np.shape(want)[:1] != (BATCH,):
                assert_close(
                    Array.from_storage(outputs[index], spec.dtype), want * copies, call.kernel
                )
                continue
            for copy in (0, copies // 2, copies - 1):
                part = Array.from_storage(outputs[index][copy * BATCH :][:BATCH], spec.dtype)
                assert_close(part, want, f"{call.kernel}, copy {copy}")
        del outputs
