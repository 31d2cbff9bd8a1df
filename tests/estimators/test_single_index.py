import ctypes

import numpy as np
import pandas as pd
import pytest
from samples import as_columns, close, design, outcome, same_fit
from scipy import LowLevelCallable
from scipy.special import expit

import fastml as fm


def terms(y, index):
    return y * index - np.logaddexp(0, index), y - expit(index), -expit(index) * expit(-index)


@ctypes.CFUNCTYPE(None, ctypes.c_int, *[ctypes.POINTER(ctypes.c_double)] * 5, ctypes.c_void_p)
def pointer_terms(n, *pointers):
    y, index, *out = (np.ctypeslib.as_array(pointer, (n,)) for pointer in pointers[:5])
    out[0][:], out[1][:], out[2][:] = terms(y, index)


@pytest.fixture(params=["numpy", "compiled"])
def estimator(request):
    function = terms if request.param == "numpy" else LowLevelCallable(pointer_terms)
    return fm.single_index(function, outcome="binary", mean=expit)


@pytest.mark.parametrize("n", [50, 70_000])
def test_equals_the_built_in_model(rng, estimator, n):
    X = design(rng, n)
    y = outcome(rng, "logit", X)[1]
    for options in {}, {"vcov": fm.Cluster(np.arange(n) % 9), "offset": X[:, 1] ** 2}:
        same_fit(estimator(y, X, **options), fm.logit(y, X, **options))
    close(estimator(y, X).margins(X).se, fm.logit(y, X).margins(X).se, 1e-6)


def test_batches_streams_and_separation(rng, estimator):
    X = design(rng, (200, 60))
    Y = outcome(rng, "logit", X)[1]
    Y[3] = X[3, :, 1] > 0
    got, want = (fm.fit_many(each, Y, X, vcov="HC0") for each in (estimator, fm.logit))
    close([got.params, got.se], [want.params, want.se])
    assert got.status[3] == "separated"
    formula, columns, _ = as_columns(Y[0], X[0], {})
    data = pd.DataFrame(columns)
    same_fit(estimator(formula, lambda: [data[:9], data[9:]], vcov="HC0"), want[0])


def test_a_real_outcome_with_heavy_tails(rng):
    def student(y, index):
        e = y - index
        return -2 * np.log1p(e * e / 3), 4 * e / (3 + e * e), -4 * (3 - e * e) / (3 + e * e) ** 2

    X = design(rng, 300)
    y = X @ [50, 1, 2] + rng.standard_t(3, 300)
    want = fm.mle(lambda b: student(y, X @ b)[0], [50, 0, 0])
    same_fit(fm.single_index(student)(y, X), want, 1e-7)


def test_faulty_functions(rng):
    X = design(rng, 100)
    y = outcome(rng, "logit", X)[1]
    for function, error, message in [
        (lambda y, z: (*terms(y, z)[:2], 2 * terms(y, z)[2]), fm.InputError, "second derivative"),
        (lambda y, z: terms(y, z)[:2], fm.InputError, "three arrays"),
        (lambda y, z: 1 / 0, ZeroDivisionError, "division"),
    ]:
        with pytest.raises(error, match=message):
            fm.single_index(function, outcome="binary")(y, X)


def averages(y, index, log_scale, size, shift):
    precision, error = size * np.exp(-2 * log_scale), y - shift - index
    square, slope = precision * error**2, precision * error
    return -square / 2 - log_scale, slope, -precision, square - 1, -2 * slope, -2 * square


@ctypes.CFUNCTYPE(None, ctypes.c_int, *[ctypes.POINTER(ctypes.c_double)] * 5, ctypes.c_void_p)
def pointer_averages(n, *pointers):
    fields, indices, value, first, second = (
        np.ctypeslib.as_array(pointer, (parts, n))
        for pointer, parts in zip(pointers, (3, 2, 1, 2, 3), strict=False)
    )
    value[0], first[0], second[0], first[1], second[1], second[2] = averages(
        fields[0], *indices, *fields[1:]
    )


@pytest.mark.parametrize("function", [averages, LowLevelCallable(pointer_averages)])
def test_further_columns_and_an_extra_parameter(wages, function):
    data = wages.assign(people=1 + wages.numdep)
    estimator = fm.single_index(function, columns=["size", "shift"], extra="log_scale")
    want = fm.ols("I(wage - 2) ~ educ", data, weights="people")
    for rows in data, lambda: [data[:99], data[99:]]:
        got = estimator("wage ~ educ", rows, shift=2, size="people")
        close(got.params, [*want.params, np.log(want.rss / 526) / 2])
        close(got.se, [*want.se * np.sqrt(524 / 526), np.sqrt(0.5 / 526)])
    with pytest.raises(fm.InputError, match="needs 'shift'"):
        estimator("wage ~ educ", data, size="people")
    with pytest.raises(fm.InputError, match="'weights'"):
        fm.single_index(function, columns="weights")
