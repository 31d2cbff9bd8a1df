"""maketables' plug-in protocol, by which its ``ETable`` takes a fit directly."""

from typing import Any


class TableProtocol:
    """It reads only a fit's public members."""

    @property
    def __maketables_coef_table__(self: Any) -> Any:
        keys = {"estimate": "b", "tvalue": "t", "pvalue": "p", "lower": "ci95l", "upper": "ci95u"}
        return self.to_frame().rename(columns=keys).dropna(subset="b")

    def __maketables_stat__(self: Any, key: str) -> Any:
        value = self.statistics().get(key)
        return min(value, default=None) if isinstance(value, tuple) else value

    @property
    def __maketables_default_stat_keys__(self: Any) -> list[str]:
        return ["N", "r2" if "r2" in self.statistics() else "ll", "se_type"]

    @property
    def __maketables_depvar__(self: Any) -> str:
        return self.response

    @property
    def __maketables_fixef_string__(self: Any) -> str | None:
        return "+".join(self.absorbed) or None

    @property
    def __maketables_vcov_info__(self: Any) -> dict[str, str]:
        return {"vcov_type": self.vcov_type}
