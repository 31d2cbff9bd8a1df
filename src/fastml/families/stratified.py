"""Likelihoods that compare rows within strata, so that each stratum's own level cancels."""

from .._kernels.families.stratified import AtRisk, Matched
from .family import MAIN, Family, Index
from .means import exp_mean

_NO_CONSTANT = (Index(regressors=MAIN, constant="profiled"),)

COX = {
    ties: Family(
        f"Cox ({ties.title()} ties)",
        AtRisk(),
        {"risk": exp_mean},
        _NO_CONSTANT,
        origin=("cox", ties),
    )
    for ties in ("efron", "breslow")
}
CONDITIONAL_LOGIT = Family(
    "Conditional logit", Matched(), {}, _NO_CONSTANT, origin=("conditional logit",)
)
