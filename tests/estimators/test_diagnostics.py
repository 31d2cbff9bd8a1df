import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from samples import close
from statsmodels.stats import diagnostic, stattools
from statsmodels.stats.outliers_influence import variance_inflation_factor

import fastml as fm

FORMULA = "wage ~ educ + exper + female"


@pytest.mark.filterwarnings("ignore:.*(rank-deficient|plain tuple)")
def test_against_statsmodels(wages):
    fit, theirs = fm.ols(FORMULA, wages), smf.ols(FORMULA, wages).fit()
    e, X = theirs.resid, theirs.model.exog
    reset = diagnostic.linear_reset(theirs, 3, use_f=True)
    for got, want in [
        (fm.breusch_pagan(fit, wages), diagnostic.het_breuschpagan(e, X)),
        (fm.white(fit, wages), diagnostic.het_white(e, X)),
        (fm.breusch_godfrey(fit, wages, lags=3), diagnostic.acorr_breusch_godfrey(theirs, 3)),
        (fm.jarque_bera(fit, wages), stattools.jarque_bera(e)),
        (fm.reset(fit, wages), (reset.fvalue, reset.pvalue)),
    ]:
        close([got.statistic, got.pvalue], tuple(want)[:2], 1e-7)
    close(fm.durbin_watson(fit, wages).statistic, stattools.durbin_watson(e))
    close(list(fm.vif(fit).values()), [variance_inflation_factor(X, j) for j in (1, 2, 3)])


def test_durbin_watson_moments(wages):
    from scipy.stats import norm

    data = wages[:40]
    X, D = smf.ols(FORMULA, data).exog, np.diff(np.eye(40), axis=0)
    MA = (np.eye(40) - X @ np.linalg.pinv(X)) @ D.T @ D
    mean = np.trace(MA) / 36
    spread = np.sqrt(2 * (np.trace(MA @ MA) - 36 * mean**2) / (36 * 38))
    test = fm.durbin_watson(fm.ols(FORMULA, data), data)
    close(test.pvalue, 2 * norm.sf(abs(test.statistic - mean) / spread))


@pytest.mark.once
def test_durbin_watson_over_several_blocks_with_a_factor_weights_and_gaps(rng):
    from scipy.stats import norm

    n = 40_000
    data = pd.DataFrame({"g": np.arange(n) // 1000, "x": rng.standard_normal(n).cumsum()})
    data = data.assign(y=rng.standard_normal(n), w=rng.uniform(1, 3, n))
    data.loc[::11, "x"] = np.nan
    kept = data.dropna()
    X = np.column_stack([kept.x, pd.get_dummies(kept.g)]) * np.sqrt(kept.w.to_numpy())[:, None]
    steps = np.diff(np.linalg.qr(X)[0], axis=0)
    rows, df = len(kept), len(kept) - X.shape[1]
    trace = 2 * (rows - 1) - (steps**2).sum()
    bends = (np.diff(steps, axis=0, prepend=0, append=0) ** 2).sum()
    square = 2 * (3 * rows - 4) - 2 * bends + ((steps.T @ steps) ** 2).sum()
    spread = np.sqrt(2 * (square - trace**2 / df) / (df * (df + 2)))
    test = fm.durbin_watson(fm.ols("y ~ x + C(g)", data, weights="w"), data)
    close(test.pvalue, 2 * norm.sf(abs(test.statistic - trace / df) / spread))


@pytest.mark.parametrize("test", [fm.breusch_pagan, fm.white, fm.reset, fm.jarque_bera])
def test_missing_rows_frequencies_and_offsets_of_scale(wages, test):
    messy = wages.assign(educ=(wages.educ + 1.7e9).where(wages.index % 9 > 0))
    clean = wages[wages.index % 9 > 0]
    clean = clean.loc[clean.index.repeat(clean.numdep)]
    got = test(fm.ols(FORMULA, messy, freq="numdep"), messy)
    close(got.statistic, test(fm.ols(FORMULA, clean), clean).statistic, 1e-7)


def test_other_rows_are_refused(wages):
    with pytest.raises(fm.InputError, match="rows that were fitted"):
        fm.white(fm.ols(FORMULA, wages), wages[:100])
    with pytest.raises(fm.InputError, match="ols fit"):
        fm.reset(fm.logit("female ~ educ", wages), wages)
