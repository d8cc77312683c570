"""Every entry point either works or says what is wrong, whatever it is given."""

import collections
import math

import numpy as np
import pytest

from tests.cases import on_backends
from tests.harness import fuzzing
from tests.harness.backends import all_backends, poison
from tests.harness.fuzzing import pick
from tools.libraries import Spec

LARGEST = 20_000


def _valid_calls(operator, rng):
    return [
        call
        for case in operator.cases
        if case.quick
        for dtype in case.dtypes
        for call in operator.kernel_calls(case, operator.inputs(case, rng, dtype), rng)
    ]


def _damage(rng, spec):
    if rng.random() < 0.5:
        return Spec(spec.shape, pick(rng, fuzzing.TYPES))
    return Spec(fuzzing.damaged_shape(rng, spec.shape), spec.dtype)


def _random_options(rng, operator, kernel, header):
    count = len(kernel.options)
    codes = list(header.shape[len(header.shape) - count :])
    for index, (name, option) in enumerate(kernel.options.items()):
        if rng.random() < 0.2:
            largest = operator.costly_options.get(name, option["largest"])
            codes[index] = int(rng.integers(min(largest, pick(rng, (8, 1 << 20))) + 1))
    return Spec(header.shape[: len(header.shape) - count] + tuple(codes), header.dtype)


def _attempt(rng, operator, backend, call):
    kernel = backend.library.kernels[call.kernel]
    mapped = int(rng.random() < 0.2)
    shapes = fuzzing.resized(rng, [each.shape for each in call.inputs])
    specs = [
        Spec((pick(rng, (1, 2)),) * mapped + shape, each.dtype)
        for shape, each in zip(shapes, call.inputs)
    ]
    specs = [_damage(rng, spec) if rng.random() < 0.2 / len(specs) else spec for spec in specs]
    header = kernel.header(call.options, mapped, len(specs), specs[0].dtype)
    given = [_random_options(rng, operator, kernel, header), *specs]
    try:
        made, must_refuse = kernel.infer(given), False
    except (TypeError, ValueError):
        made, must_refuse = backend.specs(call.kernel, call.options, call.inputs)[1], True
    if rng.random() < 0.05:
        made = [_damage(rng, spec) for spec in made][: rng.integers(len(made) + 1)]
    if rng.random() < 0.03:
        given[0] = _damage(rng, given[0])
    if any(math.prod(spec.shape) > LARGEST for spec in specs + made if spec.dtype != "uint8"):
        return "too large"

    stored = [
        fuzzing.refilled(rng, each, *spec).storage() for each, spec in zip(call.inputs, specs)
    ]
    blocks = [backend.memory.place(each) for each in stored + [poison(spec) for spec in made]]
    try:
        kernel.run(given + made, [0, *(block.address for block in blocks)], backend.memory.stream)
    except (TypeError, ValueError) as error:
        assert str(error).startswith(f"{kernel.display_name}: ")
        return "refused"
    assert not must_refuse or given[0].shape != header.shape, f"{kernel.name} ran on {given}"
    for index, block in enumerate(blocks):
        after = block.read()
        if index < len(stored) and index not in kernel.written_inputs(given[0]):
            assert after.tobytes() == stored[index].tobytes(), f"{kernel.name} changed an input"
    return "ran"


@pytest.mark.level0
@pytest.mark.parametrize(("operator", "backend"), on_backends(all_backends()))
def test_damaged_calls(operator, backend, record_property):
    rng = np.random.default_rng(list(backend.name.encode()))
    calls = _valid_calls(operator, rng)
    backend.activate()
    outcomes = collections.Counter()
    while outcomes["ran"] + outcomes["refused"] < fuzzing.case_count(150):
        outcomes[_attempt(rng, operator, backend, pick(rng, calls))] += 1
    record_property("outcomes", dict(outcomes))
    assert outcomes["ran"] and outcomes["refused"]
