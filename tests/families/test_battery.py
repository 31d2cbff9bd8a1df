"""One battery for every family: against mpmath, and across the ways of giving it data."""

import json
from functools import cache, partial
from typing import NamedTuple

import cases
import duration_cases
import numpy as np
import pandas as pd
import polars as pl
import pytest
import truth
from cases import Case, derivatives
from samples import close, design, same_fit, take
from scipy.sparse import csr_array

import fastml as fm
from fastml.families.catalog import family_from

CASES = cases.CASES | duration_cases.CASES
ROWS = 90
every_case = pytest.mark.parametrize("name", CASES)
once = pytest.mark.once


class Sample(NamedTuple):
    case: Case
    y: np.ndarray
    X: np.ndarray
    options: dict

    def call(self, function=None, /, **more):
        """The estimator on these arrays, or a function such as ``evaluate`` that takes it."""
        estimator = getattr(fm, self.case.estimator)
        X = self.X[:, 1:] if "slopes" in self.case.indices else self.X
        run = partial(function, estimator) if function else estimator
        return run(self.y, X, **self.options | more)

    def evaluate(self, params, **more):
        return self.call(
            lambda model, *data, **rest: fm.evaluate(model, params, *data, **rest), **more
        )

    def rows(self, which):
        return Sample(self.case, self.y[which], self.X[which], take(self.options, which))

    def as_frame(self, prefix="x"):
        """The estimator with its formula and options, and their frame."""
        own = {f"{prefix}{j}": self.X[:, j] for j in range(1, self.X.shape[1])}
        frame, options = {"y": self.y, **own}, dict(self.options)
        for key, value in self.options.items():
            if np.ndim(value) == 1:
                frame[key], options[key] = value, key
            elif np.ndim(value) == 2:
                terms = [
                    _name_in(frame, column, f"{key}{j}") for j, column in enumerate(value.T[1:])
                ]
                options[key] = " + ".join(f"`{term}`" for term in terms)
        if "select" in options:
            options["select"] = f"{options.pop('selected')} ~ {options['select']}"
        formula = "y ~ " + " + ".join(f"`{name}`" for name in own)
        return partial(getattr(fm, self.case.estimator), formula, **options), pd.DataFrame(frame)


def _name_in(frame, column, new):
    name = next((name for name, held in frame.items() if np.array_equal(held, column)), new)
    frame[name] = column
    return name


@cache
def sample(name, n=ROWS, seed=1):
    case, rng = CASES[name], np.random.default_rng(seed)
    X = design(rng, n)
    y, options = case.draw(rng, X)
    if case.takes_offset:
        options["offset"] = rng.normal(0, 0.2, n)
    return Sample(case, y, X, options)


@cache
def truth_at_maximum(name):
    case, y, X, options = data = sample(name)
    return derivatives(case, data.call().params, y, X, options)


@cache
def truth_elsewhere(name):
    params, data = sample(name).call().params + 0.2, sample(name).rows(slice(25))
    return params, data, derivatives(data.case, params, *data[1:])


def agrees(got, rows, weights, tolerance):
    for ours, theirs in zip((got.loglik, got.score, got.hessian), rows, strict=True):
        want = np.tensordot(weights, theirs, 1)
        close(ours, want, tolerance, tolerance * 1e-3 * np.abs(want).max())


@every_case
def test_weighted_derivatives_away_from_the_maximum(rng, name):
    params, data, rows = truth_elsewhere(name)
    weights = rng.uniform(0.1, 3, len(data.y))
    agrees(data.evaluate(params, weights=weights), rows, weights, 1e-10)


@once
@every_case
def test_maximum_and_every_covariance(name):
    data, (values, scores, hessians) = sample(name), truth_at_maximum(name)
    fit, bread = data.call(), np.linalg.inv(-hessians.sum(0))
    close(bread @ scores.sum(0) / fit.se, 0, atol=1e-8)
    close(fit.loglik, values.sum(), 1e-12)
    assert fit.vcov_type == ("HC0" if data.case.pseudo else "classical")
    if not data.case.pseudo:
        close(fit.vcov, bread, 1e-7, 1e-11)
        close(data.call(vcov="opg").vcov, np.linalg.inv(scores.T @ scores), 1e-7, 1e-11)
    ids = np.arange(ROWS) % 15, np.arange(ROWS) // 2
    for vcov in "HC0", "HC1", fm.HAC(3), fm.Cluster(ids[0]):
        want = bread @ truth.meat(scores, vcov) @ bread
        want *= ROWS / (ROWS - len(bread)) if vcov == "HC1" else 1
        close(data.call(vcov=vcov).vcov, want, 1e-7, 1e-11)


@once
@every_case
def test_frequencies_repeat_rows_and_weights_scale_scores(rng, name):
    data, freq, ids = sample(name, 300), rng.integers(4, size=300), np.arange(300) % 19
    rows = np.repeat(np.arange(300), freq)
    same_fit(data.call(freq=freq), data.rows(rows).call(), 1e-7)
    got = data.call(freq=freq, vcov=fm.Cluster(ids))
    same_fit(got, data.rows(rows).call(vcov=fm.Cluster(ids[rows])), 1e-7)
    weighted = data.call(weights=freq * 1e-7, vcov=fm.Cluster(ids))
    close([weighted.params, weighted.se], [got.params, got.se], 1e-7)


@once
@every_case
def test_formulas_names_libraries_chunks_and_incomplete_rows(name):
    want = sample(name).call(vcov="HC0")
    model, frame = sample(name).as_frame("finance % ")
    incomplete = pd.concat([frame[:5].assign(**{"finance % 1": np.nan}), frame], ignore_index=True)
    for data in incomplete, pl.from_pandas(frame), lambda: [frame[:7], frame[7:]]:
        same_fit(model(data, vcov="HC0"), want, 1e-7)


@once
@every_case
def test_units_origins_and_a_repeated_column(name):
    model, frame = sample(name).as_frame()
    want = model(frame)
    got = model(frame.assign(x1=frame.x1 * 1e-100, x2=frame.x2 * 1e12 + 1e17))
    slopes = [j for j, label in enumerate(want.names) if label.endswith(("x1", "x2"))]
    close(got.tvalues[slopes], want.tvalues[slopes], 1e-6)
    close(got.loglik, want.loglik)
    with pytest.warns(fm.CollinearityWarning, match="copy"):
        got = model.func(model.args[0] + " + copy", frame.assign(copy=frame.x2), **model.keywords)
    kept = [got.names.index(label) for label in want.names]
    close([got.params[kept], got.se[kept]], [want.params, want.se], 1e-7)
    assert np.isnan(np.delete(got.params, kept)).all()


@once
@pytest.mark.parametrize("name", [name for name in CASES if "slopes" not in CASES[name].indices])
def test_indices_without_a_constant(name):
    case, y, X, options = sample(name, 300)
    shifted = {key: 1 + value[:, 1:] / 2 for key, value in options.items() if np.ndim(value) == 2}
    data = Sample(case, y, 1 + X[:, 1:] / 2, options | shifted)
    fit = data.call()
    there = data.evaluate(fit.params)
    close(there.loglik, fit.loglik)
    close(there.score * fit.se, 0, atol=1e-6)


@once
@every_case
def test_large_data_sorted_by_the_response(name):
    data = sample(name, 300)
    repeats = 120  # enough rows for a start from a subsample
    rows = np.repeat(np.argsort(data.y), repeats)
    same_fit(data.rows(rows).call(), data.call(freq=np.full(300, repeats)), 1e-7)


@once
@every_case
def test_groups_and_bootstrap_draws_are_single_fits(name):
    model, frame = sample(name, 600).as_frame()
    frame["group"] = np.arange(600) % 2
    batch = fm.fit_by(model.func, *model.args, frame, by="group", **model.keywords)
    for group in 0, 1:
        same_fit(batch[group], model(frame[frame.group == group]), 1e-7)
    boot = fm.bootstrap(model.func, *model.args, frame, draws=60, seed=1, **model.keywords)
    close(boot.se, model(frame, vcov="HC0").se, 0.45)


@once
@every_case
def test_a_sparse_matrix(name):
    case, y, X, options = data = sample(name)
    slopes = csr_array(X[:, 1:] if "slopes" in case.indices else X)
    same_fit(getattr(fm, case.estimator)(y, slopes, **options), data.call(), 1e-7)


@once
@every_case
def test_a_batch_of_arrays(name):
    data = sample(name, 300)
    freq = np.array([np.ones(300), 1 + np.arange(300) % 3])
    batch = data._replace(y=np.array([data.y] * 2)).call(fm.fit_many, freq=freq)
    for problem in 0, 1:
        same_fit(batch[problem], data.call(freq=freq[problem]), 1e-7)


@once
@every_case
def test_margins_are_slopes_of_predictions(name):
    model, frame = sample(name).as_frame()
    fit, step = model(frame), 1e-5
    for kind in CASES[name].kinds:
        up, down = (fit.predict(frame.assign(x1=frame.x1 + h), kind=kind) for h in (step, -step))
        got = fit.margins(frame, variables=["x1"], kind=kind)
        close(np.ravel(got.estimate), np.ravel((up - down).mean(0)) / (2 * step), 1e-6, 1e-9)
        close(fit.predict(frame[3:4], kind=kind), fit.predict(frame, kind=kind)[3:4], 1e-12)


@pytest.mark.parametrize(
    ("name", "params", "y", "options"),
    [
        *(
            (f"{link} shares", [index], [0.25, 0, 1], {})
            for link in ("logit", "probit", "cloglog")
            for index in (-40, 6)
        ),
        ("logit trials", [0], [5e8 + 1e4, 5e8 - 3e4], {"trials": 1e9}),
        ("probit trials", [-30], [0, 2, 7], {"trials": 7.0}),
        ("tweedie 1.4", [-60], [0, 2.5], {"power": 1.5}),
        ("tweedie 1.4", [25], [0, 7.2e10], {"power": 1 + 1e-9}),
        ("tweedie 1.4", [-20], [0, 3e-9], {"power": 2 - 1e-9}),
        ("mlogit", [800, -800], [0, 1, 2], {}),
        ("mlogit", [0, 0], [0, 1, 2], {}),
        *(
            (name, [slope, -1, gap - 1, 3], [0, 1, 2, 3], {})
            for name in ("ologit", "oprobit")
            for slope, gap in [(45, 1), (-45, 1), (1, 1e-5)]
        ),
        *(("poisson inflated", p, [0, 3, 0], {}) for p in ([30, -2], [-20, 40], [1, -40])),
        ("negbin inflated", [12, -9, -10], [0, 1.6e5, 0], {}),
        *(("heckman", [0, g, -1, t], [0, 3, -2], {}) for g, t in [(-30, 1), (30, -1), (1, 4)]),
    ],
)
def test_tails(name, params, y, options):
    case, ones = CASES[name], np.ones((len(y), 1))
    X = np.column_stack([ones, 1 + np.arange(len(y)) / 10]) if "slopes" in case.indices else ones
    options = options | {key: ones for key in ("inflate", "select") if key in case.indices}
    if name == "heckman":
        options["selected"] = np.array([0.0, 1, 1])
    data = Sample(case, np.array(y, float), X, options)
    rows = derivatives(case, np.array(params, float), *data[1:], digits=120)
    agrees(data.evaluate(params), rows, np.ones(len(y)), 1e-8)


@once
@every_case
def test_a_family_is_rebuilt_from_plain_data(name):
    family = sample(name).call()._spec.family
    rebuilt = family_from(json.loads(json.dumps(family.origin)))
    assert (rebuilt.title, rebuilt.origin) == (family.title, family.origin)
