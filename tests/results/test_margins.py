import formulaic
import numpy as np
import pytest
from samples import close
from scipy import stats
from scipy.special import expit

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


def test_a_step_has_no_derivative(mroz):
    with pytest.raises(fm.InputError, match="no derivative"):
        fm.logit("inlf ~ I(age > 40)", mroz).margins(mroz)
