from typing import Any

from ..._types import Floats

def frail_curve(law: str, part: str, z: Any, log_frailty: float) -> Floats: ...
