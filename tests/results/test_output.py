"""Summaries, tables and plots."""

import io

import maketables
import matplotlib.pyplot as plt
import numpy as np
import pytest
from samples import close, design, outcome
from scipy import stats

import fastml as fm

pytestmark = pytest.mark.once
ODD = r"<b>R&D_%$#{}\input"


@pytest.fixture
def odd(wages):
    data = wages.assign(
        **{"y_1": wages.lwage, "g&h": wages.tenure}, kind=np.where(wages.female, ODD, "$")
    )
    return fm.ols("y_1 ~ educ + kind | numdep", data, vcov=fm.Cluster("g&h"))


def test_the_summary_says_what_it_shows(wages):
    fit = fm.ols("lwage ~ educ", wages, vcov=fm.Cluster("numdep"))
    assert "cluster (numdep), 7 clusters" in str(fit)
    assert f"{fit.se[1]:#.5g}" in str(fit)
    close(fit.to_frame().loc["educ", ["estimate", "se"]], [fit.params[1], fit.se[1]])
    with pytest.raises(KeyError, match="Did you mean 'educ'"):
        fit["edu"]


def test_names_stay_text(odd):
    for html in odd._repr_html_(), fm.table(odd, "html"):
        assert "&lt;b&gt;R&amp;D" in html
        assert "<b>R" not in html
    latex = fm.table([odd], "latex", caption="5% & up")
    assert r"\textless{}b\textgreater{}R\&D\_\%\$\#\{\}\textbackslash{}input" in latex
    assert all(text in latex for text in [r"y\_1", r"g\&h", r"5\% \& up", "$R^2$"])
    cells = [cell.text for row in fm.table(odd, "word").tables[0].rows for cell in row.cells]
    assert any(ODD in cell for cell in cells)
    odd.plot().figure.savefig(io.BytesIO())


def test_maketables_takes_any_fit(mroz):
    fits = [
        fm.logit("inlf ~ educ", mroz),
        fm.tobit("hours ~ educ", mroz, left=0),
        fm.iv("lwage ~ educ", mroz, endog="educ", instruments="motheduc"),
    ]
    row = maketables.ETable(fits).df.loc["coef", "educ"]
    for cell, fit in zip(row, fits, strict=True):
        assert f"{fit['educ'].estimate:.3f}" in cell
        assert f"{fit['educ'].se:.3f}" in cell


@pytest.fixture
def ax():
    yield plt.subplots()[1]
    plt.close("all")


def test_coefficient_plot(wages, ax):
    fit = fm.ols("lwage ~ educ + female", wages)
    assert fit.plot(ax) is ax
    close(np.array(ax.collections[0].get_segments())[..., 0], fit.conf_int()[1:])
    assert [label.get_text() for label in ax.get_yticklabels()] == ["educ", "female"]


@pytest.mark.parametrize("kind", ["fitted", "scale", "qq"])
@pytest.mark.parametrize("n", [50, 300_000])
def test_residual_plots_stay_small(rng, ax, kind, n):
    X = design(rng, n)
    y = outcome(rng, "ols", X)[1]
    assert fm.ols(y, X).plot_residuals(y, X, kind=kind, ax=ax) is ax
    cloud = ax.collections[0]
    assert len(cloud.get_offsets()) <= 5000
    if kind != "qq":
        assert (len(cloud.get_offsets()) if n == 50 else cloud.get_array().sum()) == n


def test_survival_and_hazard_plots(recid, ax):
    fit = fm.duration("durat ~ priors", recid, event="returned")
    steps, curve = fit.plot_survival(recid, ax=ax).lines
    estimate = stats.ecdf(stats.CensoredData.right_censored(recid.durat, recid.cens)).sf
    close(steps.get_ydata(), estimate.evaluate(steps.get_xdata()))
    times = curve.get_xdata()
    survival = fit.survival(times, recid).estimate
    close(curve.get_ydata(), survival.mean(0))
    hazard = fit.plot_hazard(recid).lines[-1].get_ydata()
    close(hazard, np.average(fit.hazard(times, recid).estimate, 0, survival))
    assert len(fit.plot_hazard(at={"priors": [0, 5]}, times=[1, 2]).lines) == 2


def test_simulation_plot(ax):
    study = fm.simulate(lambda rng, size: rng.normal(size=(size, 5)), {"m": fm.normal}, 0, seed=1)
    close(study.plot(ax).lines[1].get_xdata()[0], study["m", "mean"]["coverage"].estimate)
