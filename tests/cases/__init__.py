"""The case table. Each module here defines OPERATOR, and every shared test then covers it."""

import importlib
import pkgutil

import pytest

OPERATORS = [
    importlib.import_module(f"{__name__}.{module.name}").OPERATOR
    for module in pkgutil.iter_modules(__path__)
]


def rows(wanted=lambda case: True, level0=True):
    """pytest parameters (operator, case). With `level0`, the quick cases are marked so."""
    return [
        pytest.param(
            operator,
            case,
            id=f"{operator.name}-{case.name}",
            marks=[pytest.mark.level0] if level0 and case.quick else [],
        )
        for operator in OPERATORS
        for case in operator.cases
        if wanted(case)
    ]


def examples():
    """pytest parameters (operator, its first case)."""
    return [pytest.param(each, each.cases[0], id=each.name) for each in OPERATORS]
