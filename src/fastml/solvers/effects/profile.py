"""A likelihood with its absorbed effects profiled out, one Newton step at a time.

At any point, one weighted projection gives the score and the information with the effects
eliminated, and the effects' own Newton step. Those take that step together with the parameters,
rather than climb to their maximum for each value of them. To the search it is one more parameter,
the last: the distance along it, as a root mean square of the index. So the line search guards the
whole step, and the search stops only when the effects have converged too.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from ..._kernels.families.family import Family as Kernel
from ..._kernels.passes.levels import combine_lanes, lane_products
from ..._kernels.passes.profiled import add_change, expand_likelihood, fill_scores
from ..._kernels.tiles.dummies import Effects, empty_table, new_table
from ..._kernels.tiles.scaling import Basis
from ..._types import Flags, Floats
from ...data.block import Block
from ..objective import Evaluation, RowScores, given_scores
from .projection import Projection

# A step's projection is as loose as keeps Newton's convergence quadratic, within these bounds
# relative to the step. The last is the rounding of the sums, in units of the index.
_LOOSEST, _TIGHTEST, _FINEST = 3e-2, 1e-4, 1e-13
_SETTLING = 3  # projections from nothing, the loosest and two of the tightest, leave 3e-10
# A level of little weight hardly counts in a root mean square, so this share of the largest move
# of any effect also bounds the step's length from below.
_LARGEST_MOVE = 1e-4
# A trial this much below the last point, relatively, is rejected whatever its derivatives are.
_CLEARLY_LOWER = 1e-8
# No rows are separated if the decrement is below every one-sided row's w s^2 / h: the slopes that
# the step predicts then keep their signs and are orthogonal to all columns (Stiemke's lemma). The
# same goes for what the projection left unsolved. This share leaves a margin.
_PROOF = 0.1
# After a longer step than this, that proof cannot succeed, and a family whose rows are not all
# concave (a Tweedie of power above 2) is safer with the size of each curvature.
_NEAR = 1e-2


class WorkingColumns(Protocol):
    """As a search's coordinates and a fit's record both have them."""

    @property
    def basis(self) -> Basis: ...
    @property
    def whitener(self) -> Floats: ...
    @property
    def used(self) -> Flags: ...


class LanePoint(NamedTuple):
    """What the passes in ``profiled.pyx`` read."""

    family: Kernel
    basis: Basis
    whitener: Floats
    effects: Effects
    weights: Floats | None
    theta: Floats


class Expansion(NamedTuple):
    """The quadratic expansion at ``theta``, whose last entry is the effects' distance so far.

    ``table`` describes the same point, with the lanes' effects brought up to date. ``step`` is the
    effects' Newton step, of this ``length``. ``rows`` has each row's weight in the projection, its
    slope in the index, and that in any extra parameter before ``extra_change`` entered the table.
    """

    theta: Floats
    evaluation: Evaluation
    table: Floats
    step: Floats
    length: float
    decrement: float
    projection: Projection
    rows: Floats
    extra_change: Floats | None
    least_margin: float
    unsolved: float  # the most slope that effects of size one may have left after the step


def _merge(first: Any, second: Any) -> Any:
    sums = np.add(first[0], second[0], out=first[0])
    return sums, first[1] + second[1], first[2] + second[2], min(first[3], second[3])


class Profile:
    """The objective. ``anchor`` is the last point that the search accepted."""

    anchor: Expansion

    def __init__(
        self, whole: Block, prior: Projection, kernel: Kernel, columns: WorkingColumns
    ) -> None:
        """``prior`` has the rows' own weights, scaled as the tile's are. ``whole`` may still have
        the rows that it drops, and is then quicker to read."""
        self.block, self.prior, self.kernel, self.coordinates = whole, prior, kernel, columns
        self.size, self.columns = columns.used.shape[1], whole.rows.width - 1
        self._intercepts = slice(prior.graph.factors[prior.graph.main].size)
        self._trials: dict[bytes, Expansion] = {}
        self._spare: list[Floats] = []  # arrays of rows to use again: fresh memory is slow

    def _point(self, theta: Floats, table: Floats) -> LanePoint:
        effects = Effects(self.prior.graph.dummies, table)
        basis, whitener = self.coordinates.basis, self.coordinates.whitener
        weights = self.prior.weights
        return LanePoint(self.kernel, basis, whitener, effects, weights, theta[: self.size].copy())

    def expand(
        self, theta: Floats, table: Floats, last: Expansion | None = None, saturated: bool = False
    ) -> Expansion | Evaluation:
        """Just the log-likelihood if it is not finite, or is clearly below that at ``last``.

        The expansion takes over the table.
        """
        size, shape = self.size, (1 + self.kernel.indices, self.block.length)
        rows = self._spare.pop() if self._spare else np.empty(shape)
        earlier = last.projection if last else self.prior
        last_length = last.length if last else 1.0
        point, near = self._point(theta, table), last_length < _NEAR
        sums, gram, totals, margin = self.block.run_on(
            earlier.edges, expand_likelihood, _merge, point, saturated, near, rows
        )
        if size > self.columns:  # c and r can be huge, so their products give way to these sums
            gram[size, size - 1], gram[size - 1, size - 1] = totals[1:]
        finite = np.isfinite(totals).all() and np.isfinite(gram[: size + 1, :size]).all()
        floor = last.evaluation.loglik[0] if last else -np.inf
        if not finite or totals[0] < floor - _CLEARLY_LOWER * (abs(floor) + len(rows[0])):
            loglik = np.array([totals[0] if finite else np.nan])
            return Evaluation(loglik, np.zeros((1, size + 1)), np.eye(size + 1)[None])

        mass, masses = gram[0, 0], sums[:, 0].copy()
        if near and last and (masses[self._intercepts] < 0).any():  # not concave here after all
            return self.expand(theta, table, last._replace(length=_NEAR))
        sums[:, 0] = 0
        projection = Projection(self.prior.graph, rows[0], earlier, masses)
        tolerance = min(max(last_length**2, _TIGHTEST), _LOOSEST)
        change = projection.solve(sums, tolerance, mass)
        settled = projection.coupling is None or projection.coupling.settled
        explained = lane_products(sums, change)[: size + 1, : size + 1]
        step, decrement = change[:, size].copy(), max(float(explained[size, size]), 0.0)
        length = max(np.sqrt(decrement / mass), _LARGEST_MOVE * max(step.max(), -step.min()))
        add_change(table, change, theta[: self.columns].copy(), size)

        lower = np.tril(gram[: size + 1, : size + 1] - (explained + explained.T) / 2)
        lower[1:, 0] = 0
        score, information = lower[size].copy(), lower + np.tril(lower, -1).T
        information[size], information[:, size], score[size] = 0, 0, 0
        information[size, size] = mass
        if decrement > 0:
            score[size], information[size, size] = decrement / length, decrement / length**2
        evaluation = Evaluation(totals[:1], score[None], information[None])
        return Expansion(
            theta=theta,
            evaluation=evaluation,
            table=table,
            step=step,
            length=length,
            decrement=decrement,
            projection=projection,
            rows=rows,
            extra_change=change[:, self.columns].copy() if size > self.columns else None,
            least_margin=margin,
            unsolved=tolerance * np.sqrt(decrement * mass) + _FINEST * mass if settled else np.inf,
        )

    def settle(self, theta: Floats) -> bool:
        """Anchor at a point with no effects in the index, with exact projections. False if the
        likelihood is not finite there."""
        table, last = new_table(self.prior.graph.size, self.size + 1), None
        for _ in range(_SETTLING):
            found = self.expand(theta, table, last)
            if isinstance(found, Evaluation):
                return False
            self.anchor, table = found, found.table
            last = found._replace(length=0.0)
        return True

    def table_at(self, theta: Floats) -> Floats:
        """The anchor's table, with the effects moved to go with theta."""
        anchor, size = self.anchor, self.size
        table, distance = empty_table(*anchor.table.shape), theta - anchor.theta
        table[:] = anchor.table
        if anchor.decrement > 0:
            table[:, size] -= anchor.step * (distance[size] / anchor.length)
        if size > self.columns:
            table[:, size] += table[:, size - 1] * distance[size - 1]
        return table

    def derivatives(self, theta: Floats, active: Flags, order: int = 2) -> Evaluation:
        if np.array_equal(theta[0], self.anchor.theta):
            return self.anchor.evaluation
        found = self.expand(theta[0], self.table_at(theta[0]), self.anchor)
        if isinstance(found, Evaluation):
            return found
        if order == 2:
            self._trials[found.evaluation.score.tobytes()] = found
        return found.evaluation

    def accept(self, here: Evaluation) -> None:
        """Move the anchor to the trial that gave this evaluation."""
        if found := self._trials.get(here.score.tobytes()):
            self._spare, self.anchor = [self.anchor.rows], found
        self._trials.clear()

    def proves_existence(self, decrement: float) -> bool:
        """Whether the anchor, with this decrement of the whole step, shows no rows separated."""
        return bool(max(decrement, self.anchor.unsolved) < _PROOF * self.anchor.least_margin)

    def _lanes_times(self, slopes: Floats, table: Floats) -> Floats:
        out = np.empty((self.size, self.block.length))
        point, edges = self._point(self.anchor.theta, table), self.anchor.projection.edges
        self.block.run_on(edges, fill_scores, lambda *_: None, point, slopes, out)
        return out

    def working_columns(self) -> Floats:
        """Those that are used, less the anchor's effects, with a row for each."""
        lanes = self._lanes_times(np.ones(self.block.length), self.anchor.table)
        return lanes[1 : self.columns][self.coordinates.used[0, 1 : self.columns]]

    def index(self) -> Floats:
        """The rows' indices at the anchor, without their offsets."""
        used, table = self.coordinates.used[0, 1 : self.columns], self.anchor.table
        slopes = self.anchor.theta[1 : self.columns][used]
        return slopes @ self.working_columns() - self.prior.fitted(table, self.size + 1)[-1]

    def row_scores(self) -> Floats:
        """The rows' scores at the anchor, less their parts in the effects' scores."""
        anchor, table = self.anchor, self.anchor.table
        if self.size > self.columns:
            table = table.copy()
            table[:, self.columns] = anchor.extra_change
        scores = self._lanes_times(anchor.rows[1], table)
        if self.size > self.columns:
            scores[-1] += anchor.rows[2]
        return scores

    def orthogonal_scores(self) -> RowScores:
        """The rows' scores less their regression on the effects' scores. Their outer product is
        that of the model with dummies, with the effects eliminated."""
        live, weights = self.prior.graph.live, self.prior.row_weights()
        scores, slopes = self.row_scores(), np.where(live, self.anchor.rows[1], 0)
        projection = Projection(self.prior.graph, weights * slopes**2)
        known = np.where(live, scores, 0)
        sums = projection.sums(known * (weights * slopes))
        squares = np.zeros(sums.shape[1])
        squares[: self.size] = known**2 @ weights
        fitted = projection.fitted(projection.solve(sums, squares=squares), self.size)
        return self.given(scores - slopes * fitted)

    def scores(self, theta: Floats, active: Flags) -> RowScores:
        return self.given(self.row_scores())

    def given(self, scores: Floats) -> RowScores:
        """Any such array as a covariance reads it."""
        return given_scores(self.block, scores.T, self.coordinates.basis.weight_scale[0])

    def effects(self, theta: Floats) -> Floats:
        """Each dummy's coefficient at theta, beside the working columns as they are."""
        coefficients = np.zeros(self.size + 1)
        coefficients[: self.columns], coefficients[-1] = -theta[: self.columns], -1
        return combine_lanes(self.table_at(theta), coefficients)
