"""The race check and the orders of running, on scripts for planted_races.cu."""

import itertools

import numpy as np
import pytest

from tests.harness.arrays import Array
from tests.harness.backends import VirtualBackend
from tools import virtual_card

pytestmark = [
    pytest.mark.level0,
    pytest.mark.skipif(not virtual_card.IS_BUILT, reason=virtual_card.NOT_BUILT),
]

LOAD, STORE, STORE_BYTE, STORE_PACK, ATOMIC, EXIT = range(6)
SHUFFLE, SYNC_WARP, SYNC_THREADS, TAKE_TICKET, FILL = range(6, 11)
NAMES = {LOAD: "a load", STORE: "a store", ATOMIC: "an atomic"}
BLOCKS, WARPS, LANES = 8, 2, 32

in_both_spaces = pytest.mark.parametrize("space", ["shared", "global"])


def by(thread, action, offset=0, block=0):
    return [action, block, thread, offset]


def by_all(action, value=0):
    return [action, -1, -1, value]


def sync_warp(*lanes):
    return by_all(SYNC_WARP, sum(1 << lane for lane in lanes) if lanes else -1)


def follow(backend, script, space="global", words=16):
    options = {"space": space, "words": words}
    return backend.run("FollowScript", options, [Array.of(script, "int32")])[0].values


def races(script, space):
    """Whether the script races, which must not depend on the order."""
    backend, found = VirtualBackend("virtual_bugs"), set()
    for _ in backend.variants():
        try:
            follow(backend, script, space)
            found.add(False)
        except RuntimeError as error:
            assert f"a race in {space} memory" in str(error)
            found.add(True)
    (verdict,) = found
    return verdict


@in_both_spaces
@pytest.mark.parametrize(("first", "second"), list(itertools.product(NAMES, NAMES)))
def test_what_orders_two_accesses(space, first, second):
    conflict = first != second or first == STORE
    barriers = {
        "nothing": ([], {0}),
        "a shuffle": ([by_all(SHUFFLE)], {0}),
        "__syncwarp of two lanes": ([sync_warp(0, 1)], {0, 1}),
        "__syncwarp of other lanes": ([sync_warp(1, 2)], {0}),
        "__syncwarp": ([sync_warp()], {0, 1, 2}),
        "__syncthreads": ([by_all(SYNC_THREADS)], {0, 1, 2, 32}),
    }
    for (name, (barrier, ordered)), thread in itertools.product(barriers.items(), (0, 1, 2, 32)):
        script = [by(0, first), *barrier, by(thread, second)]
        assert races(script, space) == (conflict and thread not in ordered), (name, thread)


@pytest.mark.parametrize(("first", "second"), list(itertools.product(NAMES, NAMES)))
def test_nothing_orders_blocks_and_each_has_its_own_shared_memory(first, second):
    script = [by(0, first), by_all(SYNC_THREADS), by(0, second, block=5), by_all(SYNC_THREADS)]
    assert races(script, "global") == (first != second or first == STORE)
    assert not races(script, "shared")


@in_both_spaces
@pytest.mark.parametrize("action", [LOAD, ATOMIC])
@pytest.mark.parametrize("writer", [0, 1, 2])
def test_a_store_must_wait_for_every_earlier_access(space, action, writer):
    earlier = [by(thread, action) for thread in (0, 1, 2, writer)]
    assert races([*earlier, by(writer, STORE)], space)
    assert not races([*earlier, sync_warp(), by(writer, STORE)], space)
    assert races([by(40, action), *earlier, sync_warp(), by(writer, STORE)], space)


@in_both_spaces
def test_order_is_passed_on_from_barrier_to_barrier(space):
    assert not races([by(0, STORE), sync_warp(0, 1), sync_warp(1, 2), by(2, LOAD)], space)
    assert races([by(0, STORE), sync_warp(1, 2), sync_warp(0, 1), by(2, LOAD)], space)


@in_both_spaces
def test_a_barrier_does_not_order_a_thread_that_has_returned(space):
    rest = [by(0, EXIT), by_all(SYNC_THREADS), by(40, LOAD)]
    assert races([by(0, STORE), *rest], space)
    assert not races([by(0, STORE), sync_warp(), *rest], space)


@in_both_spaces
def test_accesses_race_only_where_their_bytes_overlap(space):
    sizes = {STORE_BYTE: 1, STORE: 4, STORE_PACK: 16}
    accesses = [(action, start) for action in sizes for start in (0, sizes[action], 16)]
    for (first, start), (second, other) in itertools.product(accesses, repeat=2):
        overlap = start < other + sizes[second] and other < start + sizes[first]
        assert races([by(0, first, start), by(1, second, other)], space) == overlap


@pytest.mark.parametrize(("space", "block"), [("shared", 3), ("global", 3), ("global", 6)])
def test_the_error_names_the_space_the_threads_and_the_kernel(space, block):
    with pytest.raises(RuntimeError, match=f"a race in {space} memory .*script_kernel") as caught:
        script = [by(7, STORE, block=3), by(45, ATOMIC, block=block)]
        follow(VirtualBackend("virtual_bugs"), script, space)
    assert "a store by thread 7 of block 3" in str(caught.value)
    assert f"an atomic by thread 45 of block {block}" in str(caught.value)


def test_the_check_goes_on_in_a_launch_too_large_to_remember():
    backend, size = VirtualBackend("virtual_bugs"), 6 << 20
    assert (follow(backend, [by_all(FILL, size)], words=size // 4) == 0x01010101).all()
    backend.order = virtual_card.FORWARD
    script = [by_all(FILL, size), by(63, LOAD, size - 4, block=BLOCKS - 1)]
    with pytest.raises(RuntimeError, match="a store by thread 60 of block 7 and a load"):
        follow(backend, script, words=size // 4)


def test_blocks_warps_and_lanes_run_in_each_order():
    backend, count = VirtualBackend("virtual_bugs"), BLOCKS * WARPS * LANES

    def turns():
        """When each thread came to an atomic. The counter starts at -1."""
        tickets = follow(backend, [by_all(TAKE_TICKET)], words=1 + count)[1:]
        return (tickets + 1).reshape(BLOCKS, WARPS, LANES)

    forward, reverse, shuffled = [turns() for _ in backend.variants()]
    np.testing.assert_array_equal(forward.ravel(), np.arange(count))
    np.testing.assert_array_equal(reverse, count - 1 - forward)
    np.testing.assert_array_equal(np.sort(shuffled, None), np.arange(count))
    for steps in (np.diff(shuffled[:, 0, 0]), np.diff(shuffled[0, 0])):
        assert steps.min() < 0 < steps.max()
    # The shuffle is the default, and its seed decides it.
    np.testing.assert_array_equal(turns(), shuffled)
    backend.order += 1
    assert (turns() != shuffled).any()
