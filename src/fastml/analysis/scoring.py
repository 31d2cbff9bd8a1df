"""The indices of one record, with all that does not depend on the record worked out beforehand."""

from typing import Any

import numpy as np

from .._kernels.passes.rowwise import project
from .._kernels.tiles.rows import Rows
from .._types import Floats
from ..data.matrices import Columns
from ..data.records import is_number, only_record
from .index import INDEX_ROLES, plain_coefficients, require_width
from .record import Record, Spec


class _Named:
    """The columns of a fit to a frame of numbers."""

    def __init__(self, recipe: Columns) -> None:
        self.columns, self.usable = (
            list(recipe.names or ()),
            bool(recipe.names and not recipe.others),
        )

    def row(self, record: Any) -> Floats | None:
        entries = [record[name] for name in self.columns]
        return np.array(entries, float) if all(map(is_number, entries)) else None


class Scorer:
    """It answers None whenever the general path is needed, which also gives every error."""

    def __init__(self, record: Record, spec: Spec) -> None:
        recipe: Any = spec.layout.recipe
        if isinstance(recipe, Columns):
            self.coder: Any = _Named(recipe)
        else:
            from ..formula.recipe import Coded
            from ..formula.records import RecordCoder

            if not isinstance(recipe, Coded):
                self.vectors = None
                return
            self.coder = RecordCoder(recipe)
        self.offsets = {
            role: spec.layout.roles[role] for role in INDEX_ROLES if role in spec.layout.roles
        }
        self.columns = [*self.coder.columns, *self.offsets.values()]
        named = all(isinstance(name, str) for name in self.columns)
        usable = self.coder.usable and named and not record.effects
        self.vectors = plain_coefficients(record, spec) if usable else None
        self.record = record

    def indices(self, data: Any) -> Floats | None:
        if self.vectors is None or (given := only_record(data, self.columns)) is None:
            return None
        row = self.coder.row(given)
        if row is None:
            return None
        require_width(self.record, len(row))
        vectors = self.vectors
        index, nothing = np.empty((len(vectors), 1)), vectors[:0]
        rows = Rows([[row[None]]] if len(row) else [], {}, 1)
        fault = project(rows, 0, 1, self.record.basis, vectors, nothing, nothing, index)
        for role, name in self.offsets.items():
            if not is_number(given[name]) or (role == "exposure" and given[name] <= 0):
                return None
            index[0] += np.log(float(given[name])) if role == "exposure" else given[name]
        return None if fault["reason"][0] else index
