"""A family's likelihood on some rows, made ready for the search."""

from typing import NamedTuple

import numpy as np

from .._kernels.linalg.status import Status, screen
from .._types import Array, Flags
from ..data.block import Block, Source
from ..families.family import Family
from ..families.layout import Parameters
from .batched import failed
from .coordinates import Coordinates, coordinates_of
from .first_pass import FirstPass, first_pass, in_basis
from .newton import Geometry
from .objective import RowSum
from .space import Space, selection, span
from .subsample import first_pass_and_sample


class Problem(NamedTuple):
    """``status`` is what the first pass shows. ``sample`` is set if the rows are many."""

    source: Source
    family: Family
    parameters: Parameters
    first: FirstPass
    coordinates: Coordinates
    status: Array
    sample: Block | None = None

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
            mass=np.maximum(mass, np.finfo(float).tiny),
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


def set_up(source: Source, family: Family, parameters: Parameters) -> Problem:
    first, sample = first_pass_and_sample(source, family.kernel)
    coordinates = coordinates_of(parameters, spaces_of(source, parameters, first))
    # A saturated model has a maximum, unless it also has a spread to estimate.
    main = parameters.indices[0]
    least_rows = len(main.columns) + main.intercept + family.has_spread
    status = screen(first.tally, first.fault, coordinates.main.measures, least_rows)
    if family.refused:
        status = failed(status, family.refused(first.sums), Status.BOUNDARY)
    return Problem(source, family, parameters, first, coordinates, status, sample)
