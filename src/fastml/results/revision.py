"""The entry through which a fit asks its estimator for another covariance."""

from collections.abc import Mapping, Sequence
from functools import singledispatch
from typing import Any

from ..errors import InputError


@singledispatch
def revised(fit: Any, vcov: Any, data: Sequence[Any], rows: Mapping[str, Any]) -> Any:
    """The estimators register what they do for their classes of fit."""
    raise InputError(
        "This fit keeps neither its function nor the layout of its rows. Fit it again with vcov= "
        "and with start=fit.params, from which the search has nowhere to go."
    )
