"""The comparison that most tests end in."""

import numpy as np
import pytest

from tests.harness.arrays import FLOATS, TOLERANCES, Array, assert_close

pytestmark = pytest.mark.level0


@pytest.mark.parametrize("dtype", FLOATS)
def test_one_wrong_element_does_not_hide_in_the_norm(dtype):
    want = np.random.default_rng(0).standard_normal(100_000)
    got = Array.of(want, dtype)
    assert_close(got, want)
    got.values[77] += 30 * TOLERANCES[dtype]
    with pytest.raises(AssertionError, match="elements"):
        assert_close(got, want)
