"""Every kind of call, by name. A job takes the rows and columns and returns the call to time."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import fastml as fm

from .data import design, estimator_name, frame, outcome, sparse_design

FAMILIES = ["logit", "probit", "cloglog", "poisson", "negbin", "gamma", "tobit"]
FAMILIES += ["exponential right", "weibull right", "lognormal interval", "loglogistic entry"]
LIBRARIES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table}


def ids(n, levels, seed=2):
    return np.random.default_rng(seed).integers(max(min(levels, n // 10), 2), size=n)


# Options for n rows.
VARIANTS = {
    **{kind: lambda n, kind=kind: {"vcov": kind} for kind in ("HC0", "HC1", "HC2", "HC3", "opg")},
    "HAC": lambda n: {"vcov": fm.HAC(10)},
    "cluster": lambda n: {"vcov": fm.Cluster(ids(n, 10_000))},
    "cluster-pairs": lambda n: {"vcov": fm.Cluster(np.random.default_rng(2).permutation(n) // 2)},
    "cluster-text": lambda n: {"vcov": fm.Cluster(ids(n, 10_000).astype("U5"))},
    "cluster-two-way": lambda n: {"vcov": fm.Cluster(ids(n, 10_000), ids(n, 20, 3))},
    "weights": lambda n: {"weights": 1 + np.sin(np.arange(n)) / 2},
    "freq": lambda n: {"freq": np.arange(n) % 3},
    "absorb": lambda n: {"absorb": ids(n, 10_000)},
    "absorb-two": lambda n: {"absorb": [ids(n, 10_000), ids(n, max(n // 2000, 2), 3)]},
}


def problem(family, variants, n, k):
    X = design(n, k, "F" if "fortran" in variants else "C", awkward="correlated" in variants)
    y, options = outcome(family, X - X.mean(0) if "correlated" in variants else X)
    for name in VARIANTS.keys() & set(variants):
        options |= VARIANTS[name](n)
    if "missing" in variants:
        X[ids(n, 50) == 1, -1], options["missing"] = np.nan, "drop"
    if "absorb" in options:
        X = X[:, 1:]
    X = X.astype(np.float32) if "float32" in variants else X
    return getattr(fm, estimator_name(family)), y, X, options


def arrays(family, variants, n, k):
    estimator, y, X, options = problem(family, variants, n, k)
    return partial(estimator, y, X, **options)


def formula_call(family, source, term, n, k):
    estimator, y, X, options = problem(family, ["missing"] * (term == "missing"), n, k)
    group = np.array([f"level{j}" for j in range(20)])[ids(n, 20)]
    columns, terms = frame(X, y=y, code=ids(n, 20), group=group)
    data = LIBRARIES.get(source, pl.DataFrame)(columns)
    data = data.with_columns(pl.col("^x.*$").fill_nan(None)) if source == "polars" else data
    sources = {"lazy": lambda: data.lazy(), "chunks": lambda: partial(data.iter_slices, 100_000)}
    formula = f"y ~ {terms}" + f" + {term}" * (term not in ("", "missing"))
    return partial(estimator, formula, sources.get(source, lambda: data)(), **options)


def with_factor(family, term, variants, n, k):
    """Beside the numbers, a factor g of up to 500 levels and one that nests it."""
    estimator, y, X, options = problem(family, variants, n, k)
    g = ids(n // 4, 500).repeat(4)
    columns, terms = frame(X, y=y, g=g, nest=g // 10)
    return partial(estimator, f"y ~ {terms} + {term}", pl.DataFrame(columns), **options)


def sparse(family, n, k):
    """Up to ten nonzeros a row, in ten times as many columns as the other jobs have."""
    X = sparse_design(n, min(10 * k, n // 20, 1000), min(k, 10, n // 20))
    return partial(getattr(fm, family), outcome(family, X)[0], X)


def batch(family, variants, n, k):
    """The rows in problems of 100."""
    X = design(n, k).reshape(-1, 100, k)
    shared = "shared" in variants
    Y, options = outcome(family, np.broadcast_to(X[0], X.shape) if shared else X)
    for name in VARIANTS.keys() & set(variants):
        options |= VARIANTS[name](100)
    estimator = getattr(fm, estimator_name(family))
    return partial(fm.fit_many, estimator, Y, X[0] if shared else X, **options)


def grouped(family, n, k):
    estimator, y, X, _ = problem(family, [], n, k)
    columns, terms = frame(X, y=y, group=np.random.default_rng(2).permutation(n) // 100)
    return partial(fm.fit_by, estimator, f"y ~ {terms}", pl.DataFrame(columns), by="group")


def instrumented(variants, n, k):
    _, y, X, options = problem("ols", variants, n, k)
    Z = X[:, -1:] + np.random.default_rng(3).standard_normal((n, 2))
    return partial(fm.iv, y, X, endog=X.shape[1] - 1, instruments=Z, **options)


def after(family, call, n, k):
    estimator, y, X, options = problem(family, [], n, k)
    return partial(call, estimator(y, X, **options), y, X)


def logit_terms(y, index):
    p = 1 / (1 + np.exp(-index))
    return np.log(np.where(y == 1, p, 1 - p)), y - p, p * (p - 1)


CALLS = {
    "ols predict": lambda fit, y, X: fit.predict(X),
    "ols predict interval": lambda fit, y, X: fit.predict(X, interval="prediction"),
    "ols residuals": lambda fit, y, X: fit.residuals(y, X),
    "ols leverage": lambda fit, y, X: fit.leverage(X),
    "ols cooks_distance": lambda fit, y, X: fit.cooks_distance(y, X),
    "ols summary": lambda fit, y, X: str(fit),
    "ols wald": lambda fit, y, X: fit.wald("x1 = 0"),
    "ols delta": lambda fit, y, X: fit.delta(lambda b: b[0] / b[1]),
    "ols vif": lambda fit, y, X: fm.vif(fit),
    **{
        f"ols {name}": getattr(fm, name)
        for name in ("breusch_pagan", "breusch_godfrey", "durbin_watson", "reset", "jarque_bera")
    },
    "ols white": fm.white,
    "ols bootstrap 20": lambda fit, y, X: fm.bootstrap(fm.ols, y, X, draws=20, seed=1),
    "ols wild_bootstrap": lambda fit, y, X: fm.wild_bootstrap(
        y, X, test="x1", cluster=ids(len(y), 50), seed=1
    ),
    "logit predict": lambda fit, y, X: fit.predict(X),
    "logit predict interval": lambda fit, y, X: fit.predict(X, interval="confidence"),
    "logit margins": lambda fit, y, X: fit.margins(X),
    "logit evaluate": lambda fit, y, X: fm.evaluate(fm.logit, fit.params, y, X),
    "logit single_index": lambda fit, y, X: fm.single_index(logit_terms, outcome="binary")(y, X),
    "weibull survival": lambda fit, y, X: fit.survival(1.0, X),
}
LAYOUTS = ["fortran", "float32", "correlated", "missing", "weights", "freq"]
COVARIANCES = ["HC1", "HAC", "cluster", "cluster-pairs", "cluster-text", "cluster-two-way"]
TERMS = ["missing", "group", "C(code)", "x1:group", "np.abs(x1)", "center(x1):x1"]
TERMS += ["bs(x1, df=5)", "poly(x1, 3)"]

JOBS = {
    **{family: partial(arrays, family, []) for family in ["ols", *FAMILIES]},
    **{
        f"{family} {name}": partial(arrays, family, [name])
        for family, own in [
            ("ols", ["HC0", "HC2", "HC3", "absorb", "absorb-two"]),
            ("logit", ["opg"]),
        ]
        for name in LAYOUTS + COVARIANCES + own
    },
    **{
        f"{family} {term} {vcov}".strip(): partial(with_factor, family, term, [vcov])
        for family in ("ols", "poisson")
        for term, vcov in [
            *(("C(g)", vcov) for vcov in ("", "HC3", "cluster", "HAC")),
            ("C(g) + C(nest)", ""),
            ("x1:C(g)", ""),
        ]
    },
    **{f"{family} sparse": partial(sparse, family) for family in ("ols", "poisson")},
    **{f"iv {name}": partial(instrumented, [name]) for name in ["classical", "HC1", "absorb-two"]},
    **{
        f"{family} {source}": partial(formula_call, family, source, "")
        for family in ("ols", "logit")
        for source in [*LIBRARIES, "lazy", "chunks"]
    },
    **{
        f"ols {source} {term}": partial(formula_call, "ols", source, term)
        for source in LIBRARIES
        for term in (TERMS if source == "polars" else TERMS[:2])
    },
    **{
        f"many {family}": partial(batch, family, []) for family in ["ols", "logit", "weibull right"]
    },
    **{f"many ols {name}": partial(batch, "ols", [name]) for name in ["HC3", "cluster", "shared"]},
    **{f"by {family}": partial(grouped, family) for family in ("ols", "logit")},
    **{
        name: partial(after, name.split()[0].replace("weibull", "weibull right"), call)
        for name, call in CALLS.items()
    },
}
