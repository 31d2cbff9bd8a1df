"""The conditional logit against a list of every arrangement of each stratum."""

import mpmath
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import close, same_fit
from survival_truth import conditional_sums

import fastml as fm
from fastml.solvers import conditional

once = pytest.mark.once


def matched(rng, n=120, groups=30):
    X, strata = rng.normal(size=(n, 3)), rng.permutation(n) % groups
    effect = rng.normal(size=groups)[strata]
    return 1.0 * (X @ [0.7, -0.4, 0] + effect + rng.logistic(size=n) > 0), X, strata


@settings(max_examples=6)
@given(st.integers(0, 10**6), st.sampled_from([22, 50]), st.sampled_from([0, 0.5, 500]))
def test_maximum_and_covariances(seed, groups, spread):
    rng = np.random.default_rng(seed)
    y, X, strata = matched(rng, 150, groups)
    # A large offset on a few rows, on the side of their outcome or against it.
    offset = spread * rng.normal(size=150) * (rng.random(150) < 0.05)
    fit = fm.clogit(y, X, strata=strata, offset=offset)
    loglik, scores, information, chance = conditional_sums(fit.params, X, y, strata, offset)
    bread, used = np.linalg.inv(information), (pd.Series(y).groupby(strata).var() > 0).to_numpy()
    close(bread @ scores.sum(0) / fit.se, 0, atol=1e-8)
    close(fit.loglik, loglik, 1e-12)
    close(fit.vcov, bread, 1e-7)
    assert (fit.nobs, fit.n_strata) == (used[strata].sum(), used.sum())
    sandwich = bread @ scores.T @ scores @ bread
    for vcov, factor in ("HC0", 1), (fm.Cluster(strata), used.sum() / (used.sum() - 1)):
        close(
            fm.clogit(y, X, strata=strata, offset=offset, vcov=vcov).vcov, sandwich * factor, 1e-7
        )
    close(fit.residuals(y, X, strata=strata, offset=offset), y - chance, 1e-9, 1e-12)


def test_runs_join_wherever_they_are_cut(rng, monkeypatch):
    y, X, strata = matched(rng, 900, 100)
    whole = fm.clogit(y, X, strata=strata, vcov="HC0")
    monkeypatch.setattr(conditional, "block_edges", lambda n, _: [*range(0, n, 53), n])
    same_fit(fm.clogit(y, X, strata=strata, vcov="HC0"), whole)


@once
def test_a_large_table_has_the_hypergeometric_likelihood():
    fit = fm.clogit([1, 0, 1, 0], [1, 1, 0, 0], strata=[0] * 4, freq=[500, 300, 400, 700])
    odds, counts = mpmath.exp(fit.params[0]), range(300, 700)
    ways = [mpmath.binomial(800, u) * mpmath.binomial(1100, 900 - u) * odds**u for u in counts]
    total = mpmath.fsum(ways)
    chance = np.array([float(way / total) for way in ways])
    gaps = np.arange(300, 700) - 500
    close([chance @ gaps, chance @ gaps**2], [0, fit.se[0] ** -2], 1e-8, 1e-8)
    close(fit.loglik, float(mpmath.log(odds**500 / total)), 1e-12)


@once
def test_frequencies_repeat_rows_and_weights_repeat_strata(rng):
    y, X, strata = matched(rng)
    freq = rng.integers(3, size=120)
    rows = np.repeat(np.arange(120), freq)
    for ours, theirs in ("HC0", "HC0"), (fm.Cluster(strata // 2), fm.Cluster(strata[rows] // 2)):
        fit = fm.clogit(y, X, strata=strata, freq=freq, vcov=ours)
        same_fit(fit, fm.clogit(y[rows], X[rows], strata=strata[rows], vcov=theirs))
    again = np.r_[0:120, np.flatnonzero(strata < 9)]
    copies = strata[again] + 100 * (np.arange(len(again)) >= 120)
    twice = fm.clogit(y[again], X[again], strata=copies, vcov=fm.Cluster(strata[again]))
    fit = fm.clogit(y, X, strata=strata, weights=50.0 + 50 * (strata < 9), vcov=fm.Cluster(strata))
    close([fit.params, fit.se], [twice.params, twice.se])
    close(fit.loglik, 50 * twice.loglik)


@once
def test_what_is_constant_within_strata_cancels(rng):
    y, X, strata = matched(rng)
    X = np.round(16 * X)
    want = fm.clogit(y, X, strata=strata)
    with pytest.warns(fm.CollinearityWarning, match="x3"):
        fit = fm.clogit(y, np.c_[X + 1.7e9 + 1e6 * strata[:, None], strata / 7], strata=strata)
    close([fit.params[:3], fit.se[:3]], [want.params, want.se], 1e-7)


@once
def test_predictions_with_their_errors(rng):
    y, X, strata = matched(rng, 48, 12)
    frame = pd.DataFrame(X, columns=[*"abc"]).assign(y=y, unit=strata)
    fit = fm.clogit("y ~ a + b + c", frame, strata="unit")
    got = fit.predict(frame, interval="confidence")
    want = fit.delta(lambda b: conditional_sums(np.asarray(b), X, y, strata)[3])
    close([got.estimate, got.se], [want.estimate, want.se], 1e-6, 1e-9)
    assert ((got.lower >= 0) & (got.upper <= 1 + 1e-15)).all()
    odds = pd.Series(np.exp(X @ fit.params))
    close(
        fit.predict(frame.drop(columns="y"), successes=1),
        odds / odds.groupby(strata).transform("sum"),
    )
    with pytest.raises(fm.InputError, match="successes="):
        fm.clogit(y, X, strata=strata).predict(X, strata=strata)


@once
def test_separation_is_named_and_can_be_dropped(rng):
    y, X, strata = matched(rng)
    sure = (y == 1) & (strata < 6)
    with pytest.raises(fm.SeparationError, match="monotone") as error:
        fm.clogit(y, np.c_[X, sure], strata=strata)
    assert list(error.value.columns) == ["x3"]
    with pytest.warns(fm.FastmlWarning, match="x3"):
        fit = fm.clogit(y, np.c_[X, sure], strata=strata, separation="drop")
    want = fm.clogit(y[strata >= 6], X[strata >= 6], strata=strata[strata >= 6])
    close([fit.params[:3], fit.se[:3]], [want.params, want.se])


@once
@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([1, 0, 0, 1], {"strata": None}, "needs strata="),
        ([1, 1, 0, 0], {}, "No stratum has both"),
        ([1, 2, 2, 1], {}, "0 or 1"),
        ([1, 0, 0, 1], {"weights": [1, 2, 1, 1]}, "weights differs within a stratum"),
        ([1, 0, 0, 1], {"vcov": fm.Cluster([1, 2, 1, 2])}, "several clusters"),
        ([1, 0, 0, 1], {"vcov": fm.HAC(1)}, "one score for each stratum"),
        ([1, 0, 0, 1], {"freq": 10**4}, "limit"),
    ],
)
def test_bad_input(y, options, message):
    with pytest.raises(fm.InputError, match=message):
        fm.clogit(y, [1, 0, 1, 0], **{"strata": [1, 1, 2, 2]} | options)


@once
def test_batches_equal_single_fits(rng):
    y, X, strata = matched(rng, 300, 60)
    frame = pd.DataFrame({"y": y, "a": X[:, 0], "unit": strata, "half": strata % 2})
    own = {"strata": "unit", "vcov": fm.Cluster("unit")}
    batch = fm.fit_by(fm.clogit, "y ~ a", frame, by="half", **own)
    same_fit(batch[1], fm.clogit("y ~ a", frame[frame.half == 1], **own))
    many = fm.fit_many(fm.clogit, np.array([y, 1 - y]), X, strata=strata)
    close(many.params[0], -many.params[1])


@once
def test_the_bootstrap_draws_whole_strata(rng):
    y, X, strata = matched(rng, 600, 300)
    boot = fm.bootstrap(fm.clogit, y, X, strata=strata, draws=99, seed=0)
    close(boot.se, boot.fit.se, 0.3)
    # Copies that were pooled in one stratum would inflate the estimate, by about a half.
    assert abs(boot.draws[:, 0].mean() - boot.fit.params[0]) < 0.5 * boot.fit.se[0]


@once
def test_margins_change_one_row_at_a_time(rng):
    y, X, strata = matched(rng, 60, 15)
    X[:, 2] = X[:, 2] > 0
    frame = pd.DataFrame({"y": y, "a": X[:, 0], "b": X[:, 1], "c": X[:, 2] == 1, "unit": strata})
    fit = fm.clogit("y ~ a + b + c", frame, strata="unit")
    used = frame.groupby("unit").y.transform("var") > 0

    def effects(params):
        beta = np.array([params["a"], params["b"], params["c"]])
        chance = conditional_sums(beta, X, y, strata)[3][used]
        odds = chance / (1 - chance) * np.exp(-beta[2] * X[used, 2])
        change = 1 / (1 + odds) - 1 / (1 + odds * np.exp(beta[2]))
        return [np.mean(chance * (1 - chance)) * beta[0], change.mean()]

    got, want = fit.margins(frame, variables=["a", "c"]), fit.delta(effects)
    close([got.estimate, got.se], [want.estimate, want.se], 1e-6)


@once
def test_frequencies_repeat_rows_in_predictions(rng):
    y, X, strata = matched(rng)
    frame = pd.DataFrame({"y": y, "a": X[:, 0], "unit": strata, "f": rng.integers(3, size=120)})
    rows = np.repeat(np.arange(120), frame.f)
    repeated = frame.iloc[rows].reset_index(drop=True)
    fit = fm.clogit("y ~ a", frame, strata="unit", freq="f")
    want = fm.clogit("y ~ a", repeated, strata="unit")
    close(fit.predict(frame)[rows], want.predict(repeated))
    close(fit.residuals(frame)[rows], want.residuals(repeated), 1e-9, 1e-12)
    close(fit.margins(frame).conf_int(), want.margins(repeated).conf_int(), 1e-6)


@once
def test_separated_rows_have_no_prediction(rng):
    y, X, strata = matched(rng)
    y[strata == 0] = 0  # a stratum that says nothing, and so keeps its marked rows
    marked = (y == 0) & ((strata == 0) | (rng.random(len(y)) < 0.2))
    marked[(strata == 0).argmax()] = False
    with pytest.warns(fm.FastmlWarning, match="x3"):
        fit = fm.clogit(y, np.c_[X, marked], strata=strata, separation="drop")
    want = fm.clogit(y[~marked], X[~marked], strata=strata[~marked])
    got = fit.residuals(y, np.c_[X, marked], strata=strata)
    assert np.isnan(got[marked]).all()
    close(got[~marked], want.residuals(y[~marked], X[~marked], strata=strata[~marked]))


@once
@pytest.mark.filterwarnings("ignore::fastml.FastmlWarning")
@pytest.mark.parametrize(
    ("estimator", "response", "kind"),
    [(fm.clogit, "y", "mean"), (fm.cox, "t", "index"), (fm.cox, "t", "risk")],
)
def test_what_the_strata_hide_has_no_marginal_effect(rng, estimator, response, kind):
    y, X, strata = matched(rng)
    data = pd.DataFrame(X, columns=["x", "year", "z"]).assign(y=y, t=rng.random(len(y)), s=strata)
    data = data.assign(age=data.year + strata % 7, female=strata % 2)
    fit = estimator(f"{response} ~ x + female + year + age", data, strata="s")
    plain = estimator(f"{response} ~ x + year", data, strata="s")
    got, want = fit.margins(data, kind=kind), plain.margins(data, kind=kind)
    close([got.estimate[0], got.se[0]], [want.estimate[0], want.se[0]], 1e-6)
    assert np.isnan([got.estimate[1:], got.se[1:]]).all()
    close(fit.predict(data), plain.predict(data))
