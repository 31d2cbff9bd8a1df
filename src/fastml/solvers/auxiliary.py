"""The auxiliary regressions behind the tests of an instrumental-variables fit."""

from typing import NamedTuple
from zlib import crc32

import numpy as np

from .._kernels.linalg.triangle import stack
from .._kernels.tiles.scaling import Basis
from .._types import Floats
from .first_pass import FirstPass
from .two_stage import Geometry, KClass, Variable, projector_on, rank_of, times

# A singular value below this share of the largest is rounding.
_DEPENDENT = 1e-12


class Regression(NamedTuple):
    """It tests that ``target`` has no part in the range of the projector ``tested``. Its
    ``residual`` gives the covariance, and it has ``rank`` columns."""

    target: Floats
    tested: Floats
    residual: Variable
    rank: Floats


def _unit_columns(columns: Floats, like: Floats) -> Floats:
    sizes = np.linalg.norm(like, axis=1, keepdims=True)
    return columns / np.where(sizes > 0, sizes, 1)


def _left_inverse(columns: Floats) -> Floats:
    return np.asarray(np.linalg.pinv(columns, rtol=_DEPENDENT), float)


def first_stage_errors(geometry: Geometry) -> Floats:
    return geometry.endogenous - geometry.on_z @ geometry.endogenous


def structural(geometry: Geometry, found: KClass) -> Regression:
    """The over-identifying restrictions: the other instruments do not explain the residual."""
    residual = Variable(geometry.y - times(geometry.x, found.theta), True)
    rank = rank_of(geometry.x @ geometry.x.mT)
    fitted = found.fitted
    if (found.kappa != 1).any():
        # LIML's residual is orthogonal to the fitted values of the regressors once they are purged
        # of their correlation with it.
        left = Variable(geometry.off_z(residual.columns), True)
        square = np.maximum(geometry.mean_square(left), np.finfo(float).tiny)
        slopes = left.columns[:, None, :] @ geometry.x / square[:, None, None]
        fitted = projector_on(geometry.on_z @ (geometry.x - residual.columns[:, :, None] * slopes))
    return Regression(residual.columns, geometry.on_z - fitted, residual, rank)


def control_function(geometry: Geometry) -> Regression:
    """Exogeneity: the first-stage residuals add nothing to the least-squares fit."""
    on_x, errors = geometry.x @ geometry.x.mT, first_stage_errors(geometry)
    controls = projector_on(_unit_columns(errors - on_x @ errors, geometry.endogenous))
    residual = Variable(geometry.y - times(on_x + controls, geometry.y), True)
    return Regression(geometry.y, controls, residual, rank_of(on_x + controls))


def on_instruments(geometry: Geometry, columns: Floats) -> Regression:
    """The excluded instruments do not explain a combination of the regressors."""
    tested, residual = geometry.excluded @ geometry.excluded.mT, geometry.off_z(columns)
    return Regression(columns, tested, Variable(residual, False), rank_of(geometry.on_z))


def conditional_first_stage(geometry: Geometry, which: int) -> Regression:
    """Sanderson and Windmeijer's: that of what one endogenous regressor has beyond its two-stage
    fit on the others."""
    regressors = _unit_columns(geometry.endogenous, geometry.endogenous)
    explained = geometry.excluded.mT @ regressors
    own, others = regressors[:, :, which], np.delete(regressors, which, 2)
    slopes = times(_left_inverse(np.delete(explained, which, 2)), explained[:, :, which])
    return on_instruments(geometry, own - times(others, slopes))


class ReducedForms(NamedTuple):
    """The response's regression on the instruments has the residual e + V rho, where V has the
    first stages' residuals. As e is orthogonal to them, no combination loses digits."""

    e: Variable
    errors: Floats
    rho: Floats


def reduced_forms(geometry: Geometry, split: bool) -> ReducedForms:
    """Without ``split``, rho is zero and e the whole residual."""
    errors, residual = first_stage_errors(geometry), geometry.off_z(geometry.y)
    inverse = _left_inverse(_unit_columns(errors, geometry.endogenous))
    rho = split * times(_unit_columns(inverse.mT, geometry.endogenous).mT, residual)
    return ReducedForms(Variable(residual - times(errors, rho), True), errors, rho)


def rearranged(first: FirstPass, places: list[int]) -> FirstPass:
    """The summary of a tile made of these columns, the last of which becomes the response.

    Its digest and its sum of the response are still the old response's.
    """
    columns = np.nan_to_num(first.triangle.take(places, 2))
    triangle = stack(np.zeros((len(columns), len(places), len(places))), columns, False)
    return first._replace(
        basis=Basis(first.basis.scale.take(places, 1), first.basis.shift.take(places, 1)),
        triangle=triangle,
        rounding=None if first.rounding is None else first.rounding.take(places, 1),
    )


def with_response(first: FirstPass, name: str, mean: Floats | float) -> FirstPass:
    """The summary for a response of this name, with this mean in the tile's last column."""
    tally, digest, basis = first.tally.copy(), first.digest.copy(), first.basis
    tally["response"] = tally["mass"] * (mean + basis.response_shift) / basis.response_scale
    digest["hash"] += np.uint64(crc32(name.encode()))  # so that it passes for no other
    return first._replace(tally=tally, digest=digest)
