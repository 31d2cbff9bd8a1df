"""The examples in docstrings, and the code in the README and the manual."""

import doctest
import importlib
import inspect
import re

import matplotlib.pyplot as plt
import numpy as np
import pages
import pytest
from pages import PAGES, ROOT

import fastml as fm

pytestmark = pytest.mark.once
MODULES = [
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts)
    for path in sorted(ROOT.glob("src/fastml/**/*.py"))
    if ">>>" in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("name", MODULES)
def test_docstrings(name, wages, mroz, recid, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"fm": fm, "np": np, "wages": wages, "mroz": mroz, "recid": recid}
    result = doctest.testmod(importlib.import_module(name), globs=names)
    plt.close("all")
    assert result.attempted
    assert not result.failed


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_pages(page):
    examples = pages.run(page)
    for example in examples:
        assert example.shown in (None, example.printed), "refresh it with tools/pages.py"
    text = page.read_text(encoding="utf-8")
    drawn = [path for example in examples for path in example.figures]
    assert drawn == [page.parent / path for path in re.findall(pages.PLOT, text)]
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", text, flags=re.S)
    for link in re.findall(r"\]\(([^)#:]+)[)#]", prose):
        assert (page.parent / link).exists()


def test_refreshing_a_page(tmp_path):
    page = tmp_path / "page.md"
    template = """```python
import matplotlib.pyplot as plt
plt.figure(), plt.plot([0, 1])
print(6 * 7)
```

```text
{}```

![A line](plots/line.png)

```python
print("not shown")
```
"""
    page.write_text(template.format(""))
    examples = pages.run(page)
    pages.refresh_text(page, examples)
    pages.redraw_plots(examples)
    assert page.read_text() == template.format("42\n")
    assert plt.imread(tmp_path / "plots/line.png").std() > 0
    page.write_text("```python\npass\n```\n\n![Nothing](plots/nothing.png)\n")
    with pytest.raises(ValueError, match="1 plots are shown, but 0 drawn"):
        pages.run(page)


def test_every_public_name_has_a_docstring():
    """The API page is made from them. A dataclass without one shows only its signature."""
    docstrings = {name: inspect.getdoc(getattr(fm, name)) for name in fm.__all__}
    assert not [
        name for name, text in docstrings.items() if not text or text.startswith(f"{name}(")
    ]
