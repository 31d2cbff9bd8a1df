"""A SciPy sparse matrix as the kernels read it: the nonzeros of each row."""

import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._kernels.tiles.sparse import count_columns
from .._types import Array, Flags, Floats
from ..errors import InputError

# A column with more nonzeros than this share is quicker as a dense one, and can then be shifted.
_FREQUENT = 0.25


@dataclass(frozen=True, slots=True, eq=False)
class SparseMatrix:
    """Row i has ``values[starts[i]:starts[i + 1]]`` in those ``columns``, each at most once.

    ``precision`` is the relative rounding error of values that came in less than double precision.
    """

    starts: Array
    columns: Array
    values: Floats
    frequent: Flags
    longest: int
    mean_length: float  # of a row, without the frequent columns
    precision: float

    ndim = 2

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.starts) - 1, len(self.frequent)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def incomplete_rows(self) -> Array:
        """The numbers of the rows that hold NaN."""
        return np.searchsorted(self.starts, np.flatnonzero(np.isnan(self.values)), "right") - 1

    def __getitem__(self, rows: Array | slice) -> SparseMatrix:
        from scipy.sparse import csr_array

        part = csr_array((self.values, self.columns, self.starts), self.shape)[rows]
        starts, columns = part.indptr.astype(np.int64), part.indices.astype(np.int32)
        return replace(self, starts=starts, columns=columns, values=part.data)


def is_sparse(given: object) -> bool:
    library = sys.modules.get("scipy.sparse")
    return library is not None and bool(library.issparse(given))


def read_sparse(given: Any, name: str) -> SparseMatrix:
    """From any of SciPy's formats. Compressed rows of doubles are read in place."""
    if given.dtype.kind not in "fiub":
        raise InputError(f"{name} holds {given.dtype} values. Pass real numbers.")
    if given.ndim > 2:
        raise InputError(f"{name} has shape {given.shape}, and it must be (rows, columns).")
    matrix = (given if given.ndim == 2 else given.reshape(-1, 1)).tocsr()
    starts = np.ascontiguousarray(matrix.indptr, np.int64)
    columns = np.ascontiguousarray(matrix.indices[: len(matrix.data)], np.int32)
    try:
        counts, canonical = count_columns(starts, columns, matrix.shape[1])
    except ValueError:
        raise InputError(f"{name} is a corrupt sparse matrix: an index is out of range.") from None
    if not canonical:
        matrix = type(matrix)((matrix.data, matrix.indices, matrix.indptr), matrix.shape, copy=True)
        matrix.sum_duplicates()
        return read_sparse(matrix, name)
    rows = max(len(starts) - 1, 1)
    frequent = counts > _FREQUENT * rows
    return SparseMatrix(
        starts=starts,
        columns=columns,
        values=np.ascontiguousarray(matrix.data[: starts[-1]], float),
        frequent=frequent,
        longest=int(np.diff(starts).max(initial=0)),
        mean_length=counts[~frequent].sum() / rows,
        precision=float(np.finfo(np.float32).eps) / 2 if matrix.dtype == np.float32 else 0.0,
    )
