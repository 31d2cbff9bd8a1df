"""The results of instrumental variables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from ..analysis.anderson_rubin import AndersonRubin, confidence_set, wald_statistic
from ..analysis.contrasts import WorkingCovariance
from ..analysis.distributions import Test, check_level, chi2_test, wald_test
from ..analysis.first_stages import first_stage_spec
from ..analysis.names import position_of
from ..analysis.record import Contrast, Instruments
from ..errors import InputError, listing
from ..habits import explained
from .linear import LinearFit
from .summary import fact


@dataclass(frozen=True, eq=False, repr=False)
class FirstStageFit(LinearFit):
    """An endogenous column's regression on the instruments, within a fit to a formula."""

    def margins(self, *args: Any, **options: Any) -> NoReturn:
        """Not available: a first stage knows its columns, and not the variables behind them."""
        raise InputError("For a first stage's marginal effects, fit it with fastml.ols.")


@dataclass(frozen=True, eq=False, repr=False)
class IVFit(LinearFit):
    """The result of ``iv``. Its tests use the fit's covariance."""

    @property
    def loglik(self) -> float:
        """NaN: the structural equation has no likelihood of its own."""
        return np.nan

    @property
    def kappa(self) -> float:
        """The k of the k-class estimator: 1 in two-stage least squares, and at least 1 in LIML."""
        return float(self._instruments.kappa[0])

    @property
    def first_stage(self) -> dict[str, Test]:
        """For each endogenous column, the F test of the excluded instruments."""
        pairs = zip(self._spec.endog, self._instruments.relevance, strict=True)
        return {name: self._test(f"First stage of {name}", contrast) for name, contrast in pairs}

    @property
    def conditional_f(self) -> dict[str, Test]:
        """For each endogenous column, Sanderson and Windmeijer's F test that the instruments
        identify it given the others. With one such column, it is ``first_stage``."""
        if not self._instruments.conditional:
            return self.first_stage
        others = len(set(self._spec.endog) - set(self.collinear)) - 1
        return {
            name: self._test(f"Conditional first stage of {name}", contrast, others)
            for name, contrast in zip(self._spec.endog, self._instruments.conditional, strict=True)
        }

    @property
    def first_stage_fits(self) -> dict[str, LinearFit]:
        """For each endogenous column, its regression on all the instruments."""
        result = FirstStageFit if self._spec.layout.terms else LinearFit
        pairs = zip(self._spec.endog, self._instruments.first_stages, strict=True)
        return {name: result(record, first_stage_spec(self._spec, name)) for name, record in pairs}

    @explained
    def anderson_rubin(self, values: Any = 0.0, *, level: float = 0.95) -> AndersonRubin:
        """Test the endogenous columns' coefficients in a way that weak instruments do not mislead.

        Parameters
        ----------
        values
            The coefficients under the null: one for all, one for each, or a dictionary by name.
        level
            Of the confidence set, which the result has if there is one endogenous column.

        Examples
        --------
        >>> fit = fm.iv("lwage ~ educ", mroz, endog=["educ"], instruments=["motheduc", "fatheduc"])
        >>> np.round(fit.anderson_rubin().intervals, 2)
        array([[-0.03,  0.13]])
        """
        from scipy.special import fdtri

        check_level(level)
        form, rank = self._instruments.reduced_form, self._covariance.rank
        statistic = wald_statistic(form, self._null_values(values) / form.units[0], rank)
        count, df = int(form.used[0].sum()), form.df[0]
        if np.isnan(statistic):
            raise InputError(
                f"The {self.vcov_type} covariance of the {count} excluded instruments is singular "
                "or undefined, as when they outnumber the clusters or one varies in only one."
            )
        test, intervals = wald_test("Anderson-Rubin", statistic, count, df), None
        if len(self._spec.endog) == 1:
            intervals = tuple(confidence_set(form, count * fdtri(count, df, level), rank))
        return AndersonRubin(test.name, test.statistic, test.df, test.pvalue, intervals, level)

    @property
    def wu_hausman(self) -> Test:
        """The test that the endogenous columns are exogenous after all."""
        return self._test("Wu-Hausman", self._instruments.exogeneity)

    @property
    def overid(self) -> Test:
        """Sargan's test of the extra instruments, or Hansen's J under a robust covariance.

        NaN on no degrees of freedom if there are none.
        """
        name = "Hansen's J" if self._spec.kind_for(False).robust else "Sargan"
        return chi2_test(name, *self._statistic(self._instruments.overid))

    @property
    def _instruments(self) -> Instruments:
        assert self._record.instruments is not None
        return self._record.instruments

    def _null_values(self, values: Any) -> np.ndarray:
        endog = self._spec.endog
        if isinstance(values, Mapping):
            given = {position_of(name, endog): value for name, value in values.items()}
            values = [given.get(j, np.nan) for j in range(len(endog))]
        try:
            null = np.broadcast_to(np.asarray(values, float), len(endog))
        except TypeError, ValueError:
            null = np.array([np.nan])
        if not np.isfinite(null).all():
            raise InputError(f"values needs a finite number for each of {listing(endog)}.")
        return null

    def _statistic(self, contrast: Contrast) -> tuple[float, int]:
        values, vectors = np.linalg.eigh(contrast.tested[0])
        axes = vectors[:, values > 0.5].T
        covariance = WorkingCovariance(
            contrast.covariance[0], len(values), None, self._covariance.rank
        )
        return covariance.wald(axes @ contrast.target[0], axes) if len(axes) else np.nan, len(axes)

    def _test(self, name: str, contrast: Contrast, estimated: int = 0) -> Test:
        """``estimated`` parameters use up as many of the restrictions."""
        statistic, restrictions = self._statistic(contrast)
        return wald_test(name, statistic, restrictions - estimated, contrast.df[0])

    def _closing_facts(self) -> Sequence[tuple[str, str]]:
        tests = [*self.conditional_f.values(), self.wu_hausman, self.overid]
        kappa = [("Kappa", f"{self.kappa:.6f}")] if self.kappa != 1 else []
        return kappa + [fact(test) for test in tests if test.df != 0]
