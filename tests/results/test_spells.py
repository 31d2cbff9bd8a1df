"""Curves, residuals and plots of duration models, against their definitions."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from samples import LIBRARIES, close
from scipy import integrate, optimize, stats
from statsmodels.duration.survfunc import SurvfuncRight
from survival_truth import cox_sums, spells

import fastml as fm

FORMULA = "durat ~ priors + age"
MODELS = {
    "cox": (fm.cox, {"strata": "black"}),
    "lognormal": (fm.duration, {"dist": "lognormal", "scale": "black"}),
    "frailty": (fm.duration, {"frailty": "gamma"}),
}
AT = {"priors": 2, "age": 300, "black": 1}
every_model = pytest.mark.parametrize("fit", MODELS, indirect=True)


@pytest.fixture(scope="module")
def fit(request, recid):
    estimator, options = MODELS[request.param]
    return estimator(FORMULA, recid, event="returned", **options)


@pytest.fixture(autouse=True)
def _no_figures():
    yield
    plt.close("all")


@every_model
def test_survival_given_a_time_survived(fit):
    whole = fit.survival([6, 12, 40], AT).estimate
    later = fit.survival([6, 12, 40], AT, given=12)
    close(later.estimate, [1, 1, whole[2] / whole[1]])
    close(later.se[:2], 0)
    assert later.lower[2] < later.estimate[2] < later.upper[2] < 1
    close(fit.cumulative_hazard(40, AT, given=12).se, later.se[2] / later.estimate[2])
    close(fit.survival(40, AT, given=1e-30).se, fit.survival(40, AT).se, 1e-7)


@every_model
@pytest.mark.parametrize("library", LIBRARIES)
def test_each_row_at_its_own_time(fit, recid, library):
    rows = recid.loc[3:6, ["durat", *AT]].assign(since=[1, 2, 3, np.nan])
    frame = LIBRARIES[library](rows.to_dict("list"))
    own = fit.survival("durat", frame, given="since")
    for i, (_, row) in enumerate(rows[:3].iterrows()):
        one = fit.survival(row.durat, row, given=row.since)
        close([own.estimate[i], own.se[i]], [one.estimate, one.se])
    assert np.isnan(own.estimate[3])
    paired = fit.survival(rows.durat.to_numpy(), frame, paired=True)
    close(paired.estimate, np.diag(fit.survival(rows.durat, frame).estimate))


@every_model
def test_tables_are_labelled_by_row_and_time(fit, recid):
    table = fit.survival([12, 24], recid[5:7]).to_frame()
    assert table[["row", "time"]].to_numpy().tolist() == [[5, 12], [5, 24], [6, 12], [6, 24]]
    close(fit.survival(24, recid.loc[6]).estimate, table.estimate[3])
    assert list(fit.quantile([0.1, 0.2], AT).labels) == ["p"]


@every_model
@pytest.mark.parametrize(
    ("t", "options", "message"),
    [(-1, {}, "negative"), (None, {}, "numbers"), ([1, 2], {"given": [1] * 3}, "paired=True")],
)
def test_bad_times(fit, t, options, message):
    with pytest.raises(fm.InputError, match=message):
        fit.survival(t, AT, **options)


def test_frail_curves_are_those_of_a_burr_law(rng):
    time = (rng.exponential(size=3000) / rng.gamma(3, 1 / 3, 3000)) ** 0.5
    fit, t = fm.duration(time, intercept=True, frailty="gamma"), np.array([0.3, 1, 4])

    def law(b):
        return stats.burr12(np.exp(-b[1]), np.exp(-b[2]), scale=np.exp(b[0] - np.exp(b[1]) * b[2]))

    close(fit.loglik, law(fit.params).logpdf(time).sum())
    for got, formula in [
        (fit.survival(t), lambda d: d.sf(t)),
        (fit.survival(t, given=0.2), lambda d: d.sf(t) / d.sf(0.2)),
        (fit.hazard(t), lambda d: d.pdf(t) / d.sf(t)),
        (fit.quantile([0.1, 0.9]), lambda d: d.ppf([0.1, 0.9])),
        (fit.mean(), lambda d: d.mean()),
        (fit.variance(), lambda d: d.var()),
    ]:
        want = fit.delta(lambda b, formula=formula: formula(law(b)))
        close([got.estimate, got.se], [want.estimate, want.se], 1e-6)


def test_a_varying_scale_is_a_fit_to_each_group(recid):
    joint = fm.duration("durat ~ black", recid, event="returned", scale="black")
    alone = fm.duration("durat ~ 1", recid[recid.black == 1], event="returned")
    for method, args in ("survival", [[9, 50]]), ("hazard", [9]), ("quantile", [0.3]), ("mean", []):
        got, want = getattr(joint, method)(*args, {"black": 1}), getattr(alone, method)(*args)
        close([got.estimate, got.se, got.lower], [want.estimate, want.se, want.lower], 1e-7)
    with pytest.raises(fm.InputError, match="changes with time"):
        joint.hazard_ratios()


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_the_baseline_and_its_error(rng, ties):
    time, X, options = spells(rng, 120, ["entry", "strata", "offset"])
    fit, x = fm.cox(time, X, ties=ties, **options), np.array([0.5, -1, 2])
    event, entry, own = options["event"] == 1, options["entry"], options["strata"] == 1

    def jumps(beta, row):
        risk = np.exp((X - row) @ beta + options["offset"]) * own
        for when in np.unique(time[own & event & (time > 1) & (time <= 6)]):
            at_risk, ended = (entry < when) & (when <= time), own & event & (time == when)
            gone = np.arange(ended.sum()) / ended.sum() * (ties == "efron")
            yield from 1 / (risk[at_risk].sum() - gone * risk[ended].sum())

    got = fit.cumulative_hazard(6, x, given=1, strata=[1], offset=0)
    want = fit.delta(lambda b: sum(jumps(np.asarray(b), x)))
    close(got.estimate, want.estimate)
    close(got.se**2, want.se**2 + sum(jump**2 for jump in jumps(fit.params, x)), 1e-7)
    baseline = fit.baseline_survival().select(stratum=1)
    at_zero = fit.survival(baseline.labels["time"], 0 * x, strata=[1], offset=0)
    close([baseline.estimate, baseline.se], [at_zero.estimate, at_zero.se])


def test_with_no_regressors_the_baseline_is_nelson_and_aalens():
    fit = fm.cox([1, 2, 2, 3, 5], event=[1, 1, 0, 1, 0])
    hazard = fit.cumulative_hazard([0.5, 1, 2.5, 5])
    close(hazard.estimate, np.cumsum([0, 1 / 5, 1 / 4, 1 / 2]))
    close(hazard.se**2, np.cumsum([0, 1 / 25, 1 / 16, 1 / 4]))
    close(fit.quantile([0.1, 0.3, 0.9]).estimate, [1, 2, np.nan])
    with pytest.warns(fm.FastmlWarning, match="past the last"):
        fit.survival(6)


@pytest.mark.parametrize("fit", ["cox"], indirect=True)
def test_cox_quantiles_invert_the_band_and_new_strata_are_refused(fit):
    times = np.arange(1.0, 80)
    curve, found = fit.survival(times, AT), fit.quantile(0.25, AT)
    want = [times[(part <= 0.75).argmax()] for part in (curve.estimate, curve.lower, curve.upper)]
    assert [found.estimate, found.lower, found.upper] == want
    with pytest.raises(fm.InputError, match="stratum 7"):
        fit.survival(9, AT | {"black": 7})


def test_cox_martingale_residuals_are_the_slopes_in_the_offsets(rng):
    time, X, options = spells(rng, 60, ["entry", "strata"])
    fit, event = fm.cox(time, X, **options), options["event"]
    wide, own = np.c_[X, np.eye(60)], {"entry": options["entry"], "stratum": options["strata"]}
    want = cox_sums(np.r_[fit.params, np.zeros(60)], wide, time, event, **own)[1].sum(0)[3:]
    close(fit.residuals(time, X, **options), want, 1e-9, 1e-12)
    close(fit.residuals(time, X, kind="cox_snell", **options), event - want, 1e-9, 1e-12)
    deviance = np.sqrt(-2 * (want + np.log(np.where(event, event - want, 1))) + 1e-15)
    close(fit.residuals(time, X, kind="deviance", **options), np.sign(want) * deviance, 1e-7, 1e-7)


def test_residuals_under_every_kind_of_censoring():
    lower, upper = np.array([2, 0, 1, 3, 2.5]), np.array([2, 1.5, 4, np.inf, 2.5])
    options = {"upper": upper, "entry": np.array([0.5, 0, 0.2, 1, 0])}
    fit = fm.exponential(lower, **options)
    low, high = (fit.params[0] * (each - options["entry"]) for each in (lower, upper))
    mean = integrate.quad(lambda h: h * np.exp(-h), low[2], high[2])[0]
    got = fit.residuals(lower, kind="cox_snell", **options)
    close(got[[0, 2, 3]], [low[0], mean / (np.exp(-low[2]) - np.exp(-high[2])), low[3]])
    close(fit.residuals(lower, **options).sum(), 0, atol=1e-9)

    def loss(log, i):
        rate = np.exp(log)
        if low[i] == high[i]:
            return rate * low[i] - log
        return -np.log(np.exp(-rate * low[i]) - np.exp(-rate * high[i]))

    best = [optimize.minimize_scalar(loss, bounds=(-25, 4), args=(i,)).fun for i in range(5)]
    want = [2 * (loss(0, i) - best[i]) for i in range(5)]
    close(fit.residuals(lower, kind="deviance", **options) ** 2, want, 1e-6)
    with pytest.raises(fm.InputError, match="martingale"):
        fit.residuals(lower, kind="response", **options)
    close(fm.exponential(upper[:3]).residuals(upper[:3]), upper[:3] - upper[:3].mean())


@every_model
def test_the_plots_show_the_estimates(fit, recid):
    empirical, average = fit.plot_survival(recid).lines
    peer = SurvfuncRight(recid.durat, recid.returned)
    close(empirical.get_ydata()[1:-1], peer.surv_prob)
    close(average.get_ydata()[9], fit.survival(average.get_xdata()[9], recid).estimate.mean())
    ax = fit.plot_survival(at=AT | {"priors": [0, 5]}, times=[10, 20])
    assert [line.get_label() for line in ax.lines] == ["priors = 0", "priors = 5"]
    close(ax.lines[1].get_ydata(), fit.survival([10, 20], AT | {"priors": 5}).estimate)
    x, y = fit.plot_residuals(recid, kind="cox_snell").lines[1].get_data()
    close(y[len(y) // 2], x[len(x) // 2], 0.2)
    assert fit.plot_residuals(recid).get_ylabel() == "Deviance residual"


@every_model
def test_the_average_of_one_row_has_that_rows_band(fit):
    row = pd.DataFrame([AT | {"durat": 50, "returned": 1}] * 2)
    bands = [
        fit.plot_survival(row, at=at, times=[20, 40]).collections[0].get_paths()[0].vertices
        for at in (None, AT)
    ]
    close(*bands, 1e-3)
