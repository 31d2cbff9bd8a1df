from ..families.family import Family
from .rows import Rows
from .scaling import Basis

def choose_basis(rows: Rows, family: Family, thorough: bool) -> Basis: ...
