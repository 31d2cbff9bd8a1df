"""The result of a tobit."""

from dataclasses import dataclass
from typing import Any, Literal, overload

import numpy as np

from .._types import Floats
from ..analysis.curves import on_logit_scale
from ..analysis.estimate import Estimate
from .likelihood import LikelihoodFit

_WITH_LIMITS = ("observed", "probability", "truncated")


@dataclass(frozen=True, eq=False, repr=False)
class TobitFit(LikelihoodFit):
    """The result of ``tobit``. Residuals are from the mean after censoring.

    For ``predict`` and ``margins``, the kind "mean" is that of the latent outcome, and "observed"
    the mean after censoring. "probability" is the chance of not being censored, and "truncated"
    the mean of the outcomes that are not.
    """

    _expected = "observed"

    @overload  # type: ignore[override]
    def predict(self, data: Any = None, *, interval: None = None, **options: Any) -> Floats: ...
    @overload
    def predict(
        self, data: Any = None, *, interval: Literal["confidence"], **options: Any
    ) -> Estimate[Floats]: ...
    def predict(self, data: Any = None, *, kind: str = "mean", **options: Any) -> Any:
        """Predictions of the ``kind`` "mean", "observed", "probability" or "truncated".

        The other arguments are as for any fit.

        Examples
        --------
        >>> fit = fm.tobit("hours ~ educ + kidslt6", mroz, left=0)
        >>> mother = {"educ": 12, "kidslt6": 1}
        >>> works, hours = (fit.predict(mother, kind=kind) for kind in ("probability", "truncated"))
        >>> bool(np.allclose(works * hours, fit.predict(mother, kind="observed")))
        True
        """
        found = super().predict(data, kind=kind, **options)
        if kind != "probability" or not isinstance(found, Estimate):
            return found
        # Between two limits it does not rise with the index, on whose scale other intervals are.
        return on_logit_scale(np.asarray(found.estimate), np.asarray(found.se), found.level)

    def _needs(self, kind: str, interval: str | None) -> list[str]:
        return super()._needs(kind, interval) + ["left", "right"] * (kind in _WITH_LIMITS)
