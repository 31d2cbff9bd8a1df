"""The auxiliary regressions of an instrumental fit: its first stages and what its tests need."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from .._kernels.families.family import LeastSquares
from .._types import Array, Floats
from ..analysis.first_stages import first_stage_spec, instrument_columns
from ..analysis.record import Contrast, Instruments, Record, ReducedForm, Spec
from ..covariance.base import IN_RANGE, Covariance, CovarianceType, Equations, Meat, between
from ..data.layout import Design
from ..families.layout import index_table
from ..solvers import auxiliary
from ..solvers.auxiliary import Regression
from ..solvers.batched import OK
from ..solvers.coordinates import Point, coordinates_of
from ..solvers.space import Space, mean_square_triangle
from ..solvers.two_stage import Geometry, Variable, rank_of
from .linear import Reduced, linear_record

# A robust Anderson-Rubin test at any value costs a pass for each pair of reduced forms.
_MOST_PAIRED = 3


class Estimated(NamedTuple):
    """An auxiliary regression's covariance, in the joint working columns."""

    equations: Equations
    meat: Meat | None
    covariance: Covariance


class Regressions(NamedTuple):
    """What all the auxiliary regressions share. ``df`` is the rows less the absorbed effects."""

    reduced: Reduced
    joint: Space
    geometry: Geometry
    kind: CovarianceType
    df: Floats
    status: Array

    def estimate(
        self, residuals: Sequence[tuple[Variable, Floats]], blamed: int
    ) -> list[Estimated]:
        """From each regression's residual and its rank. A stream is read once for them all.

        The first is the structural one, which the ``blamed`` leading columns can leave undefined.
        """
        joint, geometry = self.joint, self.geometry
        table = index_table([range(1, joint.theta.shape[1])])
        models = []
        for residual, rank in residuals:
            point = Point(
                family=LeastSquares(residual.response),
                indices=table,
                basis=joint.basis,
                whitener=joint.whitener,
                ill_conditioned=joint.ill_conditioned,
                theta=geometry.theta_of(residual),
                active=self.status == OK,
            )
            square = geometry.mean_square(residual)
            models.append(self.reduced.equations(point, joint, square, self.df - rank))
        models[0] = models[0]._replace(structural=blamed)
        pairs = zip(models, self.kind.meats(models), strict=True)
        return [Estimated(model, meat, self.kind.from_meat(model, meat)) for model, meat in pairs]


def _contrast(regression: Regression, found: Estimated) -> Contrast:
    return Contrast(
        regression.target, regression.tested, found.covariance.matrix, found.covariance.df
    )


def _for_excluded(geometry: Geometry, found: Estimated) -> Estimated:
    """A regression on the instruments, for a test of the excluded ones. It has no covariance if one
    of them varies in a single cluster, as the test would then miss that cluster's error."""
    covariance, axes = found.covariance, geometry.excluded
    if covariance.undefined is None:
        return found
    lone = np.einsum("bii->b", axes.mT @ covariance.undefined @ axes) > IN_RANGE
    matrix = np.where(lone[:, None, None], np.nan, covariance.matrix)
    return found._replace(covariance=covariance._replace(matrix=matrix))


def _uncorrected(found: Estimated) -> Floats:
    """The covariance without factors for small samples, which a large-sample test takes."""
    model, meat = found.equations, found.meat
    if meat is None:
        share = model.df_resid / np.maximum(model.tally["nobs"], 1)
        return found.covariance.matrix * share[:, None, None]
    return between(model.bread, meat.matrix if meat.uncorrected is None else meat.uncorrected)


def _sums_of_pairs(
    geometry: Geometry, residuals: Sequence[Variable]
) -> dict[tuple[int, int], tuple[Variable, Floats]]:
    """For each pair, the first plus the multiple of the second that is as large."""
    sums = {}
    for (a, first), (b, second) in combinations(enumerate(residuals), 2):
        one, other = geometry.mean_square(first), geometry.mean_square(second)
        ratio = np.sqrt(np.divide(one, other, out=np.ones_like(one), where=one * other > 0))
        columns = first.columns + ratio[:, None] * second.columns
        sums[a, b] = Variable(columns, first.response), ratio
    return sums


def _covariance_table(
    geometry: Geometry, own: Sequence[Estimated], pairs: dict[tuple[int, int], Any]
) -> Floats:
    """A covariance is quadratic in the residual, so that of a sum gives the cross term."""

    def excluded(found: Estimated) -> Floats:
        return geometry.excluded.mT @ found.covariance.matrix @ geometry.excluded

    problems, _, size = geometry.excluded.shape
    table = np.full((problems, len(own), len(own), size, size), np.nan)
    for a, found in enumerate(own):
        table[:, a, a] = excluded(found)
    for (a, b), (found, ratio) in pairs.items():
        ratio = ratio[:, None, None]
        cross = excluded(found) - table[:, a, a] - ratio**2 * table[:, b, b]
        table[:, a, b] = table[:, b, a] = cross / (2 * ratio)
    return table


def _first_stage(
    design: Design, spec: Spec, shared: Regressions, name: str, found: Estimated
) -> Record:
    """One endogenous column's regression on the instruments, from the joint triangle."""
    reduced, joint, own = shared.reduced, shared.joint, first_stage_spec(spec, name)
    places = [0, *(1 + j for j in instrument_columns(spec)), 1 + spec.layout.columns.index(name)]
    first = auxiliary.rearranged(reduced.first, places)
    absorption = reduced.absorption and reduced.absorption.of_columns(places, first)
    with np.errstate(invalid="ignore"):  # a failed problem may have no rows
        mean = (
            absorption.mean[-1]
            if absorption
            else first.triangle[:, 0, -1] / first.triangle[:, 0, 0]
        )
    reduced = reduced._replace(
        first=auxiliary.with_response(first, name, mean), absorption=absorption
    )
    space = reduced.span(spec.layout.intercept)
    triangle = np.nan_to_num(mean_square_triangle(joint.triangle))
    change = (triangle[:, :, places[:-1]] @ space.whitener).mT @ (triangle @ joint.whitener)
    covariance = found.covariance.transformed(change)
    coordinates, df = coordinates_of(own.parameters, [space]), found.equations.df_resid
    return linear_record(design, own, reduced, coordinates, shared.status, covariance, df)


def covariance_and_tests(
    design: Design, spec: Spec, shared: Regressions, structural: Regression, kappa: Floats
) -> tuple[Estimated, Instruments]:
    """The structural equation's covariance in the joint columns, and all that the tests need."""
    geometry, count = shared.geometry, len(spec.endog)
    control = auxiliary.control_function(geometry)
    stages = [auxiliary.on_instruments(geometry, x) for x in geometry.endogenous.transpose(2, 0, 1)]
    conditional = [
        auxiliary.conditional_first_stage(geometry, j) for j in range(count) if count > 1
    ]
    paired = count <= _MOST_PAIRED or not shared.kind.robust
    forms, rank = auxiliary.reduced_forms(geometry, paired), rank_of(geometry.on_z)
    sums = (
        _sums_of_pairs(geometry, [forms.e, *(each.residual for each in stages)]) if paired else {}
    )

    regressions = [structural, control, *stages, *conditional]
    residuals = [forms.e, *(residual for residual, _ in sums.values())]
    # An instrument that varies in one cluster alone matters if no other can take its place.
    blamed = 1 + spec.layout.main_width + (count if spec.layout.instruments == count else 0)
    found = iter(
        shared.estimate(
            [(r.residual, r.rank) for r in regressions] + [(r, rank) for r in residuals], blamed
        )
    )
    main, exogeneity = next(found), next(found)
    whole_stages = [next(found) for _ in stages]
    of_stages = [_for_excluded(geometry, each) for each in whole_stages]
    of_conditional = [_for_excluded(geometry, next(found)) for _ in conditional]
    of_e = _for_excluded(geometry, next(found))
    of_sums = {pair: (next(found), ratio) for pair, (_, ratio) in sums.items()}

    scale = shared.joint.basis.scale
    endog = [1 + spec.layout.columns.index(name) for name in spec.endog]
    outcomes = np.concatenate([geometry.y[:, :, None], geometry.endogenous], 2)
    reduced_form = ReducedForm(
        coefficients=outcomes.mT @ geometry.excluded,
        used=np.count_nonzero(geometry.excluded, 1) > 0,
        rho=forms.rho,
        covariance=_covariance_table(geometry, [of_e, *of_stages], of_sums),
        df=of_e.covariance.df,
        units=scale[:, endog] / scale[:, -1:],
    )
    return main, Instruments(
        kappa=kappa,
        overid=_contrast(structural, main)._replace(covariance=_uncorrected(main)),
        exogeneity=_contrast(control, exogeneity),
        relevance=tuple(map(_contrast, stages, of_stages, strict=True)),
        conditional=tuple(map(_contrast, conditional, of_conditional, strict=True)),
        reduced_form=reduced_form,
        first_stages=tuple(
            _first_stage(design, spec, shared, *each)
            for each in zip(spec.endog, whole_stages, strict=True)
        ),
    )
