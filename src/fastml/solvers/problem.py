"""A family's likelihood on some rows, made ready for the search."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._kernels.linalg.status import Status, screen
from .._types import Array, Flags
from ..data.block import Block, Source
from ..families.family import Family
from ..families.layout import Parameters
from .batched import NO_MASS, failed
from .coordinates import Coordinates, coordinates_of
from .first_pass import FirstPass, first_pass, first_pass_in, in_basis
from .newton import Geometry
from .objective import RowSum
from .space import Space, selection, span
from .subsample import first_pass_and_sample, sample_of

# Residuals below this share of the response are its rounding.
_EXACT = 1e-13


class Problem(NamedTuple):
    """``status`` is what the first pass shows. ``sample`` is set if the rows are many.

    If the problem is ``sampled``, so is its triangle, and no pass has yet read the other rows'
    regressors. A bad value among them makes the log-likelihood NaN.
    """

    source: Source
    family: Family
    parameters: Parameters
    first: FirstPass
    coordinates: Coordinates
    status: Array
    sample: Block | None = None
    sampled: bool = False

    @property
    def objective(self) -> RowSum:
        return self.objective_on(self.source)

    def objective_on(self, rows: Source) -> RowSum:
        return RowSum(rows, self.family.kernel, self.parameters, self.coordinates)

    def geometry(self, free: Flags | None = None) -> Geometry:
        """That of a search over all the parameters, or over those that are ``free``."""
        used, mass = self.coordinates.used, self.first.tally["mass"]
        if self.family.row_information:
            mass = mass * self.family.row_information(self.first.sums)
        return Geometry(
            used=used if free is None else used & free,
            mass=np.maximum(mass, NO_MASS),
            common=self.parameters.indices[0].parameters.stop,
            metric=self.coordinates.metric,
        )


def spaces_of(source: Source, parameters: Parameters, first: FirstPass) -> list[Space | None]:
    """Each index's space. Indices that share their columns share it too."""
    known: dict[range, Space] = {}
    spaces: list[Space | None] = []
    for placed in parameters.indices:
        if spaces and not placed.columns:
            spaces.append(None)
            continue
        if placed.columns not in known:
            kernel = placed.index.kernel
            own = in_basis(first_pass(source, kernel), first.basis) if kernel else first
            known[placed.columns] = span(own, placed.intercept, selection(own, placed.columns))
        spaces.append(known[placed.columns])
    return spaces


def _screened(
    source: Source, family: Family, parameters: Parameters, first: FirstPass, rows: Source
) -> Problem:
    """``rows`` are those of the triangle."""
    coordinates = coordinates_of(parameters, spaces_of(rows, parameters, first))
    # A saturated model has a maximum, unless it also has a spread to estimate.
    main = parameters.indices[0]
    least_rows = len(main.columns) + main.intercept + family.has_spread
    status = screen(first.tally, first.fault, coordinates.main.measures, least_rows)
    if family.refused:
        status = failed(status, family.refused(first.sums), Status.BOUNDARY)
    return Problem(source, family, parameters, first, coordinates, status)


def set_up(source: Source, family: Family, parameters: Parameters) -> Problem:
    first, sample = first_pass_and_sample(source, family.kernel)
    problem = _screened(source, family, parameters, first, source)
    return problem._replace(sample=sample) if sample else problem


def fits_exactly(problem: Problem) -> Flags:
    """Where the family has a spread, and the regressors leave the working response none."""
    measures = problem.coordinates.main.measures
    if not problem.family.has_spread:
        return np.zeros(len(measures), bool)
    return measures["residual"] <= (_EXACT * measures["size"]) ** 2


def _is_clean(first: FirstPass) -> bool:
    return not first.fault["reason"][0] and first.tally["live"][0] == first.tally["seen"][0]


def _constant_holds(block: Block, space: Space) -> bool:
    """Whether what makes a constant in the sample does so in every row, as far as is quickly seen.

    A column of ones is checked. Several columns that add up to one are not trusted.
    """
    if not space.measures["replaced"][0]:
        return True
    columns = np.flatnonzero(space.relation[0, 1:])
    return len(columns) == 1 and block.is_constant(int(columns[0]))


def set_up_from_sample(source: Source, family: Family, parameters: Parameters) -> Problem | None:
    """The problem without a QR pass over all its rows, or None if a sample leaves any doubt.

    Columns that are far from dependent in some of the rows are independent in all of them, and
    any working columns that are nearly orthogonal serve the search.
    """
    sample = sample_of(source) if type(source) is Block and not source.rows.compact else None
    if sample is None or not _is_clean(part := first_pass(sample, family.kernel)):
        return None
    outcomes = replace(sample, terms=(), skip=0)
    whole = first_pass_in(part.basis.leading(0), family.kernel, outcomes)
    if not _is_clean(whole):
        return None
    first = part._replace(tally=whole.tally, digest=whole.digest, sums=whole.sums)
    unchecked = replace(sample, skip=0)
    unchecked.rows.finite = True
    problem = _screened(unchecked, family, parameters, first, sample)
    coordinates = problem.coordinates
    spaces = [space for space in coordinates.spaces if space is not None]
    if (
        problem.status[0]
        or not coordinates.kept[0, parameters.named].all()
        or coordinates.ill_conditioned[0]
        or fits_exactly(problem)[0]
        or not all(_constant_holds(unchecked, space) for space in spaces)
    ):
        return None
    return problem._replace(sample=sample, sampled=True)
