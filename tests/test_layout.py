"""The rules of the source tree that docs/architecture.md states."""

import re
import subprocess

import pytest

from tools.libraries import ROOT, library_path

pytestmark = pytest.mark.level0

KERNELS = ROOT / "aot_kernels"
SOURCES = [path for path in KERNELS.rglob("*") if path.suffix in (".h", ".cc", ".cuh", ".cu")]
# A folder of common/ may include itself and these. An operator may include all of common/
# and blocks/, for its own device.
BELOW = {
    "common/core": set(),
    "common/math": {"common/core"},
    "common/abi": {"common/core"},
    "common/cpu": {"common/core", "common/math", "common/abi"},
    "common/cuda": {"common/core", "common/math", "common/abi"},
    "common": {"common/core", "common/abi", "common/cpu", "common/cuda"},
}


def _may_include(folder):
    if folder in BELOW:
        return {folder, *BELOW[folder]}
    operator, _, device = folder.partition("/")
    if operator == "python":
        return {"common/cpu"}
    shared = {folder, operator, "common/core", "common/math", "common/abi"}
    if operator == "blocks":
        device = device.partition("/")[2]
        shared = {"common/core", "common/math"}
    blocks = {f"blocks/{each.name}" for each in (KERNELS / "blocks").iterdir()}
    if device:
        return shared | blocks | {f"{each}/{device}" for each in ("common", *blocks)}
    return shared | blocks | ({"common"} if operator != "blocks" else set())


def test_includes_go_one_way():
    assert len(SOURCES) > 100
    for path in SOURCES:
        included = re.findall(r'^#include "(.*)/[^/]*"', path.read_text(), re.MULTILINE)
        assert set(included) <= _may_include(path.parent.relative_to(KERNELS).as_posix()), path


def test_intrinsics_stay_in_common():
    intrinsic = re.compile(r"\b(_mm\d*_\w+|__m\d+\w*|v\w+q_[fsu]\d+)\b")
    users = {x.relative_to(KERNELS).parts[0] for x in SOURCES if intrinsic.search(x.read_text())}
    assert users == {"common"}


def test_gradient_rules_import_nothing_else_of_the_package():
    rules = list((ROOT / "bprop").glob("*.py"))
    assert len(rules) > 10
    assert [
        x for x in rules if re.search(r"^\s*(from|import) (\.\.|ms_ops)", x.read_text(), re.M)
    ] == []


def test_every_package_is_installed():
    packages = [
        ".".join(x.parent.relative_to(ROOT).parts) for x in ROOT.glob("ms_ops/**/__init__.py")
    ]
    assert len(packages) > 10
    assert [x for x in packages if f'"{x}",' not in (ROOT / "pyproject.toml").read_text()] == []


def test_no_code_is_shared_between_instruction_sets():
    joined = list(library_path("virtual").parent.glob("*.o"))
    assert joined
    for path in joined:
        command = ["nm", "--demangle", "--defined-only", "--extern-only", "--just-symbols", path]
        symbols = subprocess.check_output(command, text=True).splitlines()
        assert symbols
        assert [
            each for each in symbols if not re.match(rf"ms_ops::\w+::{path.stem}::run\(", each)
        ] == []


@pytest.mark.parametrize(("folder", "other"), [("tests", "benchmarks"), ("benchmarks", "tests")])
def test_tests_and_benchmarks_do_not_import_each_other(folder, other):
    for path in (ROOT / folder).rglob("*.py"):
        assert not re.search(rf"^\s*(from|import) {other}\b", path.read_text(), re.MULTILINE), path
