"""Writing a fit to a file. estimators/loading.py reads it."""

from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version

from ..analysis.first_stages import FromStructure
from ..analysis.record import Record, Spec
from ..covariance.kinds import recipe_of
from ..data.layout import Layout
from ..data.matrices import Columns
from ..errors import InputError
from .archive import as_path, write_archive
from .encoding import encode
from .schema import RESULTS, result_class, stored_records


def with_own_formula(layout: Layout, change: Callable[[Layout], Layout]) -> Layout:
    """Change the layout that holds the formula, which for a first stage is the whole model's."""
    recipe = layout.recipe
    if isinstance(recipe, FromStructure):
        return replace(layout, recipe=recipe._replace(layout=change(recipe.layout)))
    return change(layout)


def save(result: type, record: Record, spec: Spec, path: object) -> None:
    kinds = {result_class(kind): kind for kind in RESULTS}
    if result not in kinds or not spec.family.origin:
        raise InputError(f"A {result.__name__} of {spec.family.title!r} cannot be saved.")
    layout, formula = spec.layout, not isinstance(spec.layout.recipe, Columns)
    if formula:
        from ..formula.saving import without_functions

        layout = with_own_formula(layout, without_functions)
    fit = {
        "family": list(spec.family.origin),
        "title": spec.title,
        "names": list(spec.names),
        "endog": list(spec.endog),
        "use_t": spec.use_t,
        "covariance_label": spec.kind.label if spec.kind else None,
        "covariance_is_robust": spec.kind.robust if spec.kind else None,
        "covariance_recipe": recipe_of(spec.kind) if spec.kind else None,
        "layout": layout,
        "estimates": record,
    }
    values, arrays = encode(list(fit.values()), stored_records(formula))
    head = {"release": version("fastml"), "result": kinds[result], "formula": formula}
    write_archive(as_path(path), head | {"fit": dict(zip(fit, values, strict=True))}, arrays)
