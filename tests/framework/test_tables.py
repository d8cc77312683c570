"""The manual's tables of twins and of supplied calls are those of the code."""

import re

import pytest

from ms_ops import _twins as twins
from ms_ops._switching import supplied
from tools.libraries import ROOT

pytestmark = [pytest.mark.level0, pytest.mark.cpu_only]


def test_twins():
    rows = sorted(
        f"| {', '.join(f'`{twin.path}`' for twin in row.twins)} | {row.changes} |"
        for row in twins.TABLE
    )
    table = "\n".join(["| MindSpore | What changes |", "|---|---|", *rows])
    assert f"{table}\n\n" in (ROOT / "docs/switching.md").read_text(), f"it should have:\n{table}"


def test_supplied_calls():
    listed = set(re.findall(r"\w+", (ROOT / "docs/supplied.md").read_text()))
    paths = (re.sub(r"\(.*|\.construct", "", row.path) for row in supplied.TABLE)
    assert [path for path in paths if path.rpartition(".")[2] not in listed] == []
