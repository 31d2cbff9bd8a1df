"""The clustered covariances."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .._types import Floats
from ..data.block import Block
from ..errors import InputError
from ..habits import check_choice, explained
from ..solvers.coordinates import Point
from . import adjusted
from .base import Equations, Meat, Method
from .sandwich import Sandwich, name_of
from .sums import Sums, cluster_squares, merge_sums, require_distinct_keys, squares_of, sums_of

MOST_GROUPINGS = 4  # which make 15 terms


def _inclusion_exclusion(terms: Sequence[tuple[Floats, Floats]], ways: Sequence[int]) -> Meat:
    """Each term crosses ``ways`` variables, and has its own G / (G - 1)."""
    if len(terms) == 1:
        [(meat, groups)] = terms
        df = groups - 1
        factor = groups / np.maximum(df, 1)
        return Meat(meat * factor[:, None, None], meat, groups[:, None], df=df)
    signed = [(-1) ** (count + 1) * meat for (meat, _), count in zip(terms, ways, strict=True)]
    factors = [(groups / np.maximum(groups - 1, 1))[:, None, None] for _, groups in terms]
    single = terms[: ways.count(1)]
    n_clusters = np.stack([groups for _, groups in single], 1)
    return Meat(
        matrix=np.sum([meat * factor for meat, factor in zip(signed, factors, strict=True)], 0),
        uncorrected=np.sum(signed, 0),
        n_clusters=n_clusters,
        ways=[meat for meat, _ in single],
        df=n_clusters.min(1) - 1,
    )


def _is_list_of_names(ids: Any) -> bool:
    """So few distinct strings would be too few rows, or clusters of one row each."""
    short = isinstance(ids, list | tuple) and 0 < len(ids) <= MOST_GROUPINGS
    return short and all(isinstance(each, str) for each in ids) and len(set(ids)) == len(ids)


@dataclass(frozen=True, init=False, eq=False)
class Cluster(Sandwich):
    """Errors that may be correlated within groups, along one grouping or several.

    Parameters
    ----------
    *ids
        For each grouping, a column name or an array with a label for each row. "a^b" has a
        cluster for each pair of the two columns' values.
    method
        "CR1" is the usual estimate. With few or uneven clusters it is too small, and ``ols`` has
        two better ones for a single grouping: Bell and McCaffrey's "CR2", with Satterthwaite's
        degrees of freedom, and the jackknife "CR3".

    Examples
    --------
    >>> fit = fm.ols("lwage ~ educ", wages, vcov=fm.Cluster("tenure"))
    >>> fit.vcov_type
    'cluster (tenure)'
    >>> fm.ols("lwage ~ educ", wages, vcov=fm.Cluster("tenure", method="CR2")).vcov_type
    'CR2 cluster (tenure)'
    """

    ids: tuple[Any, ...]
    method: str
    unit_name = "cluster"
    grouped = True

    @explained
    def __init__(self, *ids: Any, method: Literal["CR1", "CR2", "CR3"] = "CR1") -> None:
        check_choice("method", method, ("CR1", "CR2", "CR3"))
        if len(ids) == 1 and _is_list_of_names(ids[0]):
            ids = tuple(ids[0])
        if not 1 <= len(ids) <= MOST_GROUPINGS:
            raise InputError(f"Cluster takes one to four groupings, not {len(ids)}.")
        if any(each is None or isinstance(each, Sandwich) for each in ids):
            raise InputError(
                "Cluster takes a column's name, or an array with a label for each row."
            )
        if any(isinstance(each, str) and each.startswith("~") for each in ids):
            raise InputError("Cluster takes names, not a formula. Write Cluster('g', 'h').")
        if method != "CR1" and len(ids) > 1:
            raise InputError(f"{method} is defined for one grouping. For {len(ids)}, use CR1.")
        object.__setattr__(self, "ids", ids)
        object.__setattr__(self, "method", method)

    @property
    def label(self) -> str:  # type: ignore[override]
        names = list(map(name_of, self.ids))
        ways = ", ".join(names) if all(names) else f"{len(names)}-way"
        return f"cluster ({ways})" if self._usual else f"{self.method} cluster ({ways})"

    @property
    def methods(self) -> tuple[Method, ...]:  # type: ignore[override]
        return Sandwich.methods if self._usual else ("least squares",)

    @property
    def clusters(self) -> Sequence[Any]:
        return self.ids

    @property
    def _usual(self) -> bool:
        return self.method == "CR1"

    def without_rows(self) -> Cluster:
        return Cluster(*map(name_of, self.ids), method=self.method)  # type: ignore[arg-type]

    def check(self, estimator: str, method: Method, roles: Mapping[str, Any]) -> None:
        if method not in self.methods:
            raise InputError(
                f"{estimator} has no {self.method} covariance, which is for ols. Use the default "
                "CR1, or fastml.bootstrap with cluster=."
            )

    def summarize(self, block: Block, point: Point, model: Equations) -> list[Sums]:
        if not self._usual:
            return [adjusted.products_of(block, point, model, self.method == "CR3")]
        return [sums_of(block, point, each) for each in block.clusters]

    def merge(self, first: list[Sums], second: list[Sums]) -> list[Sums]:
        return list(map(merge_sums, first, second, strict=True))

    def meat_of(self, summary: list[Sums], point: Point, model: Equations) -> Meat:
        for sums, ids in zip(summary, self.ids, strict=False):
            require_distinct_keys(sums.keys[0], name_of(ids) or "cluster")
        if not self._usual:
            return adjusted.meat_of_products(summary[0], model, self.method == "CR3")
        terms = [squares_of(each, point) for each in summary]
        return _inclusion_exclusion(terms, [len(each.keys) for each in summary])

    def meat_in_memory(self, block: Block, point: Point, model: Equations) -> Meat:
        if not self._usual:
            return adjusted.meat_of_rows(block, point, model, self.method == "CR3")
        terms = [cluster_squares(block, point, each) for each in block.clusters]
        return _inclusion_exclusion(terms, [len(each.keys) for each in block.clusters])

    def small_sample_factor(self, model: Equations) -> Any:
        if model.dispersion is None or not self._usual:
            return 1.0
        return (model.tally["nobs"] - 1) / np.maximum(model.df_clustered, 1)
