"""Two-stage least squares and LIML from the triangular factor.

Everything is written in the working columns of all regressors and instruments together, where
projections are small matrices and one kind of pass gives the meat of any auxiliary regression.
"""

from typing import NamedTuple

import numpy as np

from .._kernels.linalg.triangle import stack
from .._types import Flags, Floats
from .space import Space

# A canonical correlation between regressors and instruments below this is rounding.
_UNRELATED = 1e-9


class Variable(NamedTuple):
    """Per problem, a combination of the joint working columns, plus ``response`` times the part
    of the response that they leave unexplained."""

    columns: Floats
    response: bool


class Geometry(NamedTuple):
    """The model's and the instruments' working columns in terms of the joint ones, per problem.

    ``excluded`` are those of the instruments' that the exogenous regressors do not span, and
    ``endogenous`` has a scaled endogenous regressor in each column. ``origin`` is what the
    response ``y`` has beyond the tile's, where the model has no constant to take up a shift.
    """

    x: Floats
    z: Floats
    excluded: Floats
    endogenous: Floats
    y: Floats
    origin: Floats
    unexplained: Floats

    @property
    def on_z(self) -> Floats:
        return self.z @ self.z.mT

    def mean_square(self, variable: Variable) -> Floats:
        return (variable.columns**2).sum(1) + variable.response * self.unexplained

    def theta_of(self, residual: Variable) -> Floats:
        """The parameters at which a least-squares pass has this residual."""
        start = self.y - self.origin if residual.response else 0
        return np.ascontiguousarray(start - residual.columns)

    def off_z(self, columns: Floats) -> Floats:
        return columns - times(self.on_z, columns)


def times(matrix: Floats, vector: Floats) -> Floats:
    return (matrix @ vector[..., None])[..., 0]


def rank_of(projector: Floats) -> Floats:
    return np.rint(np.trace(projector, axis1=1, axis2=2))


def projector_on(columns: Floats) -> Floats:
    """For columns whose size is about one, or else rounding."""
    basis, values, _ = np.linalg.svd(columns, full_matrices=False)
    basis = basis * (values > _UNRELATED)[:, None, :]
    return basis @ basis.mT


def geometry_of(
    joint: Space, model: Space, instruments: Space, endog: list[int], excluded: int, active: Flags
) -> Geometry:
    """``endog`` are tile columns, and so are the excluded instruments from ``excluded`` on."""
    m = joint.theta.shape[1]
    triangle = np.where(active[:, None, None], joint.triangle[:, :m, :m], np.eye(m))
    triangle = triangle / triangle[:, :1, :1]

    def columns(space: Space) -> Floats:
        return (triangle @ space.whitener) * (space.used & active[:, None])[:, None, :]

    frame, origin = columns(joint).mT, np.zeros_like(joint.theta)
    origin[:, 0] = joint.basis.response_shift - model.basis.response_shift
    # Without a constant among the instruments, a regressor's shift matters too.
    shifts = joint.basis.shift[:, endog] * (1 - instruments.measures["has_constant"][:, None])
    z = frame @ columns(instruments)
    return Geometry(
        x=frame @ columns(model),
        z=z,
        excluded=z[:, :, excluded:],
        endogenous=frame @ (triangle[:, :, endog] + triangle[:, :, :1] * shifts[:, None, :]),
        y=np.where(active[:, None], joint.theta + origin, 0),
        origin=origin,
        unexplained=joint.measures["residual"],
    )


class KClass(NamedTuple):
    """The solution of X'(I - kappa M)(y - X theta) = 0, M being the instruments' annihilator.

    ``bread`` is the inverse of X'(I - kappa M)X. ``influence`` takes the joint working columns'
    covariance to that of theta, and ``fitted`` projects on the first stage's fitted values.
    """

    theta: Floats
    kappa: Floats
    bread: Floats
    influence: Floats
    fitted: Floats
    identified: Flags


def liml_kappa(geometry: Geometry) -> Floats:
    """The least ratio of the residual sums of squares, without and with the excluded instruments,
    of a combination of the response and the regressors.

    For orthonormal columns Y that span those, it is one over the largest eigenvalue of Y'MY.
    """
    x, y = geometry.x, geometry.y
    residual = Variable(y - times(x @ x.mT, y), True)
    size = np.sqrt(geometry.mean_square(residual))[:, None]
    size = np.where(size > 0, size, 1)
    columns = np.concatenate([x, (residual.columns / size)[:, :, None]], 2)
    left = columns - geometry.on_z @ columns
    squares = left.mT @ left
    squares[:, -1, -1] += geometry.unexplained / size[:, 0] ** 2
    largest = np.linalg.eigvalsh(squares)[:, -1]
    just_identified = rank_of(geometry.on_z) <= rank_of(x @ x.mT)
    return np.where(just_identified | (largest <= 0), 1, 1 / np.clip(largest, _UNRELATED**2, 1))


def k_class(geometry: Geometry, used: Flags, kappa: Floats | None = None) -> KClass:
    """Without ``kappa``, it is two-stage least squares."""
    x, on_z, m = geometry.x, geometry.on_z, used.shape[1]
    first = on_z @ x
    system = np.concatenate([first, on_z @ geometry.y[:, :, None]], 2)
    solved = stack(np.zeros((len(system), m + 1, m + 1)), system, False)
    upper, projected = solved[:, :m, :m], solved[:, :m, m]
    identified = np.all((np.diagonal(upper, axis1=1, axis2=2) > _UNRELATED) | ~used, 1)
    usable = used & identified[:, None]
    both = usable[:, :, None] & usable[:, None, :]
    inverse = np.linalg.inv(np.where(both, upper, np.eye(m))) * both
    orthonormal, middle = first @ inverse, inverse
    if kappa is not None:
        excess, left = (kappa - 1)[:, None, None], (x - first) @ inverse
        middle = inverse @ np.linalg.pinv(np.eye(m) - excess * left.mT @ left, hermitian=True)
        projected = projected - times(excess * left.mT, geometry.y)
    return KClass(
        theta=times(middle, projected),
        kappa=np.ones(len(x)) if kappa is None else kappa,
        bread=middle @ inverse.mT,
        influence=middle @ orthonormal.mT,
        fitted=orthonormal @ orthonormal.mT,
        identified=identified,
    )
