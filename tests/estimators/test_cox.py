"""Cox's model against the textbook's sums, closed forms and statsmodels."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import LIBRARIES, close, same_fit, take
from scipy.optimize import linprog
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import survdiff
from survival_truth import cox_sums, spells

import fastml as fm
from fastml.solvers import partial_likelihood

once = pytest.mark.once


def truth(fit, time, X, options, **more):
    names = {"strata": "stratum", "weights": "weight"}
    own = {names.get(key, key): value for key, value in options.items()}
    return cox_sums(fit.params, X, time, efron=own.pop("ties", "efron") == "efron", **own, **more)


@settings(max_examples=12)
@given(
    st.integers(0, 10**6),
    st.sets(st.sampled_from(["entry", "strata", "weights", "offset"])),
    st.sampled_from(["efron", "breslow"]),
    st.sampled_from([2, 10**6]),
)
def test_maximum_and_covariances(seed, wanted, ties, ticks):
    time, X, options = spells(np.random.default_rng(seed), 70, wanted, ticks)
    options["ties"], ids = ties, np.arange(70) % 9
    fit = fm.cox(time, X, vcov="HC0", **options)
    loglik, residuals, information = truth(fit, time, X, options)
    bread = np.linalg.inv(information)
    close(bread @ residuals.sum(0) / fit.se, 0, atol=1e-9)
    close(fit.loglik, loglik, 1e-12)
    close(fit.vcov, bread @ residuals.T @ residuals @ bread, 1e-7)
    sums = np.eye(9)[ids].T @ residuals
    clustered = fm.cox(time, X, vcov=fm.Cluster(ids), **options)
    close(clustered.vcov, bread @ sums.T @ sums @ bread * 9 / 8, 1e-7)
    if "weights" not in wanted:
        close(fm.cox(time, X, **options).vcov, bread, 1e-7)


@pytest.mark.parametrize("wanted", [(), ("entry", "strata", "weights")])
def test_runs_join_wherever_they_are_cut(rng, monkeypatch, wanted):
    time, X, options = spells(rng, 700, wanted)
    whole = fm.cox(time, X, vcov="HC0", **options)
    monkeypatch.setattr(partial_likelihood, "block_edges", lambda n, _: [*range(0, n, 53), n])
    cut = fm.cox(time, X, vcov="HC0", **options)
    same_fit(cut, whole)
    own = {"strata": 1} if wanted else {}
    close(cut.survival(3, X[0], **own).se, whole.survival(3, X[0], **own).se)


@once
@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_real_data_against_statsmodels(recid, ties):
    formula = "durat ~ priors + age + C(felon)"
    fit = fm.cox(formula, recid, event="returned", strata="black", ties=ties)
    X = recid[[name.replace("C(felon)[T.1]", "felon") for name in fit.names]]
    peer = PHReg(recid.durat, X, recid.returned, strata=recid.black, ties=ties).fit()
    close([fit.params, fit.se], [peer.params, peer.bse], 1e-6)
    close(fit.bic, len(X.columns) * np.log(552) - 2 * peer.llf)
    close(fit.hazard_ratios().conf_int(), np.exp(fit.conf_int()))
    close(fit.predict(recid, kind="index"), (X - X.mean()) @ fit.params, 1e-9, 1e-12)
    close(fit.predict(recid), np.exp(fit.predict(recid, kind="index")))


@once
@pytest.mark.parametrize("most", [4, 3000])
def test_frequencies_repeat_rows(rng, most):
    time, X, options = spells(rng, 40, ["entry", "strata"], 1)
    freq, ids = rng.integers(most, size=40), np.arange(40) % 7
    rows = np.repeat(np.arange(40), freq)
    for ours, theirs in (None, None), ("HC0", "HC0"), (fm.Cluster(ids), fm.Cluster(ids[rows])):
        fit = fm.cox(time, X, freq=freq, vcov=ours, **options)
        same_fit(fit, fm.cox(time[rows], X[rows], vcov=theirs, **take(options, rows)))


@once
def test_many_ties_are_summed_to_rounding():
    ended, left, total = np.array([9000, 20000]), np.array([5000, 3]), 29000
    fit = fm.cox([1] * 4, [0, 1, 0, 1], event=[1, 1, 0, 0], freq=[*ended, *left])
    risk = np.exp([0, fit.params[0]]) * (left + np.arange(1, total + 1)[:, None] / total * ended)
    share = risk[:, 1] / risk.sum(1)
    close(share.sum(), ended[1], 1e-12)
    close(fit.se[0] ** -2, (share * (1 - share)).sum(), 1e-9)
    close(fit.loglik, ended[1] * fit.params[0] - np.log(risk.sum(1)).sum(), 1e-13)


@once
def test_splitting_spells_changes_nothing(rng):
    time, X, options = spells(rng, 80, ["strata"])
    cut, twice = time * rng.random(80), np.r_[0:80, 0:80]
    split = take(options, twice) | {"event": np.r_[np.zeros(80), options["event"]]}
    parts = fm.cox(np.r_[cut, time], X[twice], entry=np.r_[0 * cut, cut], **split)
    whole = fm.cox(time, X, **options)
    close([parts.params, parts.se], [whole.params, whole.se])


@once
@pytest.mark.parametrize("wanted", [(), ("entry", "strata")])
def test_units_and_origins_do_not_matter(rng, wanted):
    time, X, options = spells(rng, 200, wanted)
    X = np.round(X * 16)
    plain = fm.cox(time, X, vcov="HC0", **options)
    origin = 1.7e9 + 1e7 * options.get("strata", 0)
    moved = np.column_stack([X[:, 0] + origin, X[:, 1] * 1e-150, X[:, 2] * 1e150])
    fit = fm.cox(time, moved, vcov="HC0", **options)
    close(fit.tvalues, plain.tvalues, 1e-7)
    own = {"strata": options["strata"][:2]} if wanted else {}
    got, want = fit.survival(2, moved[:2], **own), plain.survival(2, X[:2], **own)
    close([got.estimate, got.se], [want.estimate, want.se], 1e-6)


@once
def test_a_trend_that_all_at_risk_share_cancels(rng):
    """The risks then span 200 orders of magnitude, and the largest leave the sweep first."""
    period, x = np.repeat(np.arange(50.0), 12), rng.normal(size=600)
    entry = period - rng.random(600) * 0.9
    options = {"event": rng.random(600) < 0.3 + 0.2 * np.tanh(x), "entry": entry + 1}
    long = {"event": np.r_[options["event"], 0], "entry": np.r_[options["entry"], 0]}
    offset = np.r_[10 * period, -1e3]  # one more row, of no weight, links all the risk sets
    fit = fm.cox(np.r_[period + 1, 50], np.r_[x, 0], offset=offset, **long)
    plain = fm.cox(period + 1, x, **options)
    close([fit.params, fit.se], [plain.params, plain.se])
    falling = fm.cox(np.r_[period + 1, 50], np.r_[x, 0], offset=np.r_[-10 * period, -2e3], **long)
    got = falling.residuals(period + 1, x, offset=-10 * period, **options)
    close(got, plain.residuals(period + 1, x, **options), 1e-7, 1e-9)


@once
@pytest.mark.parametrize("size", [1e4, 1e9])
def test_one_wild_value_is_no_separation(rng, size):
    time, X, options = spells(rng, 150)
    clean = fm.cox(time, X, **options)
    wild = np.vstack([X, [size * np.sign(clean.params[0]), 0, 0]])
    fit = fm.cox(np.r_[time, 0.5], wild, event=np.r_[options["event"], 1])
    close([fit.params, fit.se], [clean.params, clean.se], 1e-6)


@once
def test_a_sample_start_and_a_wild_start_give_the_same_fit(rng):
    time, X, options = spells(rng, 40_000)
    same_fit(fm.cox(time, X, **options), fm.cox(time, X, start=[0, 0, 0], **options))
    few = time[:99], X[:99]
    same_fit(fm.cox(*few, start=[900, -900, 0]), fm.cox(*few))


@once
@pytest.mark.parametrize("library", LIBRARIES)
def test_incomplete_and_weightless_rows_are_left_out(rng, library):
    time, X, options = spells(rng, 90, ["entry", "strata", "weights"])
    data = {"t": time, "a": X[:, 0], "b": X[:, 1], **options, "id": np.arange(90) % 11}
    data["strata"] = [None, *(f"s{each}" for each in data["strata"][1:])]
    data["a"][1], data["weights"][2], data["entry"][3] = np.nan, 0, np.nan
    own = {name: name for name in options} | {"vcov": fm.Cluster("id")}
    frame, rest = LIBRARIES[library](data), pd.DataFrame(data)[4:]
    fit, want = fm.cox("t ~ a + b", frame, **own), fm.cox("t ~ a + b", rest, **own)
    same_fit(fit, want)
    close(fit.residuals(frame)[4:], want.residuals(rest))
    assert np.isnan(fit.residuals(frame)[[0, 1, 3]]).all()


@once
def test_columns_that_the_baseline_absorbs_are_dropped(rng):
    time, X, options = spells(rng, 90, ["strata"])
    want = fm.cox(time, X, **options)
    wide = np.column_stack(
        [np.ones(90), X, 0.1 * options["strata"], X[:, 0] + options["strata"] / 3]
    )
    with pytest.warns(fm.CollinearityWarning, match="x0.*x4.*x5"):
        fit = fm.cox(time, wide, **options)
    close([fit.params[1:4], fit.se[1:4]], [want.params, want.se])
    own = {"strata": options["strata"]}
    close(fit.survival(2, wide, **own).conf_int(), want.survival(2, X, **own).conf_int())


@once
def test_a_row_that_breaks_a_dependence_has_no_curve(rng):
    time, X, options = spells(rng, 90, ["strata"])
    with pytest.warns(fm.CollinearityWarning):
        fit = fm.cox(time, np.column_stack([X, X[:, 0] + 1]), **options)
    with pytest.warns(fm.CollinearityWarning, match="Row 1"):
        found = fit.survival(2, np.array([[1, 0, 0, 2], [1, 0, 0, 0]]), strata=[1, 1])
    assert np.isnan(found.estimate).tolist() == [False, True]


@once
@pytest.mark.parametrize("wanted", [(), ("entry", "strata")])
def test_a_monotone_likelihood_names_its_columns(rng, wanted):
    time, X, options = spells(rng, 200, wanted)
    spared = (options["event"] == 0) & (rng.random(200) < 0.5)
    for columns, names in [
        ([spared], ["x3"]),
        ([-time], ["x3"]),
        ([X[:, 1] - 2 * X[:, 2] + spared], ["x1", "x2", "x3"]),
        ([spared & (time > 2), spared & (time <= 2)], ["x3", "x4"]),
    ]:
        with pytest.raises(fm.SeparationError, match="monotone") as error:
            fm.cox(time, np.column_stack([X, *columns]), **options)
        assert list(error.value.columns) == names
    with pytest.warns(fm.FastmlWarning, match="x3"):
        fit = fm.cox(time, np.column_stack([X, spared]), separation="drop", **options)
    want = fm.cox(time[~spared], X[~spared], **take(options, ~spared))
    close([fit.params[:3], fit.se[:3]], [want.params, want.se])
    assert np.isnan(fit.params[3])


@once
@pytest.mark.parametrize("spared", [0, 1])
def test_many_levels_without_events_are_named(rng, spared):
    level = rng.integers(60, size=2000)
    data = {"t": rng.exponential(size=2000), "g": level, "ended": level % 2 != spared}
    with pytest.raises(fm.SeparationError) as error:
        fm.cox("t ~ C(g)", data, event="ended")
    named = [int(name.removesuffix("]").split("[")[1].strip("T.")) for name in error.value.columns]
    assert named == list(range(spared, 60, 2))


@once
@pytest.mark.filterwarnings("ignore::fastml.FastmlWarning")
@pytest.mark.parametrize("early", [False, True])
def test_methods_leave_out_the_separated_rows(rng, early):
    time, X, options = spells(rng, 200, ())
    spared = (options["event"] == 0) & (rng.random(200) < 0.5)
    if early:  # such a row is in no risk set, so the fit has no cause to drop it
        time[spared.argmax()] = time.min() / 2
    others, rest = (time[~spared], X[~spared]), take(options, ~spared)
    data = time, np.column_stack([X, spared])
    fit, want = fm.cox(*data, separation="drop", **options), fm.cox(*others, **rest)
    assert (np.isnan(fit.predict(data[1])) == spared).all()
    close(fit.with_vcov("HC0", *data, **options).se[:3], fm.cox(*others, vcov="HC0", **rest).se)
    close(
        fm.proportional_hazards(fit, *data, **options)["GLOBAL"].statistic,
        fm.proportional_hazards(want, *others, **rest)["GLOBAL"].statistic,
    )


@once
@pytest.mark.parametrize(
    ("time", "options", "message"),
    [
        ([1, 0, 2, 3], {}, "event at time 0 in row 1"),
        ([1, -1, 2, 3], {}, "negative in row 1"),
        ([1, 1, 2, 3], {"entry": [0, 0, 2, 0]}, "entry.*row 2"),
        ([1, 1, 2, 3], {"event": [1, 2, 1, 1]}, "event must be 0 or 1"),
        ([1, 1, 2, 3], {"event": [0] * 4}, "every row is censored"),
        ([1, 1, 2, 3], {"ties": "exact"}, "efron"),
        ([1, 1, 2, 3], {"weights": [1, 2, 1, 1], "vcov": "classical"}, "true likelihood"),
    ],
)
def test_bad_spells(time, options, message):
    with pytest.raises(fm.FastmlError, match=message):
        fm.cox(time, [0, 1, 1, 0], **options)


@once
def test_a_stream_is_refused(recid):
    with pytest.raises(fm.InputError, match="in memory"):
        fm.cox("durat ~ age", lambda: iter([recid]), event="returned")


@once
def test_batches_equal_single_fits(rng):
    time, X, options = spells(rng, 240, ["entry", "strata"])
    frame = pd.DataFrame({"t": time, "a": X[:, 0], "g": rng.integers(3, size=240), **options})
    frame.loc[frame.g == 2, "event"] = 0
    own = {name: name for name in options} | {"vcov": "HC0"}
    batch = fm.fit_by(fm.cox, "t ~ a", frame, by="g", **own)
    assert batch.status.tolist() == ["ok", "ok", "separated"]
    want, at = fm.cox("t ~ a", frame[frame.g == 1], **own), {"a": 1, "strata": 2}
    same_fit(batch[1], want)
    close(batch[1].survival(2, at).se, want.survival(2, at).se)
    options.pop("entry")
    many = fm.fit_many(fm.cox, np.array([time, time[::-1]]), X, vcov="HC0", **options)
    same_fit(many[1], fm.cox(time[::-1], X, vcov="HC0", **options))


@once
def test_the_bootstrap_agrees_with_the_sandwich(rng):
    time, X, options = spells(rng, 300)
    boot = fm.bootstrap(fm.cox, time, X, draws=99, seed=0, vcov="HC0", **options)
    close(boot.se, boot.fit.se, 0.25)


@once
def test_likelihood_ratios_need_the_same_strata(recid):
    small, large = (fm.cox(f"durat ~ {x}", recid, event="returned") for x in ("1", "age"))
    null = cox_sums(
        np.zeros(1), recid[["age"]].to_numpy(), recid.durat.values, recid.returned.values
    )
    close(fm.lr_test(small, large).statistic, 2 * (large.loglik - null[0]))
    with pytest.raises(fm.InputError):
        fm.lr_test(small, fm.cox("durat ~ age", recid, event="returned", strata="black"))


@once
@pytest.mark.parametrize("scale", ["identity", "log", "km"])
def test_proportional_hazards_is_the_score_test(rng, scale):
    time, X, options = spells(rng, 90, ["entry", "strata", "offset"])
    fit, event, entry = fm.cox(time, X, **options), options["event"] == 1, options["entry"]

    def failed_before(when):
        times = np.unique(time[event & (time < when)])
        shares = [(event & (time == t)).sum() / ((entry < t) & (time >= t)).sum() for t in times]
        return 1 - np.prod(1 - np.array(shares))

    drift = {"identity": float, "log": np.log, "km": failed_before}[scale]
    _, residuals, information = truth(
        fit, time, X, options, of_time=lambda when: np.hstack([X, X * drift(when)])
    )
    tests = fm.proportional_hazards(fit, time, X, time=scale, **options)
    for name, own in {"x1": [0, 1, 2, 4], "GLOBAL": range(6)}.items():
        score = residuals.sum(0)[own]
        close(
            tests[name].statistic,
            score @ np.linalg.solve(information[np.ix_(own, own)], score),
            1e-7,
        )
    assert "GLOBAL" in repr(tests)
    with pytest.raises(fm.InputError, match="not the rows"):
        fm.proportional_hazards(fit, time, X[::-1], **options)


@once
def test_the_unit_of_the_weights_does_not_move_the_test(recid):
    def statistic(weights):
        frame = recid.assign(w=weights)
        fit = fm.cox("durat ~ priors", frame, event="returned", weights="w")
        with pytest.warns(fm.FastmlWarning, match="sampling weights"):
            return fm.proportional_hazards(fit, frame)["GLOBAL"].statistic

    plain = fm.proportional_hazards(fm.cox("durat ~ priors", recid, event="returned"), recid)
    close(statistic(1000.0), plain["GLOBAL"].statistic, 1e-7)
    close(statistic(1000.0 * recid.educ), statistic(recid.educ / 7), 1e-7)


@once
def test_a_factor_is_tested_as_one_term(recid):
    formula = "durat ~ age + C(np.minimum(priors, 2){})"
    tests = [
        fm.proportional_hazards(fm.cox(formula.format(coding), recid, event="returned"), recid)
        for coding in ("", ", contr.sum")
    ]
    assert [test.df for test in tests[0].values()] == [1, 2, 3]
    close(*([test.statistic for test in each.values()] for each in tests), 1e-7)


@once
def test_the_score_test_is_the_log_rank_test(rng):
    time, X, options = spells(rng, 90, ["strata"], 10**9)
    frame = pd.DataFrame({"t": time, "g": np.digitize(X[:, 0], [-0.5, 0.5]), **options})
    test = fm.score_test(fm.cox("t ~ 1", frame, event="event", strata="strata"), "t ~ C(g)", frame)
    close(test.statistic, survdiff(time, frame.event, frame.g, strata=frame.strata)[0])
    assert test.df == 2


@once
def test_a_base_level_with_no_events_is_named(recid):
    level = np.where(recid.educ < 5, "a", np.where(recid.black, "b", "c"))
    frame = recid.assign(level=level, returned=recid.returned * (level != "a"))
    with pytest.raises(fm.SeparationError) as error:
        fm.cox("durat ~ level + age", frame, event="returned")
    assert list(error.value.columns) == ["level[a]"]


@once
def test_strata_of_several_columns(recid):
    crossed = fm.cox("durat ~ age", recid, strata=["black", "felon"])
    same_fit(crossed, fm.cox("durat ~ age", recid, strata=2 * recid.black + recid.felon))
    with pytest.raises(fm.InputError, match="strata='black'"):
        fm.cox("durat ~ age | black", recid)


@once
@pytest.mark.filterwarnings("ignore::fastml.CollinearityWarning")
@settings(max_examples=40)
@given(st.integers(0, 10**6))
def test_rank_and_existence_follow_from_the_pairs_at_risk(seed):
    rng = np.random.default_rng(seed)
    time, X, options = spells(rng, 9, ["entry", "strata"], 30)
    X, event, entry, strata = np.round(X / 1.5), *options.values()
    compared = (strata == strata[:, None]) & (entry < time[:, None]) & (time[:, None] <= time)
    gaps = (X[:, None] - X)[compared & (event[:, None] == 1)]
    if linprog(-gaps.sum(0), -gaps, np.zeros(len(gaps)), bounds=(-1, 1)).fun < -1e-7:
        with pytest.raises(fm.SeparationError):
            fm.cox(time, X, **options)
    else:
        assert np.isfinite(fm.cox(time, X, **options).se).sum() == np.linalg.matrix_rank(gaps)


@pytest.mark.parametrize("ticks", [2, 10**6])
@pytest.mark.parametrize("wanted", [(), ("entry", "strata", "weights", "offset")])
def test_a_factor_of_many_levels_equals_its_dummies(rng, monkeypatch, wanted, ticks):
    time, X, options = spells(rng, 1400, wanted, ticks)
    frame = pd.DataFrame({"t": time, "x": X[:, 0], "g": np.arange(1400) % 70, **options})
    dense = np.c_[frame.x, np.eye(70)[frame.g, 1:]]
    want = fm.cox(time, dense, vcov="HC0", **options)
    monkeypatch.setattr(partial_likelihood, "deviation_sums", None)
    fit = fm.cox("t ~ x + C(g)", frame, vcov="HC0", **{name: name for name in options})
    same_fit(fit, want)
    own = {name: options[name][:3] for name in {"strata", "offset"} & set(wanted)}
    close(fit.survival(2, frame[:3]).conf_int(), want.survival(2, dense[:3], **own).conf_int())


@once
@pytest.mark.parametrize("types", [("f4", "f8"), ("f8", "f4")])
def test_short_floats_are_compared_at_their_precision(rng, types):
    time, X, options = spells(rng, 150, ["entry"])
    want, entry = fm.cox(time, X, **options), (options["entry"] / 10).astype(types[1])
    fit = fm.cox((time / 10).astype(types[0]), X, event=options["event"], entry=entry)
    same_fit(fit, want)
    times = np.arange(1, 9)
    close(fit.survival(times / 10, X[0]).estimate, want.survival(times, X[0]).estimate)
