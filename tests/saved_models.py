"""One small fit of each kind, for the tests of saving.

Run this file to write the fits that tests/saved/ lacks, with what each gave when it was saved.
Files that are there already stay as they are, because every later release must open them.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import fastml as fm

FOLDER = Path(__file__).parent / "saved"
SUFFIX = ".fastml"


def make_data():
    rng = np.random.default_rng(2024)
    n = 120
    x, z, e = rng.normal(size=(3, n))
    columns = {
        "x": x,
        "z": z,
        "w": rng.uniform(1, 2, n),
        "g": rng.choice(list("abc"), n),
        "unit": np.repeat(np.arange(12), 10),
        "year": np.tile(np.arange(2000, 2010), 12),
        "y": x + e,
        "d": z + e / 2 + rng.normal(size=n),
        "b": 1 * (x + rng.normal(size=n) > 0),
        "s": 1 * (z + e / 2 + rng.normal(size=n) > -0.5),
        "k": rng.poisson(np.exp(1 + x / 2) * rng.gamma(3, 1 / 3, n)) * (rng.random(n) > 0.3),
        "t": np.exp(x / 2) * rng.exponential(size=n) / rng.gamma(1, 1, n),
        "event": 1 * (rng.random(n) > 0.2),
        "grade": np.digitize(x + rng.logistic(size=n), [-1, 1]),
    }
    return pd.DataFrame(columns).round(4)


def read_data():
    return pd.read_csv(FOLDER / "data.csv")


def squash(x):
    return x / (1 + np.abs(x))


def waiting(y, index):
    rate = np.exp(-index)
    return -index - y * rate, y * rate - 1, -y * rate


FUNCTIONS = {"squash": squash, "mean": np.exp, "loglik": waiting}
MODELS = {
    "ols": lambda d: fm.ols("y ~ x * g + I(2 * x)", d, weights="w", vcov="HC3"),
    "transforms": lambda d: fm.ols(
        "y ~ bs(x, df=4) + poly(z, 2) + scale(w) + C(g, Sum) + I(d > d.median()) + squash(t)", d
    ),
    "panel": lambda d: fm.ols(
        "y ~ lag(x) + i(grade, z, ref=0) | unit + year",
        d,
        panel=("unit", "year"),
        vcov=fm.Cluster("unit"),
    ),
    "arrays": lambda d: fm.ols(d["y"], d[["x", "z"]], intercept=True, vcov=fm.HAC(2)),
    "cr2": lambda d: fm.ols("y ~ x + g", d, vcov=fm.Cluster("unit", method="CR2")),
    "driscoll_kraay": lambda d: fm.ols("y ~ x | unit[z]", d, vcov=fm.DriscollKraay("year")),
    "normal": lambda d: fm.normal("y", d),
    "iv": lambda d: fm.iv("y ~ d + x", d, endog="d", instruments="z + w"),
    "liml": lambda d: fm.iv(
        "y ~ d + x", d, endog=["d", "x"], instruments="z + w + t", method="liml"
    ),
    "first_stage": lambda d: MODELS["iv"](d).first_stage_fits["d"],
    "logit": lambda d: fm.logit("b ~ x + g", d),
    "probit": lambda d: fm.probit("b ~ x", d, vcov=fm.Cluster("unit", "year")),
    "cloglog": lambda d: fm.cloglog("b ~ x", d, vcov="opg"),
    "binomial": lambda d: fm.logit("grade ~ x", d, trials=2),
    "poisson": lambda d: fm.poisson("k ~ x", d, exposure="w"),
    "separated": lambda d: fm.poisson("I(k * (g != 'b')) ~ x + g", d, separation="drop"),
    "absorbed_poisson": lambda d: fm.poisson("k ~ x | unit + year", d, vcov=fm.Cluster("unit")),
    "negbin": lambda d: fm.negbin("k ~ x", d),
    "inflated": lambda d: fm.poisson("k ~ x", d, inflate="z"),
    "gamma": lambda d: fm.gamma("t ~ x", d),
    "tweedie": lambda d: fm.tweedie("k ~ x", d, power=1.5),
    "mlogit": lambda d: fm.mlogit("g ~ x", d, base="b"),
    "ologit": lambda d: fm.ologit("grade ~ x", d),
    "heckman": lambda d: fm.heckman("y ~ x", d, select="s ~ z"),
    "tobit": lambda d: fm.tobit("y ~ x", d, left=0),
    "weibull": lambda d: fm.duration("t ~ x", d, event="event"),
    "frailty": lambda d: fm.duration("t ~ x", d, dist="exponential", frailty="gamma"),
    "scale": lambda d: fm.duration("t ~ x", d, dist="lognormal", event="event", scale="z"),
    "cox": lambda d: fm.cox("t ~ x + z", d, event="event", strata="g"),
    "clogit": lambda d: fm.clogit("b ~ x", d, strata="unit"),
    "exponential": lambda d: fm.exponential("t", d),
    "single_index": lambda d: fm.single_index(waiting, outcome="count", mean=np.exp)("t ~ x", d),
    "mle": lambda d: fm.mle(lambda b: -((d["y"].to_numpy() - b[0]) ** 2) / 2, [0.0]),
    "newton": lambda d: fm.newton(lambda b: (-b @ b + b[0], -2 * b + 1, -2 * np.eye(1)), [0.0]),
}


def fitted(name, data):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fm.FastmlWarning)  # of dropped columns and rows
        return MODELS[name](data)


def answers(name, fit, data):
    """Numbers that between them depend on every part of a saved fit."""
    estimated = [each for each in fit.names if np.isfinite(fit[each].se)]
    found = {"table": fit.to_frame(), "vcov": fit.vcov, "wald": fit.wald(estimated[-1:]).pvalue}
    found |= {key: value for key, value in fit.statistics().items() if not isinstance(value, str)}
    if hasattr(fit, "predict"):
        rows = data[["x", "z"]] if name == "arrays" else data
        found["predict"] = fit.predict(rows[:30])
        if not fit.absorbed and not isinstance(fit, fm.ConditionalFit):
            found["interval"] = fit.predict(rows[:30], interval="confidence").upper
    if hasattr(fit, "survival"):
        found["survival"] = fit.survival([0.5, 2], data[:3]).conf_int()
    if hasattr(fit, "first_stage"):
        found["tests"] = [fit.first_stage["d"].pvalue, fit.overid.pvalue, fit.wu_hausman.pvalue]
    return {key: np.asarray(values, float).ravel().tolist() for key, values in found.items()}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    if not (FOLDER / "data.csv").exists():
        make_data().to_csv(FOLDER / "data.csv", index=False)
    for name in MODELS:
        path = FOLDER / (name + SUFFIX)
        if not path.exists():
            fit = fitted(name, read_data())
            fit.save(path)
            text = json.dumps({"names": fit.names, **answers(name, fit, read_data())})
            path.with_suffix(".json").write_text(text + "\n", encoding="utf-8")
