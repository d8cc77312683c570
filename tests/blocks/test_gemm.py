"""What the block product offers beyond dense's use of it: a scale, accumulation, a packing hook."""

import ctypes

import numpy as np
import pytest

from tests.harness.arrays import Array, assert_close, normal
from tests.harness.backends import all_backends
from tools.libraries import library_path

# The number of a gemm::Method, and whether B comes through the hook.
WAYS = {"panels": (0, False), "hook": (0, True), "dots": (1, False), "swapped_panels": (2, False)}


@pytest.mark.level0
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("instruction_set", [each.name for each in all_backends() if each.is_cpu])
def test_a_scaled_product_is_added_to_the_output(instruction_set, way):
    accumulate = ctypes.CDLL(str(library_path(f"blocks_{instruction_set}"))).accumulate
    matrix, rng = np.ctypeslib.ndpointer(np.float32, 2), np.random.default_rng(0)
    accumulate.argtypes = [
        *[ctypes.c_int] * 4,
        matrix,
        matrix,
        ctypes.c_float,
        ctypes.c_bool,
        matrix,
    ]
    method, by_hook = WAYS[way]
    # The last two have several kc, and several float64 chunks.
    for m, n, k in [(1, 1, 1), (13, 70, 33), (20, 129, 300), (7, 19, 5000)]:
        a, b, start = (normal(rng, shape, "float32") for shape in [(m, k), (n, k), (m, n)])
        out = start.storage().copy()
        accumulate(method, m, n, k, a.storage(), b.storage(), -0.375, by_hook, out)
        expected = -0.375 * a.values @ b.values.T + start.values
        assert_close(Array.of(out, "float32"), expected, f"{m}x{n}x{k}")
