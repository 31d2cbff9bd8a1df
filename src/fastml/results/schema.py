"""The records in a saved fit: their names and fields in the file, and the classes they stand for.

The names in the file never change. If a class moves or is renamed, change its path here. If an
attribute is renamed, write its field as "name_in_file=attribute". A new field needs a default, or
must be filled in on loading, because earlier files lack it. docs/saving.md describes each record.
"""

import importlib
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from .._types import Array
from .encoding import Stored


class Entry(NamedTuple):
    """``path`` leads from the package to a class or to a structured dtype."""

    name: str
    path: str
    fields: str

    @property
    def attributes(self) -> dict[str, str]:
        """The attribute that each field of the file holds."""
        pairs = (field.partition("=") for field in self.fields.split())
        return {field: attribute or field for field, _, attribute in pairs}

    @property
    def kind(self) -> Any:
        module, _, name = self.path.rpartition(".")
        return getattr(importlib.import_module(f"..{module}", __package__), name)


# The class of each kind of result. Like the paths, they are looked up only when they are needed.
RESULTS = {
    "least squares": "results.linear.LinearFit",
    "instrumental variables": "results.instrumental.IVFit",
    "likelihood": "results.likelihood.LikelihoodFit",
    "custom": "results.likelihood.CustomFit",
    "newton": "results.likelihood.NewtonFit",
    "outcome": "results.glm.OutcomeFit",
    "glm": "results.glm.GlmFit",
    "choice": "results.glm.ChoiceFit",
    "selection": "results.glm.HeckmanFit",
    "tobit": "results.tobit.TobitFit",
    "duration": "results.duration.DurationFit",
    "cox": "results.cox.CoxFit",
    "conditional logit": "results.conditional.ConditionalFit",
    "first stage": "results.instrumental.FirstStageFit",
}

RECORDS = (
    Entry("estimates", "analysis.record.Record",
          "status params se kept theta jacobian covariance df_resid tally digest fault columns "
          "search separated left_out blamed instruments total effects baseline"),
    Entry("covariance", "covariance.base.Covariance",
          "matrix df n_clusters undefined undefined_rows rounding coefficient_df lags"),
    Entry("working columns", "analysis.record.Columns",
          "basis whitener ill_conditioned used origin spans sampled within_strata"),
    Entry("basis", "_kernels.tiles.scaling.Basis", "scale shift"),
    Entry("span", "analysis.record.Span", "measures relation triangle"),
    Entry("search", "analysis.record.Search", "loglik iterations trace information pseudo sums"),
    Entry("contrast", "analysis.record.Contrast", "target tested covariance df"),
    Entry("instruments", "analysis.record.Instruments",
          "kappa overid exogeneity relevance conditional reduced_form first_stages"),
    Entry("reduced form", "analysis.record.ReducedForm",
          "coefficients used rho covariance df units"),
    Entry("baseline", "analysis.baseline.Baseline",
          "stratum time log_jump own_share variance mean follow_up keys"),
    Entry("effects", "solvers.effects.record.FactorEffects",
          "keys values centres null drift partner components partner_components dropped_keys "
          "dependence mixture dropped_nulls declared"),
    Entry("tally", "_kernels.tiles.records.TALLY",
          "nobs live seen dropped gaps log_weight mass response non_integer exact left_censored "
          "right_censored interval_censored"),
    Entry("measures", "_kernels.tiles.records.MEASURES",
          "rank has_constant replaced residual total spread size condition raw_condition"),
    Entry("digest", "_kernels.tiles.records.DIGEST", "hash power"),
    Entry("fault", "_kernels.tiles.records.FAULT", "reason column count rows"),
    Entry("layout", "data.layout.Layout",
          "columns intercept response roles recipe instruments absorbed further levels labels "
          "slopes terms dropped"),
    Entry("further index", "data.layout.FurtherIndex", "name columns intercept"),
    Entry("term columns", "data.layout.TermColumns", "name equation columns variables levels"),
    Entry("levels", "data.layout.Levels", "variable levels coded"),
    Entry("dropped rows", "data.roles.Dropped", "bits length fingerprint"),
    Entry("matrix recipe", "data.matrices.Columns", "width names others"),
)  # fmt: skip

# These need pandas, which a fit to arrays must not import.
FORMULA_RECORDS = (
    Entry("formula recipe", "formula.recipe.Coded",
          "structure factors widths pieces types outcome selected_levels ids length"),
    Entry("first stage recipe", "analysis.first_stages.FromStructure",
          "layout regressors response"),
    Entry("piece", "formula.recipe.Piece", "equation term part width"),
    Entry("factor", "formula.coding.Factor", "levels base suffixes full contrasts"),
    Entry("column type", "formula.evaluation.ColumnType", "kind zone order short_type"),
    Entry("structure", "formula.parsing.Structure", "variables equations absorbed panel"),
    Entry("equation", "formula.parsing.Equation", "name terms intercept"),
    Entry("term", "formula.parsing.Term", "name variables"),
    Entry("absorbed term", "formula.parsing.Absorbed", "name factors slopes"),
    Entry("panel", "formula.panels.Panel", "unit time step"),
    Entry("variable", "formula.parsing.Variable", "text tree label"),
    Entry("column", "formula.tree.Column", "name"),
    Entry("constant", "formula.tree.Constant", "value"),
    Entry("call", "formula.tree.Call", "function arguments keywords"),
    Entry("user call", "formula.tree.Opaque",
          "name function arguments keywords rowwise only_for state"),
    Entry("fitted rows", "formula.tree.OnlyFor", "checksum length rows"),
)  # fmt: skip


def result_class(kind: str) -> Any:
    return Entry(kind, RESULTS[kind], "").kind


def _structured(dtype: np.dtype[Any]) -> Callable[..., Array]:
    """A field that the file lacks is zero."""

    def build(**columns: Array) -> Array:
        array = np.zeros(columns[str((dtype.names or ())[0])].shape, dtype)
        for name, values in columns.items():
            array[name] = values
        return array

    return build


def _stored(entry: Entry) -> Stored:
    kind, attributes = entry.kind, entry.attributes
    is_dtype = isinstance(kind, np.dtype)
    make = _structured(kind) if is_dtype else kind

    def parts(value: Any) -> dict[str, Any]:
        read = value.__getitem__ if is_dtype else value.__getattribute__
        return {field: read(attribute) for field, attribute in attributes.items()}

    def build(**fields: Any) -> Any:
        return make(**{attributes[field]: value for field, value in fields.items()})

    return Stored(entry.name, kind, parts, build)


@cache
def stored_records(formula: bool) -> Sequence[Stored]:
    return [_stored(entry) for entry in (*RECORDS, *(FORMULA_RECORDS if formula else ()))]
