import numpy as np

from ..._types import Array

FAULT: np.dtype[np.void]
TALLY: np.dtype[np.void]
DIGEST: np.dtype[np.void]
MEASURES: np.dtype[np.void]
INDEX: np.dtype[np.void]

def merge_tallies(first: Array, second: Array) -> Array: ...
def merge_digests(first: Array, second: Array) -> Array: ...
def merge_faults(first: Array, second: Array, offset: int = 0) -> Array: ...
