"""Any estimator's first two arguments as a source of rows and a layout."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..data.chunks import require_streamable
from ..data.layout import Design, Request
from ..data.matrices import from_arrays
from ..data.values import library_of
from ..errors import InputError


def _is_stream(data: Any) -> bool:
    if isinstance(data, str | os.PathLike | Iterator) or callable(data):
        return True
    lazy = ("collect_schema", "collect"), ("scanner", "schema"), ("read_next_batch",)
    return any(all(hasattr(type(data), name) for name in names) for names in lazy)


def _from_dask(y: Any, X: Any, request: Request) -> Design:
    from ..data.partitions import Partitions, from_dask_arrays

    require_streamable(request)
    progress = request.progress
    # Dask already runs one task on each of a worker's threads.
    request = request._replace(threads=request.threads or 1, progress=False)
    if not isinstance(y, str):
        return from_dask_arrays(y, X, request, progress)
    if not hasattr(X, "divisions"):
        raise InputError("A formula needs a Dask frame, not a Dask array.")
    from dask.dataframe.utils import make_meta

    from ..formula.streams import from_frames

    def select(columns: Sequence[str]) -> Partitions:
        return Partitions(X[list(columns)].to_delayed(), progress)

    return from_frames(y, make_meta(X), select, request)


def build_design(y: Any, X: Any, request: Request) -> Design:
    if type(y) is np.ndarray and type(X) is np.ndarray:
        return from_arrays(y, X, request)
    if "dask" in (library_of(y), library_of(X)):
        return _from_dask(y, X, request)
    if not isinstance(y, str):
        return from_arrays(y, X, request)
    if X is None:
        raise InputError("A formula needs data: a frame, a Parquet path or a stream of frames.")
    if request.batch:
        raise InputError("fit_many takes arrays. For one fit per group of a frame, use fit_by.")
    if _is_stream(X):
        from ..formula.streams import from_stream

        return from_stream(y, X, request)
    from ..formula.formulas import from_formula

    return from_formula(y, X, request)
