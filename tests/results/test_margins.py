import formulaic
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.special
from samples import close
from scipy import stats
from scipy.special import expit, softmax

import fastml as fm

TERMS = "exper * place + I(exper**2) + np.log(age) + bs(nwifeinc, df=4) + educ"


def censored_mean(index, b):
    sigma = np.exp(b[-1])
    return index * stats.norm.cdf(index / sigma) + sigma * stats.norm.pdf(index / sigma)


@pytest.mark.parametrize(
    ("estimator", "response", "options", "mean"),
    [
        (fm.ols, "hours", {}, lambda index, b: index),
        (fm.logit, "inlf", {}, lambda index, b: expit(index)),
        (fm.tobit, "hours", {"left": 0}, censored_mean),
        (
            fm.duration,
            "huswage",
            {"dist": "lognormal"},
            lambda z, b: np.exp(z + np.exp(2 * b[-1]) / 2),
        ),
    ],
)
def test_through_transforms_interactions_and_factors(mroz, estimator, response, options, mean):
    data = mroz.assign(place=np.where(mroz.city, "town", "country"))
    fit = estimator(f"{response} ~ {TERMS}", data, weights="husage", **options)
    spec = formulaic.model_matrix(TERMS, data).model_spec
    got = fit.margins(data, kind="observed" if "left" in options else "mean")
    assert got.names == ("exper", "place[T.town]", "age", "nwifeinc", "educ")
    changes = [
        (name, data[name] + 1e-4, data[name] - 1e-4, 2e-4) for name in ("exper", "age", "educ")
    ]
    for name, up, down, width in [*changes, ("place", "town", "country", 1)]:
        sides = [
            spec.get_model_matrix(data.assign(**{name: x})).to_numpy(float) for x in (up, down)
        ]

        def effect(b, sides=sides, width=width):
            above, below = (mean(X @ np.asarray(b)[: X.shape[1]], b) for X in sides)
            return np.average(above - below, weights=data.husage) / width

        ours, want = got["place[T.town]" if name == "place" else name], fit.delta(effect)
        close([ours.estimate, ours.se], [want.estimate, want.se], 2e-5)


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(8), 600
    frame = pd.DataFrame({"x": rng.uniform(0.5, 3, n), "z": rng.normal(size=n)})
    frame["g"], frame["k"] = rng.choice(list("abc"), n), rng.integers(0, 12, n)
    frame["flag"] = rng.random(n) < 0.4
    frame["y"] = frame.x + frame.z + rng.normal(size=n)
    frame["count"] = rng.poisson(np.exp(0.3 * frame.x + 0.05 * frame.k)) * (
        frame.z < rng.normal(1, 1, n)
    )
    frame["choice"] = np.digitize(frame.y, [1, 2.5])
    return frame


def soft_root(values):
    return np.log1p(1e4 * values)


@pytest.mark.parametrize(
    "term",
    [
        "I(x * (z > 0) + z / x)",
        "np.hypot(x, z) + I(x**z) + np.arcsinh(x)",
        "np.maximum(x, 1.5) + abs(x - 2) + np.where(flag, x**2, np.sqrt(x))",
        "poly(x, 3):g + poly(np.log(x), 2, raw=True)",
        "bs(x, df=5, degree=2, extrapolation='extend')",
        "cr(x, df=3, constraints='center') + cc(x * z, df=3, constraints='center')",
        "I(scale(x) * x.mean()) + scipy.special.erf(x - 1) + soft_root(x)",
    ],
)
def test_derivatives_are_those_of_the_predictions(data, term):
    fit = fm.logit(f"I(y > 2) ~ {term}", data)
    up, down = (fit.predict(data.assign(x=data.x + step)) for step in (1e-7, -1e-7))
    close(fit.margins(data, variables="x").estimate, [(up - down).mean() / 2e-7], 1e-6)


def by_delta(fit, predict, frame, name, base=None, level=None):
    """``predict`` takes the parameters and a frame."""
    sides, width = (level, base), 1
    if level is None:
        sides, width = (frame[name] + 1e-4, frame[name] - 1e-4), 2e-4
    up, down = (frame.assign(**{name: side}) for side in sides)
    return fit.delta(
        lambda b: (predict(np.asarray(b), up) - predict(np.asarray(b), down)).mean(axis=0) / width
    )


def agree(got, want):
    close(
        [np.ravel(got.estimate), np.ravel(got.se)],
        [np.ravel(want.estimate), np.ravel(want.se)],
        2e-5,
    )


def test_at_and_by(data):
    fit = fm.poisson("count ~ x * z + flag", data, exposure="x")

    def predict(b, d):
        return d.x * np.exp(b[0] + b[1] * d.x + b[2] * d.z + b[3] * d.flag + b[4] * d.x * d.z)

    got = fit.margins(data, at={"x": [1, 2]}, by="g")
    assert got.names == ("x",) * 6 + ("z",) * 6 + ("flag",) * 6
    rows = data[data.g == "b"].assign(x=2.0)
    agree(got["x"].select(x=2, g="b"), by_delta(fit, predict, rows, "x"))
    agree(got["flag"].select(x=2, g="b"), by_delta(fit, predict, rows, "flag", False, True))


@pytest.mark.parametrize("convert", [np.array, pd.DataFrame, scipy.sparse.csr_array])
def test_arrays_equal_their_formula(data, convert):
    X = np.c_[data.x, np.ones(len(data)), data.z]
    at = {} if convert is scipy.sparse.csr_array else {"z": 1}
    got = fm.probit(data.y > 2, convert(X), names=["x", "one", "z"])
    want = fm.probit("I(y > 2) ~ x + z", data)
    agree(got.margins(convert(X), at=at, by=data.g), want.margins(data, at=at, by="g"))


@pytest.mark.parametrize("contrast", ["contr.treatment(5)", "contr.sum"])
def test_many_levels(data, contrast):
    fit, base = fm.logit(f"I(y > 2) ~ x + C(k, {contrast})", data), 5 * ("5" in contrast)
    spec = formulaic.model_matrix(f"x + C(k, {contrast})", data).model_spec
    X = {k: spec.get_model_matrix(data.assign(k=k)).to_numpy(float) for k in (base, 9)}
    order = [spec.column_names.index(name) for name in fit.names]
    want = fit.delta(lambda b: (expit(X[9][:, order] @ b) - expit(X[base][:, order] @ b)).mean())
    got = fit.margins(data)["k[T.9]"]
    close(got.estimate, want.estimate, 1e-9)
    close(got.se, want.se, 1e-6)


def test_by_outcome(data):
    fit = fm.mlogit("choice ~ x + flag", data)

    def predict(b, d):
        index = np.c_[np.ones(len(d)), d.x, d.flag] @ b.reshape(2, 3).T
        return softmax(np.c_[np.zeros(len(d)), index], 1)

    got = fit.margins(data)
    assert got.labels["outcome"].tolist() == [0, 1, 2] * 2
    agree(got["x"], by_delta(fit, predict, data, "x"))
    agree(got["flag"], by_delta(fit, predict, data, "flag", False, True))


def test_a_variable_in_two_indices(data):
    fit = fm.poisson("count ~ np.log(x) + z", data, inflate="z")

    def predict(b, d):
        return np.exp(b[0] + b[1] * np.log(d.x) + b[2] * d.z) * expit(-b[3] - b[4] * d.z)

    for name in "x", "z":
        agree(fit.margins(data)[name], by_delta(fit, predict, data, name))


def test_variables_that_the_mean_ignores_are_left_out(data):
    fit = fm.poisson("count ~ x", data, inflate="z")
    assert fit.margins(data, kind="count").names == ("x",)


@pytest.mark.parametrize(
    ("estimator", "response", "options"),
    [
        (fm.poisson, "count", {"exposure": "x"}),
        (fm.logit, "I(y > 2)", {"vcov": fm.Cluster("firm"), "weights": "x"}),
        (fm.gamma, "np.exp(y)", {"vcov": "HC1"}),
        (fm.negbin, "count", {"freq": "copies"}),
    ],
)
def test_absorbed_effects_give_the_errors_of_dummies(data, estimator, response, options):
    frame = data.assign(firm=data.index % 37, copies=1 + data.index % 3)
    formula = f"{response} ~ np.log(x) * flag + z"
    fit = estimator(f"{formula} | k + g", frame, **options)
    want = estimator(f"{formula} + C(k) + g", frame, **options)
    asked = {"variables": ["x", "flag", "z"], "at": {"z": 0.5}, "by": "g"}
    agree(fit.margins(frame, **asked), want.margins(frame, **asked))
    with pytest.warns(fm.CovarianceWarning, match="fitted frame"):
        assert np.isnan(fit.margins(frame[:300]).se).all()


def test_a_linear_mean_needs_no_absorbed_effects(data):
    fit = fm.ols("y ~ x * z | k", data)
    agree(fit.margins(data.assign(k=99)), fit.margins(data))
    by_arrays = fm.ols(data.y, data[["x"]], absorb=data.k)
    close(by_arrays.margins(data).se, by_arrays.se)


def threshold(values):
    return values + (values > 1.7)


@pytest.mark.parametrize("term", ["I(x > 2)", "np.trunc(x)", "threshold(x)", "pd.cut(x, 3)"])
def test_a_step_has_no_derivative(data, term):
    fit = fm.ols(f"y ~ z + {term}", data)
    with pytest.raises(fm.InputError, match="no derivative"):
        fit.margins(data, variables="x")
    with pytest.warns(fm.FastmlWarning, match="no derivative"):
        close(fit.margins(data).estimate, [fit["z"].estimate, np.nan])


@pytest.mark.filterwarnings("ignore::fastml.CollinearityWarning")
@pytest.mark.parametrize(
    ("terms", "lost"),
    [
        ("z + x + twin", ["x", "twin"]),
        ("z + I(k * 1.0) + I(k**2) | group", ["k"]),
        ("z + x:C(k) | k", [f"k[T.{k}]" for k in range(1, 12)]),
        ("z + np.sqrt(k)", ["k"]),
        ("z + x + I(2 * x)", []),
    ],
)
def test_what_is_not_identified(data, terms, lost):
    frame = data.assign(twin=2 * data.x + 1, group=data.k)
    got = fm.ols(f"y ~ {terms}", frame).margins(frame)
    assert [name for name, se in zip(got.names, got.se, strict=True) if np.isnan(se)] == lost
    assert np.isnan(got.estimate).sum() == len(lost)


def test_a_setting_where_a_term_is_undefined(data):
    with pytest.raises(fm.InputError, match="no prediction"):
        fm.ols("y ~ np.log(x)", data).margins(data, at={"x": [1, -1]})


def test_rows_that_an_array_option_dropped(data):
    ids = data.k.where(data.x < 2).to_numpy()
    got = fm.poisson("count ~ x", data, vcov=fm.Cluster(ids)).margins(data)
    kept = data[data.x < 2]
    agree(got, fm.poisson("count ~ x", kept, vcov=fm.Cluster("k")).margins(kept))


def test_a_lag_is_a_variable_of_its_own(data):
    fit = fm.ols("y ~ x + lag(x) + diff(z, 2)", data)
    got = fit.margins(data)
    assert got.names == ("x", "lag(x)", "diff(z, 2)")
    close([got.estimate, got.se], [fit.params[1:], fit.se[1:]])
