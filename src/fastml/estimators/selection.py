"""Heckman's model of an outcome that is seen only in selected rows."""

from typing import Any, Unpack

import numpy as np

from .._types import Flags, Floats
from ..data.matrices import read_matrix
from ..data.sparse import is_sparse
from ..data.values import check_indexes, library_of, numbers, with_nan
from ..errors import InputError
from ..families.selection import HECKMAN
from ..results.glm import HeckmanFit
from .likelihood import model_of
from .options import LikelihoodOptions
from .pipeline import estimator
from .plan import Plan, make_plan

_HECKMAN = model_of("heckman", HECKMAN, HeckmanFit)


def _filled(values: Floats, unseen: Flags) -> Floats:
    """Unseen rows, along the last axis, take a seen row's value, which keeps the data's scale."""
    usable = ~unseen & np.isfinite(values)
    spare = np.take_along_axis(
        np.broadcast_to(values, usable.shape), usable.argmax(-1)[..., None], -1
    )
    return np.where(unseen, np.where(np.isfinite(spare), spare, 0), values)


def without_gaps(y: Any, X: Any, selected: Any) -> tuple[Any, Any, Any]:
    """y, X and X's names, where nothing is missing in the rows that are not selected."""
    check_indexes({"y": y, "X": X, "selected": selected})
    if library_of(y) == "dask":
        return np.where(selected == 0, 0, y), np.where(selected[:, None] == 0, 0, X), None
    y, unseen = with_nan(*numbers(y, "y")), with_nan(*numbers(selected, "selected")) == 0
    y = y[:, 0] if y.shape[1:] == (1,) else y
    if not y.ndim or unseen.shape not in (y.shape, y.shape[-1:]):
        raise InputError(f"selected has shape {unseen.shape}, and y has {y.shape}.")
    return _filled(y, unseen), *_regressors_without_gaps(X, unseen)


def _regressors_without_gaps(X: Any, unseen: Flags) -> tuple[Any, Any]:
    if X is None or is_sparse(X):
        return X, None
    matrix = read_matrix(X, "X", len(unseen) if unseen.ndim == 2 else 0)
    if matrix.length != unseen.shape[-1]:
        raise InputError(f"X has {matrix.length} rows, and selected has {unseen.shape[-1]}.")
    if matrix.frame is not None and matrix.names:
        columns = map(matrix.frame.numbers, matrix.names)
        values = np.column_stack([each.in_own_precision() for each in columns])
    else:
        values = with_nan(*numbers(X, "X"))
    if np.isfinite(values.sum()):
        return X, None
    by_column = np.moveaxis(values[:, None] if values.ndim == 1 else values, -1, 0)
    return np.stack([_filled(each, unseen) for each in by_column], -1), matrix.names


@estimator
def heckman(
    y: Any,
    X: Any = None,
    *,
    select: Any = None,
    selected: Any = None,
    **options: Unpack[LikelihoodOptions],
) -> Plan[HeckmanFit]:
    """A normal outcome that is seen only where a probit, with a correlated error, selects it.

    It is fitted by maximum likelihood, with a search over the correlation for the highest peak.

    Parameters
    ----------
    y, X
        A formula and its data, or a response and a matrix. In rows that are not selected, their
        values may be missing.
    select
        The probit's formula, as in "works ~ age + kids". In a fit to arrays, its matrix.
    selected
        In a fit to arrays, 1 for the rows whose outcome is seen and 0 for the others.
    **options
        As for ``logit``.

    Examples
    --------
    >>> fit = fm.heckman("lwage ~ educ", mroz, select="inlf ~ educ + age + kidslt6")
    >>> fit.nobs, fit.names[-3:]
    (753, ('select:kidslt6', 'log_scale', 'atanh_rho'))
    """
    if isinstance(y, str):
        if not isinstance(select, str) or "~" not in select or selected is not None:
            raise InputError(
                "With a formula, select takes the probit's own, with its response: "
                "select='works ~ age + kids'."
            )
        return make_plan(_HECKMAN, y, X, options, further={"select": select})
    if select is None or selected is None or isinstance(selected, str):
        raise InputError("With arrays, pass the probit's matrix as select= and flags as selected=.")
    y, X, names = without_gaps(y, X, selected)
    if names:
        options.setdefault("names", names)
    return make_plan(_HECKMAN, y, X, options, {"selected": selected}, further={"select": select})
