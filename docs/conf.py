"""Sphinx builds the manual from the Markdown that a git host shows, with the README as its front.

What a git host could not show is added here as the pages are read: the menu, and the API.
"""

import importlib
import inspect
import pkgutil
import re
import shutil
from pathlib import Path
from types import ModuleType
from typing import Any

from sphinx.application import Sphinx

import fastml
from fastml.habits import signature_of

ROOT = Path(__file__).resolve().parents[1]

project = "fastml"
release = fastml.__version__
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs", "docs/*.md"]
# Sphinx walks every folder that is not excluded, and follows links: Wine has one to the root.
exclude_patterns = ["build", ".*"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
myst_heading_anchors = 4
html_theme = "furo"
html_title = f"fastml {release}"
html_show_copyright = False
html_copy_source = False
autosummary_generate = False
autodoc_member_order = "groupwise"
autodoc_typehints = "none"
napoleon_use_ivar = True
napoleon_attr_annotations = False
toc_object_entries_show_parents = "hide"


def menu(readme: str) -> str:
    """The pages in the order of the README's table, then any that it does not list."""
    listed = re.findall(r"^\| \[[^\]]*\]\((docs/[\w-]+)\.md\)", readme, re.M)
    present = [f"docs/{page.stem}" for page in sorted(ROOT.glob("docs/*.md"))]
    entries = "\n".join(dict.fromkeys([*listed, *present, "CHANGELOG"]))
    return f"\n```{{toctree}}\n:hidden:\n\n{entries}\n```\n"


def public_modules() -> list[ModuleType]:
    """fastml, and each module directly under it that declares ``__all__``."""
    names = [each.name for each in pkgutil.iter_modules(fastml.__path__)]
    modules = [importlib.import_module(f"fastml.{name}") for name in names if name[0] != "_"]
    return [fastml, *(module for module in modules if hasattr(module, "__all__"))]


def entry(name: str, value: object) -> str:
    if not inspect.isclass(value):
        return f".. autofunction:: {name}\n"
    if issubclass(value, Exception):
        return f".. autoexception:: {name}\n   :show-inheritance:\n"
    # A class shows the members of its private bases, and names its public ones.
    known = [
        base.__name__
        for base in value.__mro__[1:]
        if base.__name__ in fastml.__all__ or not base.__module__.startswith("fastml.")
    ]
    options = [":members:", ":undoc-members:", f":inherited-members: {', '.join(known)}"]
    if value.__base__.__name__ in fastml.__all__:
        options.append(":show-inheritance:")
    # Users never call a constructor that has private arguments, so those are not shown.
    private = any(argument[0] == "_" for argument in signature_of(value).parameters)
    return "\n   ".join([f".. autoclass:: {name}{'()' * private}", *options]) + "\n"


def reference(module: ModuleType) -> str:
    """A table of a module's public names, then their docstrings, functions first."""
    values = {name: getattr(module, name) for name in module.__all__}
    names = sorted(values, key=lambda name: (inspect.isclass(values[name]), name.lower()))
    parts = [
        f".. automodule:: {module.__name__}\n",
        "\n   ".join([".. autosummary::", ":nosignatures:\n", *names]) + "\n",
        *(entry(name, values[name]) for name in names),
    ]
    return f"\n## {module.__name__}\n\n```{{eval-rst}}\n" + "\n".join(parts) + "```\n"


def skip_foreign(app: Sphinx, kind: str, name: str, member: object, *_: object) -> bool | None:
    """Leave out the methods that scikit-learn writes into its estimators."""
    foreign = inspect.isfunction(member) and not member.__module__.startswith("fastml")
    return foreign or None


def join_attributes(app: Sphinx, *details: Any) -> None:
    """Of two attributes that share an entry, Sphinx would take the first for the second's type."""
    lines = details[-1]
    names = re.compile(r"^:ivar [^:]*")
    lines[:] = [names.sub(lambda found: found[0].replace(", ", "/"), line) for line in lines]


def unlink_folders(text: str, folder: Path) -> str:
    """Sphinx offers a linked source file for download, but cannot do so with a folder."""
    link = r"\[([^\]]*)\]\(([\w./-]+)\)"
    return re.sub(link, lambda found: found[1 if (folder / found[2]).is_dir() else 0], text)


def complete_page(app: Sphinx, name: str, source: list[str]) -> None:
    source[0] = unlink_folders(source[0], (ROOT / name).parent)
    if name == root_doc:
        source[0] += menu(source[0])
    elif name == "docs/api":
        source[0] += "".join(map(reference, public_modules()))


def add_index(app: Sphinx, error: Exception | None) -> None:
    if error is None:
        shutil.copy(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def setup(app: Sphinx) -> None:
    app.connect("source-read", complete_page)
    app.connect("autodoc-skip-member", skip_foreign)
    app.connect("autodoc-process-docstring", join_attributes, priority=600)  # after napoleon
    app.connect("build-finished", add_index)
