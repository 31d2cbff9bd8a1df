"""A first stage as a regression of its own: its description, and how it reads new rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from .._kernels.passes.rowwise import expand
from .._kernels.tiles.scaling import plain_basis
from ..data.layout import Bound, Layout, Recipe, Wanted
from ..data.matrices import Columns
from ..families.layout import parameters_of
from .record import Spec


class FromStructure(NamedTuple):
    """The recipe that picks a first stage's columns from those of the whole formula."""

    layout: Layout
    regressors: list[int]
    response: int

    def bind(self, data: Sequence[Any], wanted: Wanted, layout: Layout) -> Bound:
        whole = wanted._replace(instruments=True, response=wanted.only_fitted)
        bound = self.layout.recipe.bind(data, whole, self.layout)
        block = bound.block
        columns = expand(block.rows, 0, block.length, plain_basis(block.rows.width))
        fields = {name: values for name, values in block.fields.items() if name != "offset"}
        fields |= {"response": columns[self.response]} if wanted.response else {}
        terms = [[columns[self.regressors].T]]
        return bound._replace(block=replace(block, terms=terms, fields=fields))

    def select(self, given: Any, layout: Layout) -> tuple[str, ...]:
        return layout.select(given)


def instrument_columns(spec: Spec) -> list[int]:
    """The positions of the exogenous regressors and of the excluded instruments."""
    main, columns = spec.layout.main_width, spec.layout.columns
    return [j for j, name in enumerate(columns) if j >= main or name not in spec.endog]


def first_stage_spec(spec: Spec, name: str) -> Spec:
    whole, regressors = spec.layout, instrument_columns(spec)
    recipe: Recipe = FromStructure(whole, regressors, whole.columns.index(name))
    layout = replace(
        whole,
        columns=tuple(whole.columns[j] for j in regressors),
        response=name,
        roles={role: given for role, given in whole.roles.items() if role != "offset"},
        recipe=Columns(len(regressors), None) if isinstance(whole.recipe, Columns) else recipe,
        instruments=0,
        terms=(),
        dropped=None,
    )
    parameters = parameters_of(spec.family, layout)
    return spec._replace(layout=layout, parameters=parameters, title="First stage", endog=())
