"""A normal outcome that is censored at known limits."""

from typing import Any, Unpack

import numpy as np

from ..families.censored import TOBIT
from ..results.tobit import TobitFit
from .likelihood import model_of
from .options import LikelihoodOptions
from .pipeline import estimator
from .plan import Plan, make_plan

_TOBIT = model_of("tobit", TOBIT, TobitFit)


@estimator
def tobit(
    y: Any,
    X: Any = None,
    *,
    left: Any = None,
    right: Any = None,
    scale: Any = None,
    **options: Unpack[LikelihoodOptions],
) -> Plan[TobitFit]:
    """A normal outcome that is censored at or below ``left`` and at or above ``right``.

    Each limit is a number, an array or a column name. With neither, this is the Gaussian
    likelihood. ``scale`` gives regressors for log sigma, as the right side of a formula or as a
    matrix, for errors whose spread varies. The other arguments are those of ``logit``.

    Examples
    --------
    >>> fit = fm.tobit("hours ~ educ + kidslt6", mroz, left=0)
    >>> fit.names[-1], bool(fit.predict(mroz, kind="observed").min() > 0)
    ('log_scale', True)
    """
    limits = {
        side: None if isinstance(given, float) and given == unlimited else given
        for side, given, unlimited in (("left", left, -np.inf), ("right", right, np.inf))
    }
    return make_plan(_TOBIT, y, X, options, limits, further={"scale": scale})
