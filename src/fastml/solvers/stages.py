"""The search of a likelihood in the user's own parameters, whose units are not known beforehand.

It goes in stages. Each climbs in working parameters along some axes about its start, and the next
takes new axes from what has been learned.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from .._kernels.linalg.status import Status
from .._types import Flags, Floats
from ..data.block import Block
from .diagnosis import DRIFT
from .line_search import Derivatives
from .newton import Geometry, Limits, Maximum, continued, maximize
from .objective import Evaluation, RowScores, given_scores
from .secant import SecantInformation
from .user_likelihood import UserLikelihood

# Axes go stale as the parameters move, so a stage has this many steps at most.
_STAGE_STEPS = 12
_SECANT_STEPS = 25
_STALE = 10.0  # times too short
# A gain in the log-likelihood below this is none that a test could tell.
_NO_GAIN = 1e-6
# Up to this many parameters, a numerical Hessian costs no more than the steps that it saves.
_FEW_PARAMETERS = 3
# The tolerances of a stage that is followed by Newton steps, and by just one information.
_NEAR = 1e-4
_VERY_NEAR = 5e-8
# The information is this accurate at a point this near the maximum, and the step from there leaves
# an error of its square, far below that of a numerical score.
_LAST_STEP = 1e-7
# A relative pivot below this is the error of numerical derivatives.
_SINGULAR = 1e-11
# Along axes made from the last stage's information, the next is about the number of rows times the
# identity. If it is off by more than this factor, it was rounding noise or it is fading.
_STEADY = 2.0
_STEADY_SECANT = 10.0
# Curvature of the wrong sign above this much a row is no rounding. A step this long leaves it.
_SADDLE = 1e-6
_SIDESTEP = 0.1


class InOwnUnits(Protocol):
    @property
    def mass(self) -> float:
        """About how many rows there are."""

    def axes(self, theta: Floats) -> Floats: ...

    def derivatives(self, theta: Floats, axes: Floats, order: int) -> Evaluation: ...


class AlongAxes(NamedTuple):
    """The objective whose working parameters theta stand for ``origin + axes @ theta``.

    ``block`` has the rows' weights and clusters, if the likelihood has rows.
    """

    likelihood: InOwnUnits
    origin: Floats
    axes: Floats
    block: Block | None = None
    weight_scale: float = 1.0

    def params(self, theta: Floats) -> Floats:
        return self.origin + self.axes @ theta[0]

    def derivatives(self, theta: Floats, active: Flags, order: int = 2) -> Evaluation:
        return self.likelihood.derivatives(self.params(theta), self.axes, order)

    def scores(self, theta: Floats, active: Flags) -> RowScores:
        likelihood = self.likelihood
        assert isinstance(likelihood, UserLikelihood)
        assert self.block is not None
        scores = np.zeros((likelihood.length, len(self.origin)), order="F")
        scores[likelihood.rows] = likelihood.row_scores(self.params(theta), self.axes)
        return given_scores(self.block, scores, self.weight_scale)


class Stage(NamedTuple):
    """``maximum`` counts the steps of the earlier stages too, and has their trace."""

    objective: AlongAxes
    maximum: Maximum

    @property
    def params(self) -> Floats:
        return self.objective.params(self.maximum.theta)

    @property
    def status(self) -> int:
        return int(self.maximum.status[0])

    @property
    def steps(self) -> int:
        return int(self.maximum.iterations[0])

    @property
    def information_per_row(self) -> Floats:
        return self.maximum.here.information[0] / self.objective.likelihood.mass

    def ended(self, status: Status) -> Stage:
        return self._replace(maximum=self.maximum._replace(status=np.array([status], np.int32)))


def _stage(
    objective: AlongAxes,
    before: Stage | None,
    limits: Limits,
    most_steps: int,
    wrap: Callable[[Derivatives], Derivatives] = lambda derivatives: derivatives,
) -> Stage:
    size, done = len(objective.origin), before.steps if before else 0
    geometry = Geometry(np.ones((1, size), bool), np.array([objective.likelihood.mass]))
    limits = limits._replace(max_iter=min(limits.max_iter - done, most_steps))
    start, one = np.zeros((1, size)), np.ones(1, bool)
    found = maximize(wrap(objective.derivatives), start, one, geometry, limits)
    return Stage(objective, continued(before.maximum, found) if before else found)


def _by_parameter(likelihood: InOwnUnits, params: Floats) -> AlongAxes:
    return AlongAxes(likelihood, params, likelihood.axes(params))


def _gained(before: Stage, after: Stage) -> bool:
    return bool(after.maximum.loglik[0] > before.maximum.loglik[0] + _NO_GAIN)


def approach(likelihood: InOwnUnits, start: Floats, before: Stage | None, limits: Limits) -> Stage:
    """Newton-Raphson, with new axes every few steps."""
    stage = _stage(_by_parameter(likelihood, start), before, limits, _STAGE_STEPS)
    for _ in range(limits.max_iter):
        if stage.status not in (Status.UNFINISHED, Status.FLAT) or stage.steps >= limits.max_iter:
            break
        objective = _by_parameter(likelihood, stage.params)
        # A likelihood also looks flat along axes that have become far too short.
        stale = (np.diag(objective.axes) > _STALE * np.diag(stage.objective.axes)).any()
        if stage.status == Status.FLAT and not stale:
            break
        before, stage = stage, _stage(objective, stage, limits, _STAGE_STEPS)
        # With no gain it really is flat, unless the new axes show a maximum at that very point.
        # Only axes from the rows can: those from a fading Hessian make any step look short.
        at_once = stage.status == Status.OK and stage.steps <= before.steps + 1
        at_once &= isinstance(likelihood, UserLikelihood)
        if before.status == Status.FLAT and not _gained(before, stage) and not at_once:
            return before
    return stage


def _secant_stage(likelihood: UserLikelihood, start: Floats, limits: Limits) -> Stage:
    """Quasi-Newton steps, which cost a score each and no Hessian."""
    objective = _by_parameter(likelihood, start)

    last = np.full((1, len(start)), np.inf)

    def rough(theta: Floats, active: Flags, order: int, outer: bool = False) -> Evaluation:
        nonlocal last
        near, last = bool(np.abs(theta - last).max() < _NEAR), theta
        return likelihood.rough_derivatives(objective.params(theta), objective.axes, near, outer)

    def first(theta: Floats) -> Evaluation:
        return rough(theta, np.ones(1, bool), 2, outer=True)

    limits = limits._replace(tol=max(limits.tol, _VERY_NEAR))
    steps = min(_SECANT_STEPS, limits.max_iter // 2)
    return _stage(objective, None, limits, steps, lambda _: SecantInformation(rough, first))


def _final_stage(before: Stage, limits: Limits, steady: float) -> Stage:
    """Along axes in which the information is the identity, where differences are most accurate."""
    if before.maximum.step.smallest_pivot[0] <= _SINGULAR:
        return before.ended(Status.FLAT)
    root = np.linalg.cholesky(before.information_per_row)
    axes = before.objective.axes @ np.linalg.inv(root).T
    objective = before.objective._replace(origin=before.params, axes=axes)
    limits = limits._replace(tol=max(limits.tol, _LAST_STEP))
    stage = _stage(objective, before, limits, limits.max_iter)
    if stage.status != Status.OK:
        return stage
    spread = np.linalg.eigvalsh(stage.information_per_row)
    return stage if 1 / steady < spread[0] <= spread[-1] < steady else stage.ended(Status.FLAT)


def judge_flatness(stage: Stage, start: Floats) -> Stage:
    """A flat likelihood has either faded on the way to infinity, or has many maxima."""
    if stage.status != Status.FLAT:
        return stage
    units = np.diag(stage.objective.likelihood.axes(start))
    flat = stage.objective.axes @ np.linalg.eigh(stage.information_per_row)[1][:, 0] / units
    drift = abs(flat @ ((stage.params - start) / units)) / np.linalg.norm(flat)
    return stage.ended(Status.BOUNDARY if drift > DRIFT else Status.UNIDENTIFIED)


def off_the_saddle(stage: Stage, limits: Limits) -> Stage:
    """Go on from a level point that is no maximum, such as a mixture's with equal components."""
    if stage.status != Status.FLAT:
        return stage
    values, vectors = np.linalg.eigh(stage.information_per_row)
    if values[0] > -_SADDLE:
        return stage
    beside = stage.params + _SIDESTEP * stage.objective.axes @ vectors[:, 0]
    further = approach(stage.objective.likelihood, beside, stage, limits)
    return further if _gained(stage, further) else stage


def maximize_in_stages(likelihood: UserLikelihood, start: Floats, limits: Limits) -> Stage:
    stage = None
    if len(start) > _FEW_PARAMETERS and not likelihood.score and not likelihood.hessian:
        stage = _secant_stage(likelihood, start, limits)
        if stage.status == Status.OK:
            final = _final_stage(stage, limits, _STEADY_SECANT)
            if final.status == Status.OK:
                return final
    rough = limits._replace(tol=max(limits.tol, _NEAR))
    stage = approach(likelihood, stage.params if stage else start, stage, rough)
    stage = off_the_saddle(stage, rough)
    if stage.status == Status.OK:
        stage = _final_stage(stage, limits, _STEADY)
    return judge_flatness(stage, start)
