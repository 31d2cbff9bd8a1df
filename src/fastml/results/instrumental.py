"""The result of two-stage least squares."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..analysis.contrasts import WorkingCovariance
from ..analysis.distributions import Test, chi2_test, wald_test
from ..analysis.record import Contrast
from .linear import LinearFit, fact


@dataclass(frozen=True, eq=False, repr=False)
class IVFit(LinearFit):
    """The result of ``iv``. Its tests use the fit's covariance."""

    @property
    def loglik(self) -> float:
        """NaN: two-stage least squares has no likelihood."""
        return np.nan

    @property
    def first_stage(self) -> dict[str, Test]:
        """For each endogenous column, the F test of the excluded instruments."""
        pairs = zip(self._spec.endog, self._record.contrasts[2:], strict=True)
        return {name: self._test(f"First stage of {name}", contrast) for name, contrast in pairs}

    @property
    def wu_hausman(self) -> Test:
        """The test that the endogenous columns are exogenous after all."""
        return self._test("Wu-Hausman", self._record.contrasts[1])

    @property
    def overid(self) -> Test:
        """Sargan's test of the extra instruments, or Hansen's J under a robust covariance.

        NaN on no degrees of freedom if there are none.
        """
        name = "Sargan" if self.vcov_type == "classical" else "Hansen's J"
        return chi2_test(name, *self._statistic(self._record.contrasts[0]))

    def _statistic(self, contrast: Contrast) -> tuple[float, int]:
        values, vectors = np.linalg.eigh(contrast.tested[0])
        axes = vectors[:, values > 0.5].T
        covariance = WorkingCovariance(
            contrast.covariance[0], len(values), None, self._covariance.rank
        )
        return covariance.wald(axes @ contrast.target[0], axes) if len(axes) else np.nan, len(axes)

    def _test(self, name: str, contrast: Contrast) -> Test:
        return wald_test(
            name,
            *self._statistic(contrast),
            contrast.df[0],
        )

    def _closing_facts(self) -> Sequence[tuple[str, str]]:
        tests = [*self.first_stage.values(), self.wu_hausman, self.overid]
        return [fact(test) for test in tests if test.df != 0]
