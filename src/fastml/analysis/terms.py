"""Which of a fit's parameters belong to each term of its formula, and to each equation."""

from typing import Any, NamedTuple

from ..data.layout import Levels, TermColumns
from ..errors import InputError, listing
from .record import Spec


class LevelParameters(NamedTuple):
    """The parameters of one factor's dummies, by level. A base level has none."""

    levels: Levels
    names: dict[Any, str]


def names_of(spec: Spec, term: TermColumns) -> list[str]:
    """In a multinomial model, a term has parameters in every equation."""
    names = []
    for placed in spec.parameters.indices:
        prefix = f"{placed.index.name}:" if placed.index.name else ""
        names += [prefix + spec.layout.columns[j] for j in term.columns if j + 1 in placed.columns]
    known = set(spec.names)
    return [name for name in names if name in known]


def all_terms(spec: Spec) -> dict[str, tuple[str, ...]]:
    found = {
        f"{term.equation}:{term.name}" if term.equation else term.name: tuple(names_of(spec, term))
        for term in spec.layout.terms
    }
    return {term: names for term, names in found.items() if names}


def term_names(spec: Spec, terms: Any) -> list[str]:
    """The parameters of one term or of a list of them."""
    terms = list(terms) if isinstance(terms, list | tuple) else [terms]
    if not terms or not all(isinstance(term, str) for term in terms):
        raise InputError("term must be the name of a term of the formula, or a list of names.")
    found = [own for term in terms for own in spec.layout.terms_named(term)]
    return list(dict.fromkeys(name for term in found for name in names_of(spec, term)))


def level_parameters(spec: Spec, term: Any) -> LevelParameters | None:
    """None unless ``term`` names the dummies of one factor, perhaps times a number."""
    found = spec.layout.terms_named(term) if isinstance(term, str) else []
    with_levels = [each for each in found if each.levels]
    if len(with_levels) != 1:
        return None
    levels, names = with_levels[0].levels, names_of(spec, with_levels[0])
    if levels is None or len(names) != len(levels.coded):
        return None
    return LevelParameters(levels, dict(zip(levels.coded, names, strict=True)))


def names_before(spec: Spec, term: Any, before: Any) -> list[str]:
    """The parameters of a factor's levels that come before this one, such as an event's leads."""
    found = level_parameters(spec, term)
    if found is None:
        raise InputError("before= needs term= to name the dummies of one factor, as from i().")
    levels = found.levels.levels
    if before in levels:  # the declared order, which for text may not be the alphabet's
        earlier = set(levels[: levels.index(before)])
    else:
        try:
            earlier = {level for level in levels if not isinstance(level, str) and level < before}
        except TypeError:
            earlier = set()
    names = [name for level, name in found.names.items() if level in earlier]
    if not names:
        raise InputError(
            f"No level of {term!r} before {before!r} has a parameter. Its levels are "
            f"{listing(levels)}, with {listing(found.levels.base) or 'none'} as the base."
        )
    return names


def equations(spec: Spec) -> dict[str, tuple[str, ...]]:
    """The parameters of each index that has a name and regressors."""
    parameters, found = spec.parameters, {}
    for placed in parameters.indices:
        name = placed.index.name
        own = ["Intercept", *(spec.layout.columns[j - 1] for j in placed.columns)]
        names = {f"{name}:{column}" for column in own}.intersection(parameters.names)
        if name and names:
            found[name] = tuple(each for each in parameters.names if each in names)
    return found


def extra_names(spec: Spec) -> tuple[str, ...]:
    """The parameters beside a model's coefficients, such as a scale or the cuts between levels."""
    parameters = spec.parameters
    has_cuts = spec.family.report and spec.layout.levels  # two ordered levels have only one index
    if len(parameters.indices) < 2 and not has_cuts:
        return ()
    main = parameters.indices[0]
    ordinary = {name for names in equations(spec).values() for name in names}
    ordinary |= {"Intercept", *(spec.layout.columns[j - 1] for j in main.columns)}
    return tuple(name for name in parameters.names if name not in ordinary)
