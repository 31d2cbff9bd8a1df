"""The likelihood of a finished Cox or conditional logit fit, made again from its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..analysis.index import indices_of
from ..analysis.record import Record, Spec
from ..data.faults import other_rows, require_no_fault
from ..data.ids import groupings
from ..data.strata import Sample, sample_of
from ..errors import FastmlError
from ..solvers.first_pass import first_pass_in
from ..solvers.runs import Columns
from .stratified import Comparison

# The information at the last point of a search is this near to that at the estimates.
_SAME_INFORMATION = 1e-6


def refitted(
    model: Comparison,
    record: Record,
    spec: Spec,
    data: Sequence[Any],
    rows: Mapping[str, Any],
    ids: Sequence[Any] = (),
) -> tuple[Any, Sample, Columns]:
    """A single fit's likelihood again, from its data, once that is seen to be the same."""
    assert record.columns is not None
    assert record.search is not None
    layout = spec.layout
    bound = layout.rows(data, rows, [*layout.roles, *layout.labels], True, ids, fitted=True)
    block = replace(bound.block, clusters=groupings(bound.clusters))
    separated = record.separated is not None and record.separated.any()
    if separated:
        block = block.without_rows({0: np.isnan(indices_of(record, spec, block).value[0])})
    require_no_fault(first_pass_in(record.basis, spec.family.kernel, block).fault, layout)
    strata = bound.labels["strata"].codes if "strata" in bound.labels else None
    sample = sample_of(block, strata, record.basis.weight_scale[0], False)
    likelihood = (
        model.likelihood(sample, spec) if sample.live is not None and len(sample.live) else None
    )
    columns = Columns(
        record.basis, record.columns.whitener[0], bool(record.columns.ill_conditioned[0])
    )
    if likelihood is not None and not isinstance(likelihood, FastmlError):
        fitted = record.search.information[0]
        gap = likelihood.sums(columns, record.theta[0]).information - fitted
        if np.abs(gap).max() <= _SAME_INFORMATION * np.abs(fitted).max():
            return likelihood, sample, columns
    again = ", or fit again without the separated rows" if separated else ""
    raise other_rows(again)
