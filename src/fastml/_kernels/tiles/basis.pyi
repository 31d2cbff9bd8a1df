from ..._types import Floats
from ..families.family import Family
from .rows import Rows

def choose_basis(rows: Rows, family: Family, thorough: bool) -> Floats: ...
