"""The interpreter's counters on known kernels, and what they show of the memory-bound ones."""

import numpy as np
import pytest

from tests.harness.arrays import FLOATS, Array, compute_type
from tests.harness.backends import VirtualBackend
from tests.virtual_gpu import planted_bugs
from tools import virtual_card

pytestmark = [
    pytest.mark.level0,
    pytest.mark.skipif(not virtual_card.IS_BUILT, reason=virtual_card.NOT_BUILT),
]


def _profile(kernel, options, inputs, most_blocks=1000, **placement):
    with virtual_card.profile(most_blocks) as records:
        VirtualBackend().run(kernel, options, inputs, **placement)
    return records


def _ones(shape, dtype="float32"):
    return Array.of(np.ones(shape), dtype)


@pytest.mark.parametrize(("bug", "cycles"), [(None, 16), ("bank_conflict", 8 + 8 * 2)])
def test_a_kernel_whose_counts_are_known(bug, cycles):
    """Eight warps each load 128 bytes, pass them through shared memory, and store them."""
    with virtual_card.profile() as records:
        planted_bugs.run(VirtualBackend("virtual_bugs"), bug)
    (launch,) = records
    assert (launch["blocks"], launch["threads"], launch["atomics"]) == (4, 64, 0)
    assert launch["load_sector_bytes"] == launch["store_sector_bytes"] == 1024
    assert (launch["shared_cycles"], launch["ideal_shared_cycles"]) == (cycles, 16)


def test_a_sample_of_blocks_is_scaled_up_and_narrow_stores_fill_less():
    inputs = [_ones((64, 1024)), _ones(1024)]
    (whole,), (sampled,) = (_profile("BiasAdd", {}, inputs, most) for most in (1000, 4))
    assert whole == sampled
    (misaligned,) = _profile("BiasAdd", {}, inputs, misaligned=True)
    assert misaligned["store_sector_bytes"] >= 4 * misaligned["store_bytes"] == 4 * 2**18


@pytest.mark.parametrize("dtype", FLOATS)
def test_every_store_of_a_memory_bound_kernel_is_16_bytes(dtype):
    x, wide = _ones((4, 2, 1024), dtype), compute_type(dtype)
    bias, relu = _ones(2, wide), {"activation": "relu", "order": 1}
    calls = [
        ("BiasAdd", {}, [x, bias], 1),
        ("BiasAdd", relu, [x, bias], 1),
        ("BiasActivationGrad", relu, [x, bias, x], 1),
        ("WeightedSum", {}, [x, x, bias], 1),
        ("WeightedSumGrad", {}, [x, x, bias, x], 2),
    ]
    for kernel, options, inputs, written in calls:
        launch = _profile(kernel, options, inputs)[0]
        # The bias's gradient adds a store for each channel.
        assert launch["stores"] - written * x.storage().nbytes // 16 in (0, 2), kernel


@pytest.mark.parametrize("shape", [(8, 128, 1024), (2, 3, 5000), (128, 500)], ids=str)
def test_the_bias_gradient_is_one_launch_where_a_block_can_sum_a_channel(shape):
    assert len(_profile("BiasAddGrad", {}, [_ones(shape)], most_blocks=1)) == 1


def _total(counter, records):
    return sum(record.get(counter, 0) for record in records)


def _normal(shape):
    return Array.of(np.random.default_rng(0).standard_normal(shape), "float32")


def test_the_atomics_of_32_channels_fill_their_sectors():
    """One point, far from the edges, in each operator that adds to pixels as a team."""
    point, shapes = (
        Array.of(np.full((1, 1, 1, 1, 1, 2), 0.5), "float32"),
        Array.of([[4, 4]], "int64"),
    )
    operands = [_ones((1, 16, 1, 32)), point, _ones((1,) * 5), shapes, shapes, _ones((1, 1, 32))]
    attention = _profile("DeformableAttentionGrad", {}, operands)
    operands = [
        _ones((1, 32, 2, 2)),
        Array.of(np.zeros((1, 1, 1, 2)), "float32"),
        _ones((1, 32, 1, 1)),
    ]
    sampling = _profile("GridSampleInputGrad", {}, operands)
    # Four taps of 128 bytes. deformable_attention also counts each pixel's terms.
    assert _total("atomic_sector_bytes", sampling) == 4 * 128
    assert _total("atomic_sector_bytes", attention) == 4 * 128 + 4 * 32


@pytest.mark.parametrize("shape", [(8, 1024), (2, 8000), (1, 100_000)], ids=str)
def test_quantiles_cost_few_medians(shape):
    x, options = _normal(shape), {"axes": 2, "method": "linear"}
    median = _total("instructions", _profile("Median", {"axes": 2}, [x]))
    for count, most in ((1, 1.7), (99, 12)):
        q = Array.of(np.linspace(0.013, 0.99, count), "float64")
        assert _total("instructions", _profile("Quantile", options, [x, q])) < most * median
