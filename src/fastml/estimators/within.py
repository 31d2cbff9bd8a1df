"""Least squares for stacked problems that absorb the same effects, with one projection for all.

The factor with the most levels is taken out by its means. The other factors' dummies, with those
means taken out, are few enough to be a dense matrix. What is left is an ordinary batch. Its
degrees of freedom, and so its variances' factor for small samples, come from one single fit.
"""

from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from .._kernels.linalg.cholesky import invert
from .._kernels.linalg.congruence import matrix_product
from .._types import Array, Flags, Floats
from ..analysis.record import Record, Spec
from ..covariance.clusters import Cluster
from ..covariance.kinds import CLASSICAL, NAMED
from ..covariance.leave_out import have_lone_sums, members
from ..data.block import Block
from ..data.ids import Grouping
from ..data.layout import Design
from ..results.parts import Stacked
from ..solvers.first_pass import first_pass
from .plan import Plan
from .shared import SAFE

_MOST_VALUES = 2**21  # in the dense dummies, which is 16 MB
_MOST_OTHERS = 200  # of those dummies, beyond which the single fits' own projection is quicker
_NULL = 1e-12  # a pivot of the dummies' products is a redundancy if it is below this times the rows
_SAME = 1e-7  # the single fit's iterative projection is good to about this
_FEW_PAIRS = 16  # of rows, which show of most columns that they vary in several units
_LEAST_LEFT = 1e-8  # of a column's sum of squares; with less, the single fit decides on its rank


def is_within(design: Design, spec: Spec, block: Block) -> bool:
    """Whether all problems have the same plain factors, and a covariance that needs no leverage."""
    ids = [*design.absorbed, *block.clusters]
    others = sum(sorted(each.size for each in design.absorbed)[:-1])
    clustered = isinstance(spec.kind, Cluster) and spec.kind.method == "CR1"
    return (
        (clustered or spec.kind in (None, CLASSICAL, NAMED["HC0"], NAMED["HC1"]))
        and not any(design.slopes)
        and all(each.codes.ndim == 1 for each in ids)
        and all(len(term) == 1 and isinstance(term[0], np.ndarray) for term in block.terms)
        and others <= min(_MOST_OTHERS, _MOST_VALUES // block.length)
        and block.rows.width > 2
    )


def _least_squares_map(columns: Floats) -> Floats:
    """The matrix that gives a vector's coefficients on the columns, with 0 for redundant ones."""
    from scipy.linalg import qr

    if not columns.size:
        return columns.T
    gram = matrix_product(columns.T, columns)
    triangle, order = qr(gram, mode="r", pivoting=True)
    used = np.zeros(len(gram), bool)
    used[order] = np.abs(np.diag(triangle)) > _NULL * len(columns)
    return matrix_product(invert(gram[None], used[None])[0][0] * np.outer(used, used), columns.T)


def _may_vary_in_one(columns: Floats, levels: Array, units: Grouping | None) -> Flags:
    """Which columns may have one value for each level outside a single unit, and so an undefined
    robust variance. That unit is then in every pair of a level's rows whose values differ."""
    codes = np.arange(len(columns)) if units is None else units.codes
    size = len(columns) if units is None else units.size
    order = np.argsort(levels, kind="stable")
    pairs = np.array([order[:-1], order[1:]])[:, np.diff(levels[order]) == 0]
    suspects = np.ones(columns.shape[1], bool)
    for first, second in pairs[:, :: max(pairs.shape[1] // _FEW_PAIRS, 1)], pairs:
        differs = columns[first][:, suspects] != columns[second][:, suspects]
        touched = members(codes[first], size).maximum(members(codes[second], size))
        suspects[suspects] = (touched @ differs).max(0) == differs.sum(0)
        if not suspects.any():
            break
    return suspects


class Within(NamedTuple):
    """``means`` and ``inverse``, times a column, give its means and the other factors' effects."""

    template: Record
    design: Design
    spec: Spec
    plan: Plan[Any]
    main: int
    means: Any
    dummies: Floats
    within: Floats
    inverse: Floats
    inflation: float = 1.0  # of a standard error, for the degrees of freedom that the effects take

    @classmethod
    def of(cls, template: Record, design: Design, spec: Spec, plan: Plan[Any]) -> Within | None:
        """From the design of one problem. None unless it uses every row and every level."""
        factors, n = design.absorbed, int(template.tally["seen"][0])
        sizes = [each.size for each in factors]
        if template.tally["nobs"][0] < n or sizes != [len(e.values) for e in template.effects]:
            return None
        main = int(np.argmax(sizes))
        codes = factors[main].codes
        means = members(codes, sizes[main]).multiply(1 / np.bincount(codes)[:, None]).tocsr()
        others = [np.eye(each.size)[each.codes] for f, each in enumerate(factors) if f != main]
        dummies = np.hstack([np.empty((n, 0)), *others])
        within = dummies - (means @ dummies)[codes]
        inverse = _least_squares_map(within)
        method = cls(template, design, spec, plan, main, means, dummies, within, inverse)
        assert isinstance(design.source, Block)
        same, sound = method.solve(design.source)
        ratios = template.se[0] / same.se[0]
        if not (sound[0] and np.allclose(ratios, ratios[0], _SAME, 0)):
            return None
        return method._replace(inflation=float(ratios[0]))

    def _project(self, columns: Floats) -> tuple[Floats, Floats]:
        """What the effects leave of each column, and the effects, with the factors in order."""
        factors = self.design.absorbed
        means = self.means @ columns
        left = columns - means[factors[self.main].codes]
        others = np.empty((0, columns.shape[1]))
        if len(self.inverse):
            others = matrix_product(self.inverse, left)
            left -= matrix_product(self.within, others)
            means -= matrix_product(self.means @ self.dummies, others)
        before = sum(each.size for each in factors[: self.main])
        return left, np.concatenate([others[:before], means, others[before:]])

    def _have_lone_sums(self, regressors: Floats, block: Block) -> Flags:
        ways = [each.codes for each in block.clusters] or [np.arange(block.length)]
        pairs = product(self.design.absorbed, ways)
        found = [have_lone_sums(regressors, each.codes, each.size, units) for each, units in pairs]
        return np.logical_or.reduce(found)

    def solve(self, block: Block) -> tuple[Stacked, Flags]:
        """The problems, and which of them this method can vouch for."""
        with np.errstate(all="ignore"):
            return self._solve(block)

    def _solve(self, block: Block) -> tuple[Stacked, Flags]:
        problems, n, width = block.problems, block.length, block.rows.width - 1
        stack, first = np.empty((n, problems, width)), 0
        response = np.reshape(block.fields["response"], (problems, n))
        operands: list[Any] = [*(term[0] for term in block.terms), response[..., None]]
        for values in operands:
            own = np.reshape(values, (-1, n, np.shape(values)[-1] if np.ndim(values) > 1 else 1))
            stack[:, :, first : first + own.shape[2]] = own.swapaxes(0, 1)
            first += own.shape[2]
        origin = stack[0].copy()
        columns = (stack - origin).reshape(n, -1)
        left, effects = self._project(columns)
        before, after = (np.einsum("ij,ij->j", each, each) for each in (columns, left))
        usable = (after > _LEAST_LEFT * before) & (before > SAFE**-2) & (before < SAFE**2)
        robust = self.spec.kind and self.spec.kind.robust
        if robust:
            for factor, units in product(self.design.absorbed, block.clusters or (None,)):
                usable &= ~_may_vary_in_one(columns, factor.codes, units)

        left = np.ascontiguousarray(left.reshape(stack.shape).swapaxes(0, 1))
        fields = {"response": left[..., -1]}
        source = replace(block, terms=[(left[..., :-1],)], fields=fields)
        design, template = self.design._replace(source=source, absorbed=()), self.template
        record = self.plan.model.solve(design, self.spec, self.plan)

        residual = np.column_stack([-record.params, np.ones(problems)])
        values = np.einsum("lbj,bj->bl", effects.reshape(-1, problems, width), residual)
        values[:, : self.design.absorbed[0].size] += np.vecdot(origin, residual)[:, None]
        found = record.covariance
        record = record._replace(
            se=record.se * self.inflation,
            covariance=found._replace(
                matrix=found.matrix * self.inflation**2,
                rounding=None if found.rounding is None else found.rounding * self.inflation**2,
                df=template.covariance.df.repeat(problems),
            ),
            df_resid=template.df_resid.repeat(problems),
            total=response.var(1) * record.basis.response_scale**2,
            digest=first_pass(replace(block, terms=()), self.spec.family.kernel).digest,
            effects=template.effects,
        )
        sound = usable.reshape(problems, width).all(1) & (record.se > 0).all(1)
        if robust and width > 2 and sound.any():
            spread = np.sqrt(after / n).reshape(problems, width)[sound, :-1]
            regressors = columns.reshape(stack.shape)[:, sound, :-1] / spread
            sound[sound] = ~self._have_lone_sums(regressors, block)
        return Stacked(record, self.spec, self.plan.model.result, effects=values), sound
