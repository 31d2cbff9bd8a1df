"""Any estimator's first two arguments as a source of rows and a layout."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data.arrays import from_arrays
from ..data.chunks import require_streamable
from ..data.layout import Design, Request
from ..data.values import is_stream, library_of
from ..errors import InputError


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

    from ..data.readers import Reader
    from ..formula.streams import from_frames

    sample = make_meta(X)

    def select(columns: Sequence[str]) -> tuple[Any, Partitions]:
        used = [name for name in X.columns if str(name) in columns]  # the index comes along
        return sample, Partitions(X[used].to_delayed(), progress)

    return from_frames(y, Reader(sample, select), request)


def build_design(y: Any, X: Any, request: Request) -> Design:
    if type(y) is np.ndarray and type(X) is np.ndarray:
        return from_arrays(y, X, request)
    if "dask" in (library_of(y), library_of(X)):
        return _from_dask(y, X, request)
    if isinstance(X, str) and not isinstance(y, str):
        raise InputError("The formula comes first, and its data second.")
    if not isinstance(y, str):
        return from_arrays(y, X, request)
    if X is None:
        raise InputError("A formula needs data: a frame, a Parquet path or a stream of frames.")
    if request.batch:
        raise InputError("fit_many takes arrays. For one fit per group of a frame, use fit_by.")
    if is_stream(X):
        from ..formula.streams import from_stream

        return from_stream(y, X, request)
    from ..formula.formulas import from_formula

    return from_formula(y, X, request)
