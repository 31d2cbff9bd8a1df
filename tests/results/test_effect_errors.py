"""The error of a sum that depends on absorbed effects, against the delta method with dummies."""

import numpy as np
import pandas as pd
import pytest
from samples import close

import fastml as fm
from fastml.analysis.effect_errors import EffectErrors
from fastml.analysis.index import summed_gradient


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("poisson", {}),
        ("negbin", {"offset": "o"}),
        ("negbin", {"vcov": "HC1"}),
        ("poisson", {"weights": "w"}),
        ("poisson", {"freq": "w", "vcov": fm.Cluster("g")}),
    ],
)
def test_the_sum_of_some_rows_means(rng, model, options):
    data = pd.DataFrame({name: rng.integers(1, 7, 400) for name in "abgw"})
    data["x"], data["o"] = rng.normal(size=400) + data.a / 3, rng.normal(0, 0.2, 400)
    data["y"] = rng.poisson(np.exp(0.4 * data.x) * rng.gamma(2, 1, 400)) * (data.a > 1)
    fit = getattr(fm, model)("y ~ x | a + b", data, **options)
    slopes = np.nan_to_num(fit.predict(data) * (data.x > 1).to_numpy())
    record, spec = fit._record, fit._spec
    weights = np.zeros((len(spec.parameters.indices), 1, 400))
    weights[0] = slopes
    gradient = summed_gradient(record, spec, spec.layout.rows([data], {}, [], False).block, weights)
    got = EffectErrors(record, spec, data, {}).standard_errors(slopes[None], gradient)

    kept = data[data.a > 1]
    full = getattr(fm, model)("y ~ x + C(a) + C(b)", kept, **options)
    X = np.c_[np.ones(len(kept)), kept.x, np.eye(7)[kept.a, 3:], np.eye(7)[kept.b, 2:]]
    along = slopes[data.a > 1] @ X
    close(got**2, along @ full.vcov[: len(along), : len(along)] @ along, 1e-6)
    with pytest.raises(fm.InputError, match="fitted frame"):
        EffectErrors(record, spec, data.assign(y=data.y + 1), {})
