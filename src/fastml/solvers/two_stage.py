"""Two-stage least squares from the triangular factor.

Everything is written in the working columns of all regressors and instruments together, where
projections are small matrices and one kind of pass gives the meat of any auxiliary regression.
"""

from typing import Any, NamedTuple

import numpy as np

from .._kernels.linalg.triangle import stack
from .._types import Flags, Floats
from .space import Space

# A canonical correlation between regressors and instruments below this is rounding.
_UNRELATED = 1e-9


class Regression(NamedTuple):
    """An auxiliary regression: the coefficients under test lie in the range of ``tested``.

    ``theta`` gives its residual to a pass, which has the mean square ``residual``.
    """

    target: Floats
    tested: Floats
    theta: Floats
    residual: Floats
    rank: Floats
    of_response: bool = True  # or else of a regressor


class TwoStage(NamedTuple):
    """``influence`` takes the joint working columns' covariance to that of ``theta``."""

    theta: Floats
    influence: Floats
    identified: Flags
    structural: Regression  # tests the over-identifying restrictions
    control: Regression  # tests exogeneity
    first_stages: list[Regression]


def _times(matrix: Floats, vector: Floats) -> Floats:
    return (matrix @ vector[..., None])[..., 0]


def _trace(projector: Floats) -> Floats:
    return np.rint(np.trace(projector, axis1=1, axis2=2))


def _projector(columns: Floats) -> Floats:
    basis, values, _ = np.linalg.svd(columns, full_matrices=False)
    basis = basis * (values > _UNRELATED)[:, None, :]
    return basis @ basis.mT


def two_stage(
    joint: Space,
    model: Space,
    instruments: Space,
    endog: list[int],
    excluded: int,
    active: Flags,
) -> TwoStage:
    """``endog`` are tile columns, and so are the excluded instruments from ``excluded`` on."""
    m = joint.theta.shape[1]
    triangle = np.where(active[:, None, None], joint.triangle[:, :m, :m], np.eye(m))
    triangle = triangle / triangle[:, :1, :1]

    def columns(space: Space) -> Floats:
        return (triangle @ space.whitener) * (space.used & active[:, None])[:, None, :]

    frame = columns(joint).mT
    x, z = frame @ columns(model), frame @ columns(instruments)
    on_x, on_z = x @ x.mT, z @ z.mT
    origin = np.zeros_like(joint.theta)
    origin[:, 0] = joint.basis.response_shift - model.basis.response_shift
    y = np.where(active[:, None], joint.theta + origin, 0)
    unexplained = joint.measures["residual"]

    first = on_z @ x
    system = np.concatenate([first, on_z @ y[:, :, None]], 2)
    solved = stack(np.zeros((len(system), m + 1, m + 1)), system, False)
    upper, projected = solved[:, :m, :m], solved[:, :m, m]
    pivots = np.diagonal(upper, axis1=1, axis2=2)
    identified: Any = ((pivots > _UNRELATED) | ~model.used).all(1)
    usable = model.used & identified[:, None]
    both = usable[:, :, None] & usable[:, None, :]
    inverse = np.linalg.inv(np.where(both, upper, np.eye(m))) * both
    theta = _times(inverse, projected)
    fitted_columns = first @ inverse

    def regression(tested: Floats, fitted: Floats, rank: Floats) -> Regression:
        residual = unexplained + ((y - fitted) ** 2).sum(1)
        return Regression(y - fitted, tested, fitted - origin, residual, rank)

    structural = regression(
        on_z - fitted_columns @ fitted_columns.mT, _times(x, theta), _trace(on_x)
    )
    targets = triangle[:, :, endog]
    if not instruments.measures["has_constant"].all():
        shifts = joint.basis.shift[:, endog] * (1 - instruments.measures["has_constant"][:, None])
        targets = targets + triangle[:, :, :1] * shifts[:, None, :]
    targets = frame @ targets
    errors = targets - on_z @ targets
    sizes = np.linalg.norm(targets, axis=1, keepdims=True)
    controls = _projector((errors - on_x @ errors) / np.where(sizes > 0, sizes, 1))
    control = regression(controls, _times(on_x + controls, y), _trace(on_x + controls))
    outside = z[:, :, excluded:] @ z[:, :, excluded:].mT
    stages = [
        Regression(target, outside, -error, (error**2).sum(1), _trace(on_z), False)
        for target, error in zip(targets.transpose(2, 0, 1), errors.transpose(2, 0, 1), strict=True)
    ]
    return TwoStage(
        theta,
        inverse @ fitted_columns.mT,
        identified,
        structural,
        control._replace(target=y),
        stages,
    )
