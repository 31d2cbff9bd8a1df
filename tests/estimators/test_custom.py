import numpy as np
import pytest
from samples import close, design, outcome, same_fit
from scipy import stats
from scipy.special import expit

import fastml as fm


@pytest.fixture
def logit(rng):
    X = design(rng, 200) * [1, 1e4, 1e-3]
    y = outcome(rng, "logit", X / [1, 1e4, 1e-3])[1]
    functions = {
        "loglik": lambda b: y * (X @ b) - np.logaddexp(0, X @ b),
        "score": lambda b: X * (y - expit(X @ b))[:, None],
        "hessian": lambda b: -np.einsum("i,ij,ik->ijk", expit(X @ b) * expit(-X @ b), X, X),
    }
    return y, X, functions


@pytest.mark.parametrize("given", [(), ("score",), ("score", "hessian")])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"vcov": "opg"},
        {"vcov": "HC1", "freq": np.arange(200) % 3},
        {"weights": 1e3 + np.arange(200)},
        {"vcov": fm.Cluster(np.arange(200) % 17)},
        {"vcov": fm.HAC(2)},
    ],
)
def test_equals_the_built_in_model(logit, given, options):
    y, X, functions = logit
    fit = fm.mle(functions["loglik"], np.zeros(3), **{k: functions[k] for k in given}, **options)
    want = fm.logit(y, X, **options)
    same_fit(fit, want, 1e-7)
    close(fit.wald(np.eye(3)[1:]).statistic, want.wald(np.eye(3)[1:]).statistic, 1e-7)


@pytest.mark.parametrize("wrong", ["score", "hessian"])
def test_a_wrong_derivative_is_caught(logit, wrong):
    functions = logit[2]
    right = functions[wrong]
    with pytest.raises(fm.InputError, match=f"{wrong} disagrees"):
        fm.mle(start=np.zeros(3), **functions | {wrong: lambda b: 1.001 * right(b)})


@pytest.mark.parametrize(("centre", "unit"), [(0, 1), (1e6, 1), (0, 1e-8), (5, 1e5)])
def test_a_bounded_parameter_in_any_units(rng, centre, unit):
    y = rng.normal(centre, unit, 100)
    fit = fm.mle(lambda b: stats.norm.logpdf(y, *b), {"mean": y[0], "sd": 10 * unit})
    close((fit.params - [y.mean(), y.std()]) / unit, 0, atol=1e-8)
    close(fit.se, y.std() / np.sqrt([100, 200]), 1e-6)
    assert "sd" in str(fit)


def test_a_likelihood_that_is_not_concave(rng):
    y = 3 + rng.standard_cauchy(300)
    fit = fm.mle(lambda b: stats.cauchy.logpdf(y, b[0], np.exp(b[1])), [40, -2])
    close([fit.params[0], np.exp(fit.params[1])], stats.cauchy.fit(y), 1e-4)


def test_no_result_without_a_unique_maximum(rng):
    y = rng.normal(size=50)
    with pytest.raises(fm.IdentificationError):
        fm.mle(lambda b: -((y - b[0] - b[1]) ** 2), [0.3, 0.1])
    with pytest.raises(fm.IdentificationError, match="theta1"):
        fm.mle(lambda b: -((y - b[0]) ** 2), [0.3, 0.1])
    with pytest.raises(fm.ConvergenceError):
        fm.mle(lambda b: -np.logaddexp(0, -np.abs(y) * b[0]), [0.0])
    with pytest.raises(fm.ConvergenceError):
        fm.mle(lambda b: b[0] + y, [0.0])


def test_bad_functions(rng):
    y = rng.normal(size=50)
    with pytest.raises(fm.InputError, match="one value per row"):
        fm.mle(lambda b: -((y - b[0]) ** 2).sum(), [0.0])
    with pytest.raises(fm.InputError, match="at the start"):
        fm.mle(lambda b: np.log(b[0]) * y, [-1.0])


@pytest.mark.once
@pytest.mark.parametrize("size", [2, 4])
def test_a_start_on_a_saddle(rng, size):
    y = rng.normal(size=400) + rng.choice([-2, 2], 400)

    def loglik(theta):
        scales = np.exp(theta[2:]) if size == 4 else (1, 1)
        return np.logaddexp.reduce(stats.norm.logpdf(y[:, None], theta[:2], scales), axis=1)

    fit, want = fm.mle(loglik, np.zeros(size)), fm.mle(loglik, [-2, 2, 0, 0][:size])
    close([fit.loglik, *np.sort(fit.params[:2])], [want.loglik, *want.params[:2]], 1e-6)
