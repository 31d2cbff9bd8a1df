from ..._types import Floats

def wald_statistics(
    restrictions: Floats,
    gaps: Floats,
    jacobians: Floats,
    covariances: Floats,
    common: int,
    singular: float,
) -> Floats: ...
