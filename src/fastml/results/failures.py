"""A failed problem's status as a label or an error, and the warnings of one that succeeded."""

from collections.abc import Mapping

import numpy as np

from .._kernels.linalg.status import Status
from ..analysis.contrasts import why_undefined
from ..analysis.record import Record, Spec, dropped_names
from ..data.faults import fault_error
from ..errors import (
    CollinearityWarning,
    ConvergenceError,
    CovarianceWarning,
    FastmlError,
    FastmlWarning,
    IdentificationError,
    InputError,
    SeparationError,
    listing,
    warn,
)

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

NOT_A_LIKELIHOOD = (
    "Classical and OPG covariances assume a true likelihood, which sampling weights and "
    "non-integer outcomes rule out. Use vcov='HC0', or freq= for counts of rows."
)
_INPUT = {
    Status.NO_COLUMNS: "Every column is zero, so there is nothing to estimate.",
    Status.ONE_CLUSTER: "A clustered covariance needs at least two clusters, and there is one.",
    Status.NO_LIKELIHOOD: NOT_A_LIKELIHOOD,
}
_CONVERGENCE = {
    Status.BAD_START: "The log-likelihood or its derivatives are not finite at the start.",
    Status.STALLED: "The search did not converge: no step raises the log-likelihood any further.",
    Status.UNFINISHED: "The search did not converge in max_iter steps. Raise it, or pass start.",
}


def _separation(names: list[str], record: Record, spec: Spec) -> SeparationError:
    constant = np.array(spec.names, object)[record.jacobian[0, :, 0] != 0].tolist()
    if names == constant:
        return SeparationError(
            "No maximum exists: every row has the same outcome or is censored on the same side, "
            f"so {listing(names)} separates them and has no finite estimate.",
            names,
        )
    main = spec.parameters.coefficients
    shown = ", ".join(repr(n) + " (the base level)" * (n not in main + spec.names) for n in names)
    return SeparationError(
        f"No maximum exists: {shown} separate{'s' * (len(names) == 1)} the "
        "outcomes, so the likelihood rises for ever as the coefficients grow. Leave out those "
        "columns, merge levels, or pass separation='drop' to leave out the rows that they predict "
        "perfectly.",
        names,
    )


def _unidentified(names: list[str], spec: Spec) -> IdentificationError:
    if spec.family.law and (not names or "log_scale" in names):
        return IdentificationError(
            "The shape (log_scale) is not identified: the rows are observed only as above or below "
            "one common limit, or limits that the regressors determine. For durations, use "
            "dist='exponential' or observe at several times."
        )
    own = (
        " A function of your own also looks so at a kink or at the edge of its domain, where "
        "there are no standard errors, and with a Hessian of the wrong sign."
    )
    return IdentificationError(
        "The parameters are not identified: the likelihood is flat along "
        f"{listing(names or spec.names)}.{'' if spec.family.indices else own}"
    )


def _no_maximum(running: Mapping[str, int], record: Record, spec: Spec) -> FastmlError:
    family, search = spec.family, record.search
    if family.refused and family.refusal and search and family.refused(search.sums)[0]:
        return family.refusal(search.sums[0])
    explained = family.explain(running) if family.explain else None
    return explained or ConvergenceError(
        "No maximum exists at finite parameters: the likelihood keeps rising as "
        f"{listing(running) or 'some parameter'} run{'s' * (len(running) < 2)} off."
    )


def failure(record: Record, spec: Spec) -> FastmlError:
    """The error of the record's first problem."""
    status, tally = Status(record.status[0]), record.tally[0]
    blamed = {} if record.blamed is None else record.blamed[0] or {}
    if isinstance(blamed, FastmlError):
        return blamed
    if status == Status.INVALID:
        return fault_error(record.fault[0], spec.layout)
    if status == Status.NO_ROWS:
        gone = f": all {tally['dropped']:,.0f} have missing values" if tally["dropped"] else ""
        return InputError(f"There are no rows to fit{gone}.")
    if status == Status.TOO_FEW_ROWS:
        count = max(len(spec.names), tally["nobs"] - record.df_resid[0])
        return InputError(
            f"A fit needs more rows than columns, and has {tally['nobs']:,.0f} for {count:,.0f}."
        )
    if status == Status.FEW_INSTRUMENTS:
        return IdentificationError(
            f"Too few instruments: {listing(spec.endog)} would need one each that is related to "
            "it and not collinear with the other columns."
        )
    if status == Status.SEPARATED:
        return _separation(list(blamed), record, spec)
    if status == Status.UNIDENTIFIED:
        return _unidentified(list(blamed), spec)
    if status == Status.BOUNDARY:
        return _no_maximum(blamed, record, spec)
    if status == Status.UNFINISHED and any(each.name == "scale" for each in spec.layout.further):
        return ConvergenceError(
            f"{_CONVERGENCE[status]} There may be no maximum: an outlier among the regressors of "
            "scale= lets its row's scale go to 0."
        )
    return (
        InputError(_INPUT[status]) if status in _INPUT else ConvergenceError(_CONVERGENCE[status])
    )


def give_warnings(record: Record, spec: Spec) -> None:
    """For a single fit that has NaN among its estimates or their errors."""
    names = np.array(spec.names, object)
    if collinear := dropped_names(record, spec):
        others = "the absorbed effects or " if spec.layout.absorbed else ""
        warn(
            f"Dropped {listing(collinear)} as collinear with {others}the columns before; the "
            "estimates there are NaN.",
            CollinearityWarning,
        )
    if record.separated is not None and record.left_out and record.separated[0].any():
        warn(
            f"Dropped {record.left_out['separated'][0]:,.0f} rows that are predicted perfectly. No "
            f"finite estimate exists for {listing(names[record.separated[0]])}, so those are NaN.",
            FastmlWarning,
        )
    warn_of_undefined(record, spec)


def warn_of_undefined(record: Record, spec: Spec) -> None:
    """For a single fit, of the estimates that have no standard error."""
    names = np.array(spec.names, object)
    undefined = np.isnan(record.se[0]) & ~np.isnan(record.params[0])
    kind = spec.kind_for(record.search is not None and bool(record.search.pseudo[0]))
    if undefined.any():
        cause = why_undefined(record.jacobian[0, undefined], record.covariance, kind)
        warn(
            f"{cause}, so the {kind.label} standard errors of {listing(names[undefined])} are NaN.",
            CovarianceWarning,
        )
