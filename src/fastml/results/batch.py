"""The results of many fits."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from numbers import Integral
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from .._types import Array, Flags, Floats
from ..analysis.delta import require_function
from ..analysis.distributions import Test, critical_value, ratio, two_sided_pvalue, wald_test
from ..analysis.estimate import Estimate, PositionError, tested
from ..analysis.hypotheses import hypothesis, linear_restrictions
from ..analysis.names import UnknownName
from ..data.ids import plain_keys, plain_label
from ..errors import InputError, listing, suggestion
from ..habits import explained, unknown_attribute
from .batch_delta import delta_of
from .batch_rows import Groups, on_rows
from .fit import Fit, frozen
from .parts import Failure, Part
from .summary import OVERALL

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_NAMES = 12  # in the line that is printed


@dataclass(frozen=True, eq=False, repr=False)
class Batch[F = Fit]:
    """Many fits of one model. Arrays have a row per problem, of NaN if it failed.

    ``batch[i]`` is problem i as an ordinary result, or raises the error that its fit would. A
    slice, a mask or a list of positions gives a smaller batch.

    Attributes
    ----------
    names
        The parameters' names.
    keys
        The groups of ``fit_by``, or the names in a frame of responses. ``batch.loc[key]`` is the
        fit with that key, and so is ``batch[key]`` unless the key is a whole number.

    Examples
    --------
    >>> batch = fm.fit_by(fm.ols, "lwage ~ educ + exper", wages, by="female")
    >>> batch.loc[1].nobs, batch.r2.round(2)
    (252, array([0.31, 0.2 ]))
    """

    _parts: Sequence[Part]
    names: tuple[str, ...]
    _title: str
    keys: Array | None = None
    _by: tuple[str | None, ...] = ()  # the names of fit_by's columns, or None for an array

    def _gather(self, attribute: str) -> Any:
        return frozen(np.concatenate([getattr(part, attribute) for part in self._parts]))

    @cached_property
    def params(self) -> Floats:
        """The estimates."""
        return self._gather("params")

    @cached_property
    def se(self) -> Floats:
        """Their standard errors."""
        return self._gather("se")

    @property
    def vcov(self) -> Floats:
        """The estimates' covariances, of shape (problems, parameters, parameters)."""
        return self._gather("vcov")

    @cached_property
    def ok(self) -> Flags:
        """Which problems have a fit, with or without all of their columns."""
        return self._gather("ok")

    @cached_property
    def status(self) -> Array:
        """For each problem "ok", "collinear" if it dropped a column, or why it failed."""
        return self._gather("status")

    @property
    def nobs(self) -> Array:
        """The rows that each problem used."""
        return self._gather("nobs")

    @property
    def loglik(self) -> Floats:
        """Each log-likelihood."""
        return self._gather("loglik")

    @property
    def r2(self) -> Floats:
        """For linear fits, each one's R squared."""
        return self._gather("r2")

    @property
    def tvalues(self) -> Floats:
        """The estimates over their standard errors."""
        return ratio(self.params, self.se)

    @property
    def pvalues(self) -> Floats:
        """Two-sided p-values for each parameter being zero."""
        return two_sided_pvalue(self.tvalues, self._df)

    @property
    def f_test(self) -> Test[Floats]:
        """For linear fits, each one's test that all slopes are zero. Its members are arrays."""
        statistic, count = self._gather("overall").T
        return self._test(OVERALL, statistic, count, self._df.min(1))

    @explained
    def conf_int(self, *, level: float = 0.95) -> Floats:
        """Confidence intervals, of shape (problems, parameters, 2)."""
        margin = critical_value(level, self._df) * self.se
        return np.stack([self.params - margin, self.params + margin], 2)

    @explained
    def wald(
        self,
        restrictions: Any = None,
        values: Any = None,
        *,
        term: Any = None,
        before: object = None,
    ) -> Test[Floats]:
        """Test the same restrictions in every fit. The arguments are those of a fit's ``wald``.

        The test's members are arrays, with NaN where the fit failed, dropped a column that the
        restrictions involve, or has no covariance for them.
        """
        matrix, wanted = self._hypothesis(restrictions, values, term, before)
        found = [part.wald(matrix, wanted) for part in self._parts]
        statistic, df = map(np.concatenate, zip(*found, strict=True))
        return self._test("Wald test", statistic, len(matrix), df)

    @explained
    def delta(self, function: Callable[[Any], Any], *, level: float = 0.95) -> Estimate[Floats]:
        """A smooth function of each fit's parameters, written as for a single fit.

        It is NaN where the function is not finite. A function that works on arrays, such as
        ``lambda b: b["x"] / b["z"]``, is called for many fits at once, which is far quicker.
        """
        require_function(function)
        found = [
            (start + np.asarray(problems), values, errors)
            for start, part in zip(self._starts, self._parts, strict=False)
            for problems, values, errors in delta_of(part, function)
        ]
        shape = found[0][1].shape[1:] if found else ()
        estimate, se = np.full((2, len(self), *shape), np.nan)
        for problems, values, errors in found:
            estimate[problems], se[problems] = values, errors
        down = (len(self), *[1] * len(shape))
        labels = None if self.keys is None else {"key": self.keys.reshape(down)}
        return tested(estimate, se, self._df.min(1).reshape(down), level, labels=labels)

    def predict(self, data: Any = None, *, by: Any = None, **options: Any) -> Floats:
        """Every fit's predictions. The options are those of a fit's ``predict``, but for intervals.

        After ``fit_many``, ``data`` is an X of shape (B, m, k), or (m, k) for all the fits, and
        the result has the shape (B, m).

        After ``fit_by``, each row is predicted by its own group's fit, and is NaN if there is
        none. ``by`` gives the rows' groups where they are not columns of the frame, and
        ``by=False`` predicts every row by every fit, in the shape (B, m).
        """
        return on_rows(self._parts, [data], options, self._groups(by), residuals=False)

    def residuals(self, *data: Any, by: Any = None, **options: Any) -> Floats:
        """The responses minus their predicted means, for a frame or Y and X, as in ``predict``."""
        return on_rows(self._parts, data, options, self._groups(by), residuals=True)

    @explained
    def to_frame(self, *, level: float = 0.95) -> DataFrame:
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

    @property
    def loc(self) -> ByKey[F]:
        """``batch.loc[key]`` is the fit with that key, and a list of keys gives a batch."""
        return ByKey(self)

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __contains__(self, key: object) -> bool:
        return plain_label(key) in self._places

    def __iter__(self) -> Iterator[F]:
        return (self[problem] for problem in range(len(self)))

    @overload
    def __getitem__(self, key: slice | list[Any] | Array) -> Batch[F]: ...
    @overload
    def __getitem__(self, key: int | np.integer | str | tuple[Any, ...]) -> F: ...
    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, Integral) and not isinstance(key, bool):
            if not -len(self) <= int(key) < len(self):
                advice = f" For the key {key}, write batch.loc[{key}]." * (key in self._places)
                raise PositionError(f"There is no position {key} among {len(self):,} fits.{advice}")
            result = self._member(int(key) % len(self))
            if type(result) is Failure:
                raise result.error
            return result
        several = isinstance(key, slice | list) or (np.ndim(key) and not isinstance(key, tuple))
        if not several or (not isinstance(key, slice) and np.asarray(key).dtype.kind not in "biu"):
            return self.loc[key]
        try:
            return self._take(np.arange(len(self))[key])
        except (IndexError, TypeError) as error:
            raise PositionError(f"Cannot pick these from {len(self):,} fits: {error}.") from None

    def __repr__(self) -> str:
        counts = sorted(Counter(self.status.tolist()).items())
        tally = ", ".join(f"{count:,} {label}" for label, count in counts)
        more = len(self.names) - _MOST_NAMES
        names = ", ".join(self.names[:_MOST_NAMES]) + f" and {more:,} more" * (more > 0)
        return f"{self._title}: {len(self):,} fits ({tally}) of {names}"

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            raise unknown_attribute(self, name)

    def _member(self, problem: int) -> Any:
        part = int(np.searchsorted(self._starts, problem, "right")) - 1
        return self._parts[part].member(problem - self._starts[part])

    def _take(self, chosen: Array) -> Batch[F]:
        if chosen.ndim != 1 or not len(chosen):
            raise PositionError("That picks no fit from the batch.")
        owner = np.searchsorted(self._starts, chosen, "right") - 1
        edges = [0, *(np.flatnonzero(np.diff(owner)) + 1), len(chosen)]
        parts = [
            self._parts[owner[first]].take(chosen[first:last] - self._starts[owner[first]])
            for first, last in pairwise(edges)
        ]
        return replace(self, _parts=parts, keys=None if self.keys is None else self.keys[chosen])

    def _hypothesis(
        self, restrictions: Any, values: Any, term: Any, before: Any
    ) -> tuple[Floats, Floats]:
        if (restrictions is None) == (term is None):
            raise InputError("Give either restrictions, such as 'a = b' or ['a', 'b'], or term=.")
        if term is None and before is None:
            matrix, wanted = linear_restrictions(restrictions, values, self.names)
        else:
            fits = (self._member(problem) for problem in np.flatnonzero(self.ok).tolist())
            spec = next(
                (f._spec for f in fits if isinstance(f, Fit) and f.names == self.names), None
            )
            if spec is None:
                raise InputError(
                    "No fit has all of the batch's terms. Name the parameters instead."
                )
            estimated = np.count_nonzero(~np.isnan(self.params), 0) > 0
            matrix, wanted = hypothesis(spec, estimated, restrictions, values, term, before)
        size = np.abs(matrix).max(1, keepdims=True)
        if np.linalg.matrix_rank(matrix / np.where(size > 0, size, 1)) < len(matrix):
            raise InputError("The restrictions are redundant or contradictory; leave some out.")
        return matrix, wanted

    def _groups(self, by: Any) -> Groups | None:
        if not self._by and by is not None:
            raise InputError("by= is for the batches of fit_by.")
        if not self._by or by is False:
            return None
        if by is None and None in self._by:
            raise InputError("The groups were given as an array, so pass by= here too.")
        return Groups(list(self._by) if by is None else by, len(self._by), self._places)

    def _test(self, name: str, statistic: Floats, count: Any, df: Floats) -> Test[Floats]:
        """A failed problem has any degrees of freedom, and must not decide between F and chi2."""
        known = ~np.isnan(statistic)
        others = np.inf if np.isinf(df[known] if known.any() else self._df).all() else 0
        return wald_test(name, statistic, count, np.where(known, df, others))

    @cached_property
    def _places(self) -> dict[Any, int]:
        keys = [] if self.keys is None else plain_keys(self.keys)
        return {plain_label(key): place for place, key in enumerate(keys)}

    @cached_property
    def _starts(self) -> Array:
        return np.cumsum([0, *map(len, self._parts)])

    @cached_property
    def _df(self) -> Floats:
        """With a column for each parameter, or one for them all."""
        each = [part.df for part in self._parts]
        width = max(df.shape[1] for df in each)
        return np.concatenate([np.broadcast_to(df, (len(df), width)) for df in each])


@dataclass(frozen=True)
class ByKey[F]:
    """Looks up a batch's fits by their keys."""

    _batch: Batch[F]

    def _place(self, key: Any) -> int:
        places = self._batch._places
        if not places:
            raise UnknownName(
                f"These fits have no keys, so there is no {key!r}. Pick a fit by its position, or "
                f"a parameter by its column in .params: {listing(self._batch.names)}."
            )
        if isinstance(key, slice) or plain_label(key) not in places:
            raise UnknownName(f"No fit has the key {key!r}. {suggestion(key, places)}")
        return places[plain_label(key)]

    @overload
    def __getitem__(self, key: list[Any] | Array) -> Batch[F]: ...
    @overload
    def __getitem__(self, key: object) -> F: ...
    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple) or not (isinstance(key, list) or np.ndim(key)):
            return self._batch[self._place(key)]
        return self._batch._take(np.array([self._place(each) for each in key], int))
