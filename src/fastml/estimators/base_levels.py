"""The base level of a factor, as the cause of a separation."""

from ..data.layout import Layout


def base_level(layout: Layout, columns: list[str]) -> str | None:
    """Where one factor's dummies add up to the constant, its base level has no rows left."""
    for term in layout.terms:
        levels, own = term.levels, {layout.columns[j] for j in term.columns}
        if levels and len(levels.base) == 1 and columns and own.issuperset(columns):
            return f"{term.name}[{levels.base[0]}]"
    return None
