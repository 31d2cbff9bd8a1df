from typing import Any

from ..._types import Array, Floats

def project_each(rows: Any, basis: Any, coefs: Floats, out: Floats) -> Array: ...
def response_products(
    responses: Floats, columns: Floats, shift: Floats
) -> tuple[Floats, Floats, Array]: ...
