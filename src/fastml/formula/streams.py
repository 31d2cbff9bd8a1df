"""Formulas on data that comes as a sequence of frames."""

from functools import partial
from typing import Any

import numpy as np

from ..data.block import Block
from ..data.chunks import Stream, Visited, join, require_streamable
from ..data.frames import Frame, require_column
from ..data.layout import Design, Request
from ..data.readers import Reader, open_reader
from ..errors import InputError, listing
from .coding import positions
from .expressions import Categorical
from .formulas import Coded, gather, lay_out, merge_found, read_formula, require_rowwise, survey
from .parsing import Structure


def _scan(structure: Structure, request: Request, chunk: Any) -> Visited:
    frame = Frame(chunk, partial=True)
    found = survey(gather(structure, frame, request)[0]) if frame.length else None
    return Visited(frame.length, 0, found)


def _bind(recipe: Coded, request: Request, chunk: Any) -> Block | None:
    frame = Frame(chunk, partial=True)
    if not frame.length:
        return None
    evaluated, ids = gather(recipe.structure, frame, request)
    for name, factor in recipe.factors.items():
        value = evaluated.values[name]
        if not isinstance(value, Categorical):
            if not np.isnan(value.dense()).all():  # type: ignore[union-attr]
                raise InputError(f"The schema changed: {name!r} is numeric in only some chunks.")
        elif (positions(value.labels, factor.levels, name, False) < 0).any():
            new = set(survey(evaluated)[name].levels or ()) - set(factor.levels)
            if new:
                raise InputError(
                    f"The data changed between passes: {name!r} gained {listing(new)}."
                )
    return recipe.assemble(evaluated, ids, request)[0]


def from_frames(text: str, reader: Reader, request: Request) -> Design:
    frame = Frame(reader.sample, partial=True)
    structure = read_formula(text, frame.columns, request)
    require_streamable(request._replace(absorb=structure.absorbed))
    require_rowwise(structure, "streamed data")
    options = [*request.roles.items(), *(("cluster", ids) for ids in request.clusters)]
    for role, given in options:
        if isinstance(given, str):
            require_column(given, frame.names)
        elif np.ndim(given) or role == "cluster":
            raise InputError(f"With streamed data, {role} must be the name of a column.")
    named = [given for _, given in options if isinstance(given, str)]
    sample, chunks = reader.select(list(dict.fromkeys(structure.columns + named)))
    frame = Frame(sample, partial=True)
    request = request._replace(progress=False)
    found, rows = survey(gather(structure, frame, request)[0]), 0
    # A column with no value in the first chunk may yet turn out to be a factor.
    undecided = any(map(frame.is_blank, structure.columns))
    if undecided or any(each.levels is not None for each in found.values()):
        scanned = chunks.reduce(partial(_scan, structure, request), partial(join, merge_found))
        if not scanned or not scanned.rows:
            raise InputError("The data has no rows.")
        rows, _, found = scanned
    layout = lay_out(structure, found, request)
    assert isinstance(layout.recipe, Coded)
    return Design(Stream(chunks, partial(_bind, layout.recipe, request), rows), layout)


def from_stream(text: str, data: Any, request: Request) -> Design:
    return from_frames(text, open_reader(data, request.progress), request)
