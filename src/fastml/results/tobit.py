"""The result of a tobit."""

from dataclasses import dataclass

from .likelihood import LikelihoodFit


@dataclass(frozen=True, eq=False, repr=False)
class TobitFit(LikelihoodFit):
    """The result of ``tobit``. Residuals are from the mean after censoring."""

    _expected = "observed"

    def _needs(self, kind: str, interval: str | None) -> list[str]:
        return super()._needs(kind, interval) + ["left", "right"] * (kind == "observed")
