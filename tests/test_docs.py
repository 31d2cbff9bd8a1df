"""The examples in docstrings, and the code in the README and the manual."""

import doctest
import importlib
import inspect
import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import fastml as fm

pytestmark = pytest.mark.once
ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MODULES = [
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts)
    for path in sorted(ROOT.glob("src/fastml/**/*.py"))
    if ">>>" in path.read_text()
]


@pytest.mark.parametrize("name", MODULES)
def test_docstrings(name, wages, mroz, recid):
    names = {"fm": fm, "np": np, "wages": wages, "mroz": mroz, "recid": recid}
    result = doctest.testmod(importlib.import_module(name), globs=names)
    assert result.attempted
    assert not result.failed


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_pages(page, tmp_path, monkeypatch, capsys):
    """Python blocks run in turn. A text block straight after one is what it prints."""
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(), {"__name__": "__main__"}
    for code, shown in re.findall(r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?", text, re.S):
        exec(code, names)
        printed = capsys.readouterr().out
        assert not shown or printed == shown
    plt.close("all")
    for link in re.findall(r"\]\(([^)#:]+)[)#]", text):
        assert (page.parent / link).exists()


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs/api.md").read_text()
    classes = [each for each in map(vars(fm).get, fm.__all__) if inspect.isclass(each)]
    members = {m for each in classes if not issubclass(each, Exception) for m in dir(each)}
    names = {name for name in {*fm.__all__, *members} if not name.startswith("_")}
    assert not {name for name in names if not re.search(rf"`{name}\b", reference)}
