"""The results of many fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._kernels.linalg.status import Status
from .._types import Array, Flags, Floats
from ..analysis.distributions import Test, critical_value, ratio, two_sided_pvalue, wald_test
from ..analysis.record import Record, Spec, t_degrees
from ..errors import InputError
from ..solvers.batched import member
from .failures import LABELS, failure
from .fit import frozen
from .linear import OVERALL, LinearFit, gaussian_loglik, overall_wald


@dataclass(frozen=True, eq=False, repr=False)
class Batch:
    """Many fits of one model. Arrays have a row per problem, of NaN if it failed.

    ``batch[i]`` is problem i as an ordinary result, or raises the error that its fit would.
    ``keys`` labels the groups of ``fit_by``.
    """

    _parts: Sequence[Record]
    _spec: Spec
    _result: Any
    keys: Array | None = None

    def _gather(self, pick: Any) -> Any:
        return frozen(np.concatenate([pick(part) for part in self._parts]))

    @property
    def names(self) -> tuple[str, ...]:
        """The parameters' names."""
        return self._spec.names

    @cached_property
    def params(self) -> Floats:
        """The estimates."""
        return self._gather(lambda part: part.params)

    @cached_property
    def se(self) -> Floats:
        """Their standard errors."""
        return self._gather(lambda part: part.se)

    @cached_property
    def ok(self) -> Flags:
        """Which problems have a fit, with or without all of their columns."""
        return self._gather(lambda part: part.status == Status.OK)

    @cached_property
    def status(self) -> Array:
        """For each problem "ok", "collinear" if it dropped a column, or why it failed."""
        labels = np.array([*LABELS.values(), "collinear"]).astype(object)
        dropped = self.ok & np.isnan(self.params).any(1)
        return frozen(labels[np.where(dropped, -1, self._gather(lambda part: part.status))])

    @property
    def nobs(self) -> Array:
        """The rows that each problem used."""
        return self._gather(lambda part: part.tally["nobs"].astype(np.int64))

    @property
    def loglik(self) -> Floats:
        """Each log-likelihood."""
        values = self._gather(
            lambda part: part.search.loglik if part.search else gaussian_loglik(part)
        )
        return np.where(self.ok & (not self._spec.endog), values, np.nan)

    @property
    def tvalues(self) -> Floats:
        """The estimates over their standard errors."""
        return ratio(self.params, self.se)

    @property
    def pvalues(self) -> Floats:
        """Two-sided p-values for each parameter being zero."""
        return two_sided_pvalue(self.tvalues, self._df)

    @property
    def f_test(self) -> Test:
        """For linear fits, each one's test that all slopes are zero. Its members are arrays."""
        if not issubclass(self._result, LinearFit):
            raise InputError("Only linear fits have an overall F test.")
        statistic, count = self._gather(overall_wald).T
        return wald_test(OVERALL, statistic, count, self._df[:, 0])

    def conf_int(self, *, level: float = 0.95) -> Floats:
        """Confidence intervals, of shape (problems, parameters, 2)."""
        margin = critical_value(level, self._df) * self.se
        return np.stack([self.params - margin, self.params + margin], 2)

    def to_frame(self, *, level: float = 0.95) -> Any:
        """A pandas frame with a row for each problem and parameter."""
        import pandas as pd

        interval, k = self.conf_int(level=level), len(self.names)
        label = {"problem": np.arange(len(self))} if self.keys is None else {"key": self.keys}
        numbers = {
            "estimate": self.params,
            "se": self.se,
            "tvalue": self.tvalues,
            "pvalue": self.pvalues,
            "lower": interval[..., 0],
            "upper": interval[..., 1],
        }
        return pd.DataFrame(
            {name: np.repeat(values, k) for name, values in label.items()}
            | {"name": np.tile(np.array(self.names, object), len(self))}
            | {name: values.ravel() for name, values in numbers.items()}
            | {"nobs": np.repeat(self.nobs, k), "status": np.repeat(self.status, k)}
        )

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __getitem__(self, problem: int) -> Any:
        problem = range(len(self))[problem]
        part = int(np.searchsorted(self._starts, problem, "right")) - 1
        record = member(self._parts[part], problem - self._starts[part])
        if record.status[0]:
            raise failure(record, self._spec)
        return self._result(record, self._spec)

    def __repr__(self) -> str:
        labels, counts = np.unique(self.status, return_counts=True)
        tally = ", ".join(f"{count:,} {label}" for label, count in zip(labels, counts, strict=True))
        title = self._spec.title or self._spec.family.title
        return f"{title}: {len(self):,} fits ({tally}) of {', '.join(self.names)}"

    @cached_property
    def _starts(self) -> Array:
        return np.cumsum([0, *(len(part.status) for part in self._parts)])

    @cached_property
    def _df(self) -> Floats:
        return self._gather(lambda part: t_degrees(part, self._spec))[:, None]
