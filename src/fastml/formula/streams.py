"""Formulas on data that comes as a sequence of frames."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from ..data.block import Block
from ..data.chunks import Stream, Visited, join, require_streamable
from ..data.frames import Frame, require_column
from ..data.layout import Design, Layout, Request
from ..data.readers import Reader, open_reader
from ..data.roles import columns_named
from ..errors import InputError
from .formulas import lay_out, require_rowwise
from .parsing import SELECTED, Structure, read_formula
from .recipe import Coded
from .survey import merge_found, survey
from .tree import Call, Column, Constant, Node, calls, walk
from .values import Value, if_any, is_text
from .variables import Gathered, as_factor, fitted_rows, gather, level_in, missing_rows


def _scan(structure: Structure, request: Request, chunk: Any) -> Visited:
    frame = Frame(chunk, partial=True)
    found = survey(gather(structure, frame, request)) if frame.length else None
    return Visited(frame.length, 0, found)


def _check_unchanged(recipe: Coded, layout: Layout, gathered: Gathered) -> None:
    structure, _, values, rows = gathered[:4]
    for key in recipe.factors:
        value = values[key]
        if not isinstance(value, Value) or value.kind != "label":
            missing = missing_rows(value, rows.length)
            if missing is None or not missing.all():
                text = structure.variables[key].text
                raise InputError(f"The schema changed: {text!r} is numeric in only some chunks.")
    for key, unseen in recipe.unseen_levels(values, layout.levels):
        if (new := if_any(unseen.rows & fitted_rows(structure, values, rows)[1])) is not None:
            level = level_in(as_factor(values[key]), int(new.argmax()))
            raise InputError(
                f"The data changed between passes: {structure.variables[key].text!r} gained "
                f"{level!r}."
            )


def _bind(layout: Layout, request: Request, chunk: Any) -> Block | None:
    frame, recipe = Frame(chunk, partial=True), layout.recipe
    assert isinstance(recipe, Coded)
    if not frame.length:
        return None
    gathered = gather(recipe.structure, frame, request)
    _check_unchanged(recipe, layout, gathered)
    block = recipe.design(gathered, layout, request).source
    assert isinstance(block, Block)
    return block


def _require_names(options: Iterable[tuple[str, Any]]) -> None:
    for role, given in options:
        if not isinstance(given, str) and (np.ndim(given) or role == "cluster"):
            raise InputError(f"With streamed data, {role} must be the name of a column.")


def _may_hide_factors(structure: Structure, sample: Frame) -> bool:
    """A column without a value may yet be a factor, and so may an expression without rows."""
    if sample.length:
        return any(map(sample.is_blank, structure.columns))
    return any(
        not _is_arithmetic(node, sample)
        for variable in structure.variables.values()
        for node in walk(variable.tree)
    )


def _is_arithmetic(node: Node, sample: Frame) -> bool:
    if isinstance(node, Column):
        return sample.kind(node.name) not in ("text", "category")
    if isinstance(node, Call) and node.function == "where":
        return not any(
            isinstance(each, Constant) and is_text(each.value) for each in node.arguments
        )
    return not calls(node, "map", "astype", "dt")


def from_frames(text: str, reader: Reader, request: Request) -> Design:
    frame = Frame(reader.sample, partial=True)
    structure = read_formula(text, frame, request)
    require_streamable(request._replace(absorb=structure.absorbed))
    require_rowwise(structure, "streamed data")
    for name in request.labels:
        raise InputError(f"A fit with {name} needs data in memory, not a stream or Dask.")
    _require_names([*request.roles.items(), *(("cluster", ids) for ids in request.clusters)])
    named = columns_named(request, frame.names)
    for name in named:
        require_column(name, frame.names)
    sample, chunks = reader.select(list(dict.fromkeys(structure.columns + named)))
    frame = Frame(sample, partial=True)
    request = request._replace(progress=False)
    gathered = gather(structure, frame, request)
    found, rows = survey(gathered), 0
    if SELECTED in found and found[SELECTED].levels is not None:
        text = structure.variables[SELECTED].text
        raise InputError(f"With streamed data, write the selection as I({text} == 'its level').")
    if _may_hide_factors(structure, frame) or any(
        each.levels is not None for each in found.values()
    ):
        scanned = chunks.reduce(partial(_scan, structure, request), partial(join, merge_found))
        if not scanned or not scanned.rows:
            raise InputError("The data has no rows.")
        rows, _, found = scanned
    layout = lay_out(gathered, found, request)
    return Design(Stream(chunks, partial(_bind, layout, request), rows), layout)


def from_stream(text: str, data: Any, request: Request) -> Design:
    return from_frames(text, open_reader(data, request.progress), request)
