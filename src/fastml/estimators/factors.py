"""What every estimator that absorbs effects does with its factors and its options."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from .._kernels.linalg.status import Status
from ..analysis.record import Record
from ..errors import FastmlError, InputError, SeparationError
from ..habits import check_choice
from ..solvers.effects.factors import Sample
from .options import LikelihoodOptions

Singletons = Literal["drop", "keep"]


class AbsorbingOptions(LikelihoodOptions, total=False):
    """The keywords of a likelihood that can absorb effects. docs/panels.md describes them."""

    absorb: Any
    singletons: Singletons


def keeps_singletons(options: Mapping[str, Any]) -> bool:
    choice = options.get("singletons")
    if choice is not None:
        check_choice("singletons", choice, ("drop", "keep"))
    return choice == "keep"


def _nothing_left(sample: Sample) -> tuple[Status, FastmlError]:
    if not sample.separated:
        return Status.NO_ROWS, InputError(
            f"There are no rows to fit: all {sample.singletons:,} are singletons, alone in a level "
            "of an absorbed factor once the other singletons are dropped. Absorb coarser factors."
        )
    return Status.SEPARATED, SeparationError(
        f"No maximum exists: the absorbed effects separate the outcomes of {sample.separated:,} "
        "rows, as when a level's are all zero, and no rows are left to fit.",
        [],
    )


def with_rows_dropped(record: Record, sample: Sample) -> Record:
    """The record with the counts of rows dropped by cause, and the error if none are left."""
    counts = {"singletons": sample.singletons, "separated": sample.separated}
    record = record._replace(left_out={cause: np.array([float(n)]) for cause, n in counts.items()})
    if record.status[0] != Status.NO_ROWS or not any(counts.values()):
        return record
    status, error = _nothing_left(sample)
    blamed = np.array([error], object)
    return record._replace(status=np.full_like(record.status, status), blamed=blamed)
