from ..._types import Flags, Floats
from ..families.family import Family
from ..tiles.dummies import Dummies, Effects
from ..tiles.rows import Rows
from ..tiles.scaling import Basis

def level_sums(
    rows: Rows,
    low: int,
    high: int,
    family: Family,
    basis: Basis,
    dummies: Dummies,
    live: Flags,
    weights: Floats | None,
) -> Floats: ...
def array_sums(
    dummies: Dummies, columns: Floats, weights: Floats | None, low: int, high: int
) -> Floats: ...
def array_residuals(
    effects: Effects, columns: Floats, out: Floats, low: int, high: int
) -> None: ...
def lane_dots(a: Floats, b: Floats, weights: Floats | None = None) -> Floats: ...
def lane_products(a: Floats, b: Floats) -> Floats: ...
def combine_lanes(table: Floats, coefficients: Floats) -> Floats: ...
def add_scaled(a: Floats, b: Floats, scales: Floats) -> Floats: ...
def scale_levels(table: Floats, scales: Floats) -> Floats: ...
