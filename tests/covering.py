"""Thins out the framework tests that cross several parameters."""

import collections
import itertools
import random


def _combinations(item, strength):
    values = [(name, id(value)) for name, value in item.callspec.params.items()]
    return set(itertools.combinations(values, min(strength, len(values))))


def covering_subset(items, strength, seed):
    """Of each test's cases, few in which every `strength` parameter values still meet."""
    crossed = collections.defaultdict(list)
    for item in items:
        if item.path.parent.name == "framework" and hasattr(item, "callspec"):
            crossed[item.function].append(item)
    left_out = set()
    for cases in crossed.values():
        random.Random(seed).shuffle(cases)
        adds = {item: _combinations(item, strength) for item in cases}
        while any(adds.values()):
            covered = adds.pop(max(adds, key=lambda item: len(adds[item])))
            adds = {item: new - covered for item, new in adds.items()}
        left_out.update(adds)
    return [item for item in items if item not in left_out]
