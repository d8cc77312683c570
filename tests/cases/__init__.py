"""The case table. Each module here defines OPERATOR, and every shared test then covers it."""

import importlib
import pkgutil

import pytest

OPERATORS = [
    importlib.import_module(f"{__name__}.{module.name}").OPERATOR
    for module in pkgutil.iter_modules(__path__)
]


def _marks(operator):
    return [] if operator.has_cuda_kernels else [pytest.mark.cpu_only]


def rows(wanted=lambda case: True, level0=True):
    """pytest parameters (operator, case). With `level0`, the quick cases are marked so."""
    return [
        pytest.param(
            operator,
            case,
            id=f"{operator.name}-{case.name}",
            marks=_marks(operator) + ([pytest.mark.level0] if level0 and case.quick else []),
        )
        for operator in OPERATORS
        for case in operator.cases
        if wanted(case)
    ]


def examples(on_every_target=False):
    """pytest parameters (operator, its first case)."""
    return [
        pytest.param(
            each, each.cases[0], id=each.name, marks=[] if on_every_target else _marks(each)
        )
        for each in OPERATORS
    ]


def on_backends(backends):
    """pytest parameters (operator, back end), for the back ends that have its kernels."""
    return [
        pytest.param(operator, backend, id=f"{operator.name}-{backend.name}")
        for operator in OPERATORS
        for backend in filter(operator.runs_on, backends)
    ]
