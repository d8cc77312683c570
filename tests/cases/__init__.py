"""The case table. Each module here defines OPERATOR, and every shared test then covers it."""

import importlib
import pkgutil

import pytest

OPERATORS = [
    importlib.import_module(f"{__name__}.{module.name}").OPERATOR
    for module in pkgutil.iter_modules(__path__)
]


def rows(wanted=lambda case: True):
    """pytest parameters (operator, case); the quick cases are level0."""
    return [
        pytest.param(
            operator,
            case,
            id=f"{operator.name}-{case.name}",
            marks=[pytest.mark.level0] if case.quick else [],
        )
        for operator in OPERATORS
        for case in operator.cases
        if wanted(case)
    ]


def examples():
    """pytest parameters (operator, its first case)."""
    return [pytest.param(each, each.cases[0], id=each.name) for each in OPERATORS]
