"""The package's layers, imports and stubs."""

import ast
import graphlib
import importlib
import importlib.metadata
import re
import subprocess
import sys
from pathlib import Path

import pytest

import fastml as fm

pytestmark = pytest.mark.once
SOURCE = Path(__file__).parents[1] / "src/fastml"
LAYERS = [
    "studies",
    "estimators",
    "results",
    "analysis",
    "covariance",
    "solvers",
    "families",
    "formula",
    "data",
    "_kernels",
]


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down(layer):
    text = "".join(path.read_text("utf-8") for path in (SOURCE / layer).glob("*.p[yx]*"))
    imported = set(re.findall(r"from \.\.(\w+)", text))
    assert imported <= {*LAYERS[LAYERS.index(layer) + 1 :], "errors", "habits", "_types"}


def imported_modules(path):
    """Wherever the import stands: in a function or under TYPE_CHECKING too."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level:
            target = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for each in (target, *(target / name.name for name in node.names)):
                if each.with_suffix(".py").exists():
                    yield each.with_suffix(".py")


def test_imports_go_round_in_no_circle():
    graph = {path: set(imported_modules(path)) for path in SOURCE.rglob("*.py")}
    order = list(graphlib.TopologicalSorter(graph).static_order())
    assert order.index(SOURCE / "errors.py") < order.index(SOURCE / "__init__.py")


def test_array_fits_import_no_frame_library():
    code = """
import sys, fastml as fm
print(fm.ols([1, 3, 2, 5], [1, 2, 3, 4], vcov=fm.Cluster([1, 1, 2, 2]), intercept=True))
print(fm.logit([0, 1, 0, 1], [1, 2, 3, 4]).predict([2]), fm.fit_many(fm.normal, [[1, 2, 4]]))
print(*{name.partition(".")[0] for name in sys.modules})
"""
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "fastml" in loaded
    assert not {"pandas", "formulaic", "narwhals", "polars", "pyarrow", "matplotlib"} & set(loaded)


@pytest.mark.parametrize(
    "stub", sorted(SOURCE.glob("_kernels/*/*.pyi")), ids=lambda path: path.stem
)
def test_stubs_match_their_modules(stub):
    module = importlib.import_module(f"fastml._kernels.{stub.parent.name}.{stub.stem}")
    source = stub.with_suffix(".pyx").read_text("utf-8")
    defined = {
        name: re.findall(r"(\w+)(?:=\w+)?(?:,|$)", arguments)
        for name, arguments in re.findall(r"^def (\w+)\((.*?)\):", source, re.M | re.S)
    }
    nodes = ast.parse(stub.read_text("utf-8")).body
    functions = [node for node in nodes if isinstance(node, ast.FunctionDef)]
    assert {node.name: [a.arg for a in node.args.args] for node in functions} == defined
    assert all(hasattr(module, node.name) for node in nodes if isinstance(node, ast.ClassDef))


def test_version():
    assert fm.__version__ == importlib.metadata.version("fastml")
