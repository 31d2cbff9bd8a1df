"""A failed problem's status as a label or an error, and the warnings of one that succeeded."""

import numpy as np

from .._kernels.linalg.status import Status
from ..data.faults import fault_error, rows_named
from ..errors import (
    CollinearityWarning,
    ConvergenceError,
    CovarianceWarning,
    FastmlError,
    IdentificationError,
    InputError,
    SeparationError,
    listing,
    warn,
)
from ..solvers.existence import influence, involved
from ..solvers.factor import DROPPED, NOBS
from .fit import Fit
from .solution import Solution, Spec

# In the order of the statuses.
LABELS = {
    Status.OK: "ok",
    Status.INVALID: "invalid input",
    Status.NO_ROWS: "no rows",
    Status.TOO_FEW_ROWS: "too few rows",
    Status.NO_COLUMNS: "no columns",
    Status.ONE_CLUSTER: "one cluster",
    Status.NO_LIKELIHOOD: "not a true likelihood",
    Status.FEW_INSTRUMENTS: "not identified",
    Status.SEPARATED: "separated",
    Status.BOUNDARY: "no maximum",
    Status.UNIDENTIFIED: "not identified",
    Status.BAD_START: "not converged",
    Status.STALLED: "not converged",
    Status.UNFINISHED: "not converged",
}

_INPUT = {
    Status.NO_COLUMNS: "Every column is zero, so there is nothing to estimate.",
    Status.ONE_CLUSTER: "A clustered covariance needs at least two clusters, and there is one.",
    Status.NO_LIKELIHOOD: (
        "Classical and OPG covariances assume a true likelihood, which sampling weights and "
        "non-integer Poisson outcomes rule out. Use vcov='HC0', or freq= for counts of rows."
    ),
}
_CONVERGENCE = {
    Status.BAD_START: "The log-likelihood or its derivatives are not finite at the start.",
    Status.STALLED: "The search did not converge: no step raises the log-likelihood any further.",
    Status.UNFINISHED: "The search did not converge in max_iter steps. Raise it, or pass start.",
}


def _columns(spec: Spec, slots: np.ndarray) -> list[str]:
    return [name for name, marked in zip(spec.names, slots[spec.slots], strict=True) if marked]


def _separation(solution: Solution, spec: Spec) -> SeparationError:
    assert solution.climb is not None and solution.climb.escape is not None
    columns = _columns(spec, involved(influence(solution.space, 0), solution.climb.escape[0]))
    if columns:
        return SeparationError(
            f"No maximum exists: {listing(columns)} separate{'s' * (len(columns) == 1)} the "
            "outcomes, so the likelihood rises for ever as the coefficients grow. Drop those "
            "columns or the rows that they predict perfectly, or merge levels.",
            columns,
        )
    space = solution.space
    constant = _columns(spec, space.mapping[0, :, 0] != 0)
    return SeparationError(
        f"No maximum exists: every row has the same outcome or is censored on the same side, so "
        f"{listing(constant)} separates them and has no finite estimate.",
        constant,
    )


def _unidentified(solution: Solution, spec: Spec) -> IdentificationError:
    climb, used = solution.climb, solution.space.used[0]
    names = [spec.family.extra]
    fixed = spec.family.extra and not used[-1]
    if climb and climb.information is not None and climb.information.any() and not fixed:
        flat = np.zeros(len(used))
        flat[used] = np.linalg.eigh(climb.information[0][np.ix_(used, used)])[1][:, 0]
        marked = np.abs(flat) > 1e-3
        if spec.renamed is None:
            marked[:-1] = involved(influence(solution.space, 0), flat)[:-1]
        names = [*_columns(spec, marked)] or [*spec.names]
    if spec.family.law and spec.family.extra in names:
        return IdentificationError(
            "The shape (log_scale) is not identified: the rows are observed only as above or below "
            "one common limit, or limits that the regressors determine. For durations, use "
            "dist='exponential' or observe at several times."
        )
    return IdentificationError(
        f"The parameters are not identified: the likelihood is flat along {listing(names)}."
    )


def failure(solution: Solution, spec: Spec) -> FastmlError:
    status, tally = Status(solution.status[0]), solution.tally[0]
    if status == Status.INVALID:
        return fault_error(solution.fault[0], spec.layout)
    if status == Status.NO_ROWS:
        gone = f": all {tally[DROPPED]:,.0f} have missing values" if tally[DROPPED] else ""
        return InputError(f"There are no rows to fit{gone}.")
    if status == Status.TOO_FEW_ROWS:
        count = max(len(spec.layout.columns) + spec.layout.intercept, tally[NOBS] - solution.df[0])
        return InputError(
            f"A fit needs more rows than columns, and has {tally[NOBS]:,.0f} for {count:,.0f}."
        )
    if status == Status.FEW_INSTRUMENTS:
        return IdentificationError(
            f"Too few instruments: {listing(spec.endog)} would need one each that is related to "
            "it and not collinear with the other columns."
        )
    if status == Status.SEPARATED:
        return _separation(solution, spec)
    if status == Status.UNIDENTIFIED:
        return _unidentified(solution, spec)
    if status == Status.BOUNDARY:
        reason = spec.family.runs_off or "the likelihood keeps rising as some parameter runs off."
        return ConvergenceError(f"No maximum exists at finite parameters: {reason}")
    return (
        InputError(_INPUT[status]) if status in _INPUT else ConvergenceError(_CONVERGENCE[status])
    )


def give_warnings(fit: Fit) -> None:
    solution = fit._solution
    if fit.collinear:
        others = "the absorbed effects or " if fit._spec.layout.absorbed else ""
        warn(
            f"Dropped {listing(fit.collinear)} as collinear with {others}the columns before; the "
            "estimates there are NaN.",
            CollinearityWarning,
        )
    undefined = [
        n for n, b, se in zip(fit.names, fit.params, fit.se, strict=True) if b == b and se != se
    ]
    if solution.pinned_rows is not None and solution.pinned_rows[0, 0]:
        cause = f"The leverage is one in {rows_named(solution.pinned_rows[0])}"
    elif undefined:
        cause = "The covariance is singular" if fit.vcov_type == "opg" else "A variance is negative"
    else:
        return
    warn(
        f"{cause}, so the {fit.vcov_type} standard errors of {listing(undefined)} are NaN.",
        CovarianceWarning,
    )
