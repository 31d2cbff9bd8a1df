"""The C interface through a separate package, and the distributions that it is built against."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import numpy as np
import pytest
import truth
from samples import DISTS, GLMS, close, design, outcome

import fastml as fm

ROOT = Path(__file__).parents[1]


def python(*args, path, cwd):
    programs = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    environment = os.environ | {"PATH": programs, "PYTHONPATH": os.pathsep.join(map(str, path))}
    command = [sys.executable, *map(str, args)]
    return subprocess.check_output(command, cwd=cwd, env=environment, text=True)


def build_into(site, source, *options):
    python(
        "-m",
        "build",
        "--no-isolation",
        "--skip-dependency-check",
        *options,
        "-o",
        site,
        source,
        path=[site],
        cwd=site,
    )
    for wheel in site.glob("*.whl"):
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(site)


@pytest.mark.once
@pytest.mark.packaging
def test_a_package_builds_against_the_wheel_of_the_sdist(tmp_path):
    # What is tested is that the sdist is complete, and optimising would take minutes.
    build_into(tmp_path, ROOT, "-Csetup-args=-Doptimization=0")
    build_into(tmp_path, ROOT / "tests/consumer", "--wheel")
    code = """
import consumer, fastml, numpy as np
y, ones = np.array([1.0, 2, 6]), np.ones(3)
beta = consumer.least_squares(ones[:, None], y, ones, 1)[1]
print(fastml.__file__, *fastml.normal(y).params, *beta)
"""
    # Without the site module, the editable install stays out of the way.
    libraries = [tmp_path, sysconfig.get_path("platlib")]
    origin, *means = python("-S", "-c", code, path=libraries, cwd=tmp_path).rsplit(maxsplit=2)
    assert Path(origin).is_relative_to(tmp_path)
    close(list(map(float, means)), [3, 3])
    for name in "py.typed", "capi.pxd", "_kernels/tiles/rows.pyi":
        assert (tmp_path / "fastml" / name).exists()


@pytest.fixture(scope="session")
def consumer(tmp_path_factory):
    """Built against the checkout's declarations, and linked to the fastml under test."""
    site = tmp_path_factory.mktemp("consumer")
    (site / "fastml").mkdir()
    for name in "__init__.py", "capi.pxd":
        shutil.copy(ROOT / "src/fastml" / name, site / "fastml")
    build_into(site, ROOT / "tests/consumer", "--wheel")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        return __import__("consumer")


@pytest.mark.parametrize(("n", "k", "cut"), [(9, 1, 0), (257, 7, 256), (700, 8, 255), (99, 17, 1)])
def test_least_squares(consumer, rng, n, k, cut):
    X, y, w = design(rng, n, k), rng.normal(size=n), rng.uniform(0, 2, n)
    beta, covariance = truth.least_squares(y, X, "HC0", w)
    for got, want in zip(
        consumer.least_squares(X, y, w, cut),
        (k, beta, w @ (y - X @ beta) ** 2, covariance),
        strict=True,
    ):
        close(got, want)
    rank, repeated, rss, _ = consumer.least_squares(np.c_[X, X[:, 0]], y, w, cut)
    close([rank, *repeated, rss], [k, *beta, np.nan, w @ (y - X @ beta) ** 2])
    assert consumer.least_squares(X, y, -w, cut) == -3


@pytest.mark.parametrize(
    ("family", "model"), list(enumerate([*GLMS, *(f"{d} right" for d in DISTS)]))
)
def test_likelihoods(consumer, rng, family, model):
    X, (offset, w) = design(rng, 261), rng.uniform(0, 1, (2, 261))
    estimator, y, options = outcome(rng, model, X)
    options = {key: value for key, value in options.items() if key in ("event", "dist")}
    params = estimator(y, X, **options).params
    *sums, rows = consumer.likelihood(family, params, X, y, options.get("event"), offset, w)
    at = fm.evaluate(estimator, params, y, X, offset=offset, weights=w, **options)
    for got, want in zip(
        [*sums, rows.sum(0)], (at.loglik, at.score, at.hessian, at.score), strict=True
    ):
        close(got, want)
    y[-1] = np.nan if model == "tobit" else -1
    assert consumer.likelihood(family, params, X, y, options.get("event"), offset, w) == -3
