"""Hypothesis, set to draw the same examples on every run."""

import numpy as np
import pytest

from .fuzzing import case_count

hypothesis = pytest.importorskip("hypothesis", reason="comes with the `test` extra")
strategies = hypothesis.strategies

generators = strategies.integers(0, 2**16).map(np.random.default_rng)


def for_all(examples, *given):
    """Decorates a function of one argument for each strategy, and runs it at once."""
    settings = hypothesis.settings(
        max_examples=case_count(examples),
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    return lambda check: settings(hypothesis.given(*given)(check))()
