"""Any estimator's first two arguments as a source of rows and a layout."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..errors import InputError
from .layout import Design, Request
from .matrices import from_arrays
from .values import library_of


def _is_stream(data: Any) -> bool:
    if isinstance(data, str | os.PathLike | Iterator) or callable(data):
        return True
    lazy = ("collect_schema", "collect"), ("scanner", "schema"), ("read_next_batch",)
    return any(all(hasattr(type(data), name) for name in names) for names in lazy)


def build_design(y: Any, X: Any, request: Request) -> Design:
    if type(y) is np.ndarray and type(X) is np.ndarray:
        return from_arrays(y, X, request)
    if "dask" in (library_of(y), library_of(X)):
        from .partitions import from_dask

        return from_dask(y, X, request)
    if not isinstance(y, str):
        return from_arrays(y, X, request)
    if X is None:
        raise InputError("A formula needs data: a frame, a Parquet path or a stream of frames.")
    if request.batch:
        raise InputError("fit_many takes arrays. For one fit per group of a frame, use fit_by.")
    if _is_stream(X):
        from .streams import from_stream

        return from_stream(y, X, request)
    from .formulas import from_formula

    return from_formula(y, X, request)
