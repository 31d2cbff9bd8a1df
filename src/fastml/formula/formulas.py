"""The formula interface: from a parsed formula and a frame to a block of rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from .._types import Array, Flags
from ..data.block import Block, Operand, Term, check_width, complete_rows
from ..data.frames import Frame, Numbers, as_frame
from ..data.ids import Codes, Grouping, cross, encode_array, groupings, plain_keys
from ..data.layout import Design, Layout, Request, drops, factor_fields, remember
from ..data.roles import Gatherer
from ..data.values import check_indexes
from ..errors import InputError, suggestion
from .coding import Factor, Part, expand_terms, positions, refuse_lookalikes
from .expressions import Categorical, Several, Value
from .parsing import Structure, parse_formula

_HEAD = 16384  # rows in which every level usually turns up


class Evaluated(NamedTuple):
    """A frame's expressions and row options, before any factor is coded."""

    values: dict[str, Value]
    rows: Gatherer
    absorbed: list[list[Codes]]


class Found(NamedTuple):
    """What the rows show of an expression: its levels, or the suffixes of its columns."""

    levels: tuple[Any, ...] | None = None
    ordered: bool = False
    contrasts: Any = None
    suffixes: tuple[str, ...] = ()
    declared: tuple[Any, ...] = ()


def _complete(values: Sequence[Value], rows: Gatherer, length: int) -> Flags:
    """Which of the first rows have every value and a weight."""
    terms: list[Term] = [[v.values] for v in values if not isinstance(v, Categorical)]
    return complete_rows(Block(terms, rows.fields, length, drop=True))


def _absorbed_labels(structure: Structure, name: str, frame: Frame, fitting: bool) -> Codes:
    expression = structure.expressions[name]
    if expression.code is None:
        return frame.labels(name)
    value = expression.evaluate(frame, fitting)
    if isinstance(value, Several):
        raise InputError(f"{name!r} cannot be absorbed: it has several columns.")
    return value.labels if isinstance(value, Categorical) else encode_array(value.dense())


def _note_gaps(value: Value, name: str, rows: Gatherer) -> None:
    if isinstance(value, Numbers):
        rows.exclude(value.absent, name)
    elif isinstance(value, Categorical) and rows.length and value.labels.codes.min() < 0:
        rows.exclude(value.labels.codes < 0, name)


def evaluate(
    structure: Structure, frame: Frame, rows: Gatherer, fitting: bool, response: bool
) -> Evaluated:
    """Evaluate every expression. Stateful ones learn from the rows that the fit will use."""
    used = [*structure.terms, *(structure.instruments if fitting else ())]
    names = dict.fromkeys([structure.response] * response + [n for term in used for n in term])
    expressions = [structure.expressions[name] for name in names]
    absorbed = []
    for term in structure.absorbed:
        absorbed.append([_absorbed_labels(structure, name, frame, fitting) for name in term])
        for name, labels in zip(term, absorbed[-1], strict=True):
            _note_gaps(Categorical(labels), name, rows)
    learning = [each for each in expressions if each.stateful and fitting]
    values: dict[str, Value] = {}
    for each in expressions:
        if each.text == structure.response and each.code is None:
            values[each.text] = frame.numbers(each.text)
        elif each not in learning:
            values[each.text] = each.evaluate(frame, fitting)
    for name, value in values.items():
        _note_gaps(value, name, rows)
    if learning:
        inputs = [each.inputs(frame) for each in learning]
        for each, given in zip(learning, inputs, strict=True):
            rows.exclude(each.gaps(given, frame.length), each.text)
        keep = _complete(list(values.values()), rows, frame.length)
        if not keep.any():
            raise InputError("No rows are left once those with missing values are dropped.")
        for each, given in zip(learning, inputs, strict=True):
            each.learn(given, _repeated(keep, rows))
            values[each.text] = each.compute(given, frame.length, True, keep)
    if response:
        outcome = values[structure.response]
        if not isinstance(outcome, Numbers):
            raise InputError(f"The response {structure.response!r} must be one column of numbers.")
        rows.fields["response"] = outcome.values
    return Evaluated(values, rows, absorbed)


def _repeated(keep: Flags, rows: Gatherer) -> Array:
    """The rows kept, each as often as its frequency says."""
    if "freq" not in rows.fields:
        return keep
    counts = np.broadcast_to(Numbers(rows.fields["freq"]).dense(), keep.shape)[keep]
    if counts.sum() > 1e8:
        raise InputError(
            "Transforms that learn from the data take frequencies up to 100,000,000 in all. "
            "Compute the transformed column beforehand."
        )
    return np.repeat(np.flatnonzero(keep), counts.astype(np.int64))


def survey(evaluated: Evaluated) -> dict[str, Found]:
    """The levels that occur in complete rows."""
    values, rows = evaluated.values, evaluated.rows
    factors = {name: v for name, v in values.items() if isinstance(v, Categorical)}
    found = {
        name: Found(suffixes=value.suffixes if isinstance(value, Several) else ())
        for name, value in values.items()
    }
    present: dict[str, Flags] = {}
    for length in sorted({min(_HEAD, rows.length), rows.length}) if factors else ():
        keep = _complete(list(values.values()), rows, length)
        for name, value in factors.items():
            present[name] = np.zeros(len(value.labels.keys), bool)
            present[name][value.labels.codes[:length][keep]] = True
        if all(flags.all() for flags in present.values()):
            break
    for name, value in factors.items():
        labels = value.labels
        check_width(int(present[name].sum()) - 1, _many_levels(name))
        levels = tuple(plain_keys(labels.keys[present[name]]))
        declared = value.levels or (plain_keys(labels.keys) if labels.ordered else ())
        if value.levels:
            positions(labels._replace(codes=labels.codes[: len(keep)][keep]), declared, name, True)
        found[name] = Found(levels, bool(declared), value.contrasts, declared=tuple(declared))
    return found


def _many_levels(name: str) -> str:
    return f"{name!r} has too many levels for dummies; absorb it, as in 'y ~ x | {name}'."


def merge_found(first: dict[str, Found], second: dict[str, Found]) -> dict[str, Found]:
    merged = {}
    for name, a in first.items():
        b = second[name]
        if a.levels is None:
            a = b
        elif b.levels is not None:
            a = a._replace(
                levels=tuple(dict.fromkeys(a.levels + b.levels)),
                declared=tuple(dict.fromkeys(a.declared + b.declared)),
            )
            check_width(len(a.levels or ()) - 1, _many_levels(name))
        merged[name] = a
    return merged


def _factor(name: str, found: Found) -> Factor:
    levels = set(found.levels or ())
    if found.ordered:
        return Factor(tuple(level for level in found.declared if level in levels), found.contrasts)
    try:
        return Factor(tuple(sorted(levels)), found.contrasts)
    except TypeError:
        raise InputError(f"{name!r} mixes text with other values. Give it one type.") from None


@dataclass(frozen=True)
class Coded:
    """The recipe for a formula: ``parts`` are the model's terms, ``extra`` the instruments'."""

    structure: Structure
    factors: dict[str, Factor]
    parts: tuple[Part, ...]
    extra: tuple[Part, ...]
    origins: tuple[Part, ...]  # of each of the model's columns

    def terms(self, values: Mapping[str, Value], fitting: bool) -> list[Term]:
        def operand(name: str, reduced: bool) -> Operand:
            value = values[name]
            if name in self.factors and isinstance(value, Numbers):
                value = Categorical(encode_array(value.dense()))  # all missing, or unknown levels
            if name not in self.factors and isinstance(value, Categorical):
                raise InputError(f"{name!r} held numbers in the fitted rows, and here it does not.")
            if not isinstance(value, Categorical):
                return value.values
            factor = self.factors[name]
            place = positions(value.labels, factor.levels, name, not fitting)
            return value.labels.codes, factor.coding(place, reduced)

        parts = self.parts + self.extra if fitting else self.parts
        return [[operand(*each) for each in part] for part in parts]

    def assemble(
        self, evaluated: Evaluated, ids: Sequence[Codes], request: Request
    ) -> tuple[Block, list[Grouping]]:
        """The rows of a fit, and their absorbed factors."""
        rows = evaluated.rows
        absorbed = [cross(term) for term in evaluated.absorbed]
        block = Block(
            self.terms(evaluated.values, True),
            rows.fields,
            rows.length,
            drop=rows.drop,
            factors=factor_fields(absorbed),
            clusters=groupings(ids),
            threads=request.threads,
            progress=request.progress,
        )
        return block, absorbed

    def bind(
        self, data: Sequence[Any], roles: Mapping[str, Any], response: bool, absorb: Any
    ) -> tuple[Block, list[list[Codes]]]:
        if absorb is not None:
            raise InputError("With a formula, the absorbed factors come from the frame.")
        if len(data) != 1:
            raise InputError("This fit is to a formula, so pass one frame.")
        check_indexes({"the frame": data[0], **roles})
        frame = as_frame(data[0])
        rows = Gatherer(frame.length, True, frame)
        rows.add_all(roles)
        values, _, absorbed = evaluate(self.structure, frame, rows, False, response)
        return Block(self.terms(values, False), rows.fields, rows.length, drop=True), absorbed

    def select(self, given: Any, layout: Layout) -> tuple[str, ...]:
        """The columns with one of these names, or whose term is or uses one."""
        wanted = {str(key).replace(" ", ""): key for key in np.atleast_1d(given).tolist()}
        known, chosen = set(), []
        for name, part in zip(layout.columns, self.origins, strict=False):
            texts = [text for text, _ in part]
            variables = [
                c for text in texts for c in self.structure.expressions[text].columns.values()
            ]
            handles = {key.replace(" ", "") for key in (name, ":".join(texts), *texts, *variables)}
            known |= handles
            chosen += [name] * bool(handles & wanted.keys())
        for key in wanted.keys() - known:
            raise InputError(
                f"The formula has no regressor {wanted[key]!r}. {suggestion(key, sorted(known))}"
            )
        if not chosen:
            raise InputError("endog names no variable. Without one, use fastml.ols.")
        return tuple(chosen)


def gather(structure: Structure, frame: Frame, request: Request) -> tuple[Evaluated, list[Codes]]:
    """A frame's values and its cluster ids, under one mask."""
    rows = Gatherer(frame.length, drops(request.missing, True), frame)
    rows.add_all(request.roles)
    ids = rows.all_labels(request.clusters, "cluster")
    return evaluate(structure, frame, rows, True, True), ids


def lay_out(structure: Structure, found: Mapping[str, Found], request: Request) -> Layout:
    factors = {name: _factor(name, f) for name, f in found.items() if f.levels is not None}
    for name, factor in factors.items():
        if structure.expressions[name].code is None and not found[name].ordered:
            refuse_lookalikes(name, factor.levels)
    constant = structure.intercept or bool(structure.absorbed)

    def names(name: str, reduced: bool) -> list[str]:
        if name in factors:
            return factors[name].names(name, reduced)
        return [f"{name}[{suffix}]" for suffix in found[name].suffixes] or [name]

    if any(not factor.levels for factor in factors.values()):
        raise InputError("No rows are left once those with missing values are dropped.")
    own = list(expand_terms(structure.terms, factors, constant))
    both = list(expand_terms(structure.terms + structure.instruments, factors, constant))
    choices = {part: [names(*each) for each in part] for part in both}
    widths = {part: prod(map(len, choices[part])) for part in both}
    check_width(sum(widths.values()), "Absorb the factors with many levels: 'y ~ x | factor'.")
    parts = tuple(part for part in own if widths[part])
    extra = tuple(part for part in both[len(own) :] if widths[part])
    columns = [
        ":".join(reversed(each)) for part in parts + extra for each in product(*choices[part][::-1])
    ]
    if not parts and not constant:
        raise InputError("The model has no columns.")
    return Layout(
        columns,
        constant,
        structure.response,
        remember(request.roles),
        Coded(structure, factors, parts, extra, tuple(p for p in parts for _ in range(widths[p]))),
        sum(widths[part] for part in extra),
        [":".join(term) for term in structure.absorbed],
    )


def read_formula(text: str, columns: Any, request: Request) -> Structure:
    if request.intercept is not None or request.names is not None:
        raise InputError(
            "A formula gives its own names and intercept ('y ~ 0 + x' has none), so names= and "
            "intercept= are for arrays."
        )
    return parse_formula(text, columns, request.absorb, request.instruments)


def require_rowwise(structure: Structure, where: str) -> None:
    for each in structure.expressions.values():
        if not each.rowwise:
            raise InputError(
                f"{each.text!r} may need its whole column, which {where} does not allow. Compute "
                "it beforehand, or write it with arithmetic and NumPy's element-wise functions."
            )


def from_formula(text: str, data: Any, request: Request) -> Design:
    others = {
        f"the ids in position {i}": ids for i, ids in enumerate([*request.clusters, *request.by])
    }
    check_indexes({"the frame": data, **request.roles, **others})
    frame = as_frame(data)
    if not frame.length:
        raise InputError("The data has no rows.")
    structure = read_formula(text, frame.columns, request)
    if request.by:
        require_rowwise(structure, "a fit by group")
    evaluated, ids = gather(structure, frame, request)
    groups = evaluated.rows.all_labels(request.by, "by")
    layout = lay_out(structure, survey(evaluated), request)
    assert isinstance(layout.recipe, Coded)
    block, absorbed = layout.recipe.assemble(evaluated, ids, request)
    return Design(block, layout, absorbed, groups)
