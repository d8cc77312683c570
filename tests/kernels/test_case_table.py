"""Every kernel on every row of the case table and through every path, without MindSpore."""

import itertools

import numpy as np
import pytest

from tests.cases import rows
from tests.harness.arrays import Array, assert_close, assert_same_bits
from tests.harness.backends import all_backends


def _backends(operator):
    able = list(filter(operator.runs_on, all_backends()))
    if not able:
        pytest.skip("it has CPU kernels only, and this run has no CPU back end")
    return able


def _calls(operator, case, dtype, rng):
    return list(operator.kernel_calls(case, operator.inputs(case, rng, dtype), rng))


# Types and back ends are loops rather than parameters, so that a reference is computed once.
@pytest.mark.parametrize(("operator", "case"), rows())
def test_agrees_with_the_reference_and_with_itself(operator, case, is_thorough):
    backends = [x for x in _backends(operator) if is_thorough or case.quick or x.name != "virtual"]
    for dtype in case.dtypes:
        calls = _calls(operator, case, dtype, case.rng())
        for backend, call in itertools.product(backends, calls):
            for path in backend.paths():
                _check_every_variant(backend, call, f"{dtype} on {backend.name} through {path}")


def _check_every_variant(backend, call, where):
    first = None
    for number, variant in enumerate(backend.variants()):
        outputs = backend.check(call, f"{where}, {variant}", misaligned=number == 1)
        first = first or outputs
        if backend.is_cpu or call.same_bits_on_gpu:
            assert_same_bits(first, outputs, f"{call.kernel} {where}, {variant}")


@pytest.mark.parametrize(("operator", "case"), rows(lambda case: case.quick))
def test_vmap_axes_give_each_item_its_own_result(operator, case):
    rng, mapped = case.rng(), (2, 2, 2)
    dtype = case.dtypes[rng.integers(len(case.dtypes))]
    pool = [_calls(operator, case, dtype, rng) for _ in range(4)]
    for backend, calls in itertools.product(_backends(operator), zip(*pool)):
        kernel, options = calls[0].kernel, calls[0].options
        if backend.library.kernels[kernel].is_in_place:
            continue
        seeds = rng.integers(2**32, size=len(calls[0].inputs))
        seeds = np.full_like(seeds, seeds[0]) if calls[0].is_coupled else seeds
        choices = zip(*(call.inputs for call in calls))
        operands = [
            _stack(np.random.default_rng(seed), each, mapped) for seed, each in zip(seeds, choices)
        ]
        runs = [backend.run(kernel, options, operands, len(mapped)) for _ in backend.paths()]
        for item in np.ndindex(runs[0][0].shape[: len(mapped)]):
            alone = backend.run(kernel, options, [_item(operand, item) for operand in operands])
            for outputs in runs:
                for got, want, meaning in zip(outputs, alone, calls[0].expected):
                    if meaning is not None:
                        assert_close(
                            _item(got, item), want.values, f"{kernel} {backend.name} {item}"
                        )


def _stack(rng, choices, mapped):
    """Random picks among `choices`, along a random subset of the mapped axes."""
    picks = rng.integers(len(choices), size=[rng.choice([1, size, size]) for size in mapped])
    return Array(np.stack([choice.values for choice in choices])[picks], choices[0].dtype)


def _item(operand, item):
    index = tuple(position % size for position, size in zip(item, operand.shape))
    return Array(np.asarray(operand.values[index]), operand.dtype)
