"""Every example in the docstrings, the README and docs/ runs as written."""

import doctest
import inspect
import re
import sys
import types

import pytest

from ms_ops._public import public_names
from tools.libraries import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
PUBLIC = dict(public_names("ms_ops"))


def _run_transcript(text, name, namespace):
    test = doctest.DocTestParser().get_doctest(text, namespace, name, name, 0)
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    results = runner.run(test, clear_globs=False)
    assert results.attempted and not results.failed
    namespace.update(test.globs)


@pytest.mark.parametrize("name", PUBLIC)
def test_docstring(name, script_namespace):
    """One that starts by pointing to a function need not repeat it."""
    text = inspect.getdoc(PUBLIC[name])
    if ":func:`ms_ops." not in text.partition("\n\n")[0]:
        takes_arguments = bool(inspect.signature(PUBLIC[name]).parameters)
        for heading in ["Args:", "Raises:"] if takes_arguments else []:
            assert heading in text
        assert "Supported Platforms:" in text and "Examples:" in text
        assert "Returns:" in text or name.endswith("set_num_threads")
    if "Examples:" in text:
        _run_transcript(text, name, script_namespace)


@pytest.fixture
def script_namespace(tmp_path, monkeypatch):
    """Graphs compile only what belongs to a module, so the examples get one."""
    module = types.ModuleType(f"example_{tmp_path.name}")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.chdir(tmp_path)
    return vars(module)


every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def _anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@every_page
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), f"broken link: {path}"
        assert not anchor or anchor in _anchors(target), f"broken anchor: {path}#{anchor}"


@every_page
def test_page(page, script_namespace, tmp_path):
    text = page.read_text()
    for number, block in enumerate(re.findall(r"```(?:python|pycon)\n(.*?)```", text, re.DOTALL)):
        if block.startswith(">>>"):
            _run_transcript(block, page.name, script_namespace)
        else:
            source = tmp_path / f"block{number}.py"
            source.write_text(block)
            exec(compile(block, source, "exec"), script_namespace)
