"""Reading a fit that ``fit.save`` wrote."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn, cast

from ..analysis.record import Record, Spec
from ..covariance.base import CovarianceType
from ..covariance.kinds import kind_from
from ..errors import InputError
from ..families.catalog import family_from
from ..families.family import Family
from ..families.layout import parameters_of, plain_parameters
from ..habits import explained
from ..results.archive import as_path, damaged, read_archive
from ..results.encoding import decode
from ..results.saving import with_own_formula
from ..results.schema import result_class, stored_records
from .custom import CUSTOM
from .single_index import single_index

Functions = Mapping[str, Callable[..., Any]]


@dataclass(frozen=True)
class SavedCovariance(CovarianceType):
    """What a finished fit needs to know of a user's kind of covariance."""

    label: str
    robust: bool


@explained
def load(path: str | os.PathLike[str], *, functions: Functions | None = None) -> Any:
    """Read a fit that ``fit.save`` wrote, in this release or an earlier one.

    The fit prints, tests and predicts as it did. Loading and using it runs no code from the file.

    Parameters
    ----------
    functions
        Your own functions that the formula calls, by name. A ``single_index`` model's are "mean"
        and "loglik". A fit that lacks one still prints and tests, and says so when it needs it.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "wages.fastml")
    ...     fm.ols("lwage ~ educ", wages).save(path)
    ...     fit = fm.load(path)
    >>> fit.predict({"educ": [12]}).round(2)
    array([1.58])
    """
    functions = {} if functions is None else functions
    if not isinstance(functions, Mapping) or not all(map(callable, functions.values())):
        raise InputError("functions must be a dictionary of functions by name: {'f': f}.")
    file = as_path(path)
    document, arrays = read_archive(file)
    try:
        records = stored_records(document["formula"] is True)
        parts = {key: decode(value, arrays, records) for key, value in document["fit"].items()}
        spec = _spec(parts, document["formula"], functions)
        _check_shapes(parts["estimates"], spec)
        return result_class(document["result"])(parts["estimates"], spec)
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise damaged(file) from error


def _spec(parts: Mapping[str, Any], formula: bool, functions: Functions) -> Spec:
    family = _family(parts["family"], functions)
    layout, names = parts["layout"], tuple(parts["names"])
    if formula:
        from ..formula.saving import with_functions

        layout = with_own_formula(layout, partial(with_functions, functions=functions))
    parameters = parameters_of(family, layout) if family.indices else plain_parameters(names)
    if parameters.names != names:
        raise ValueError("the names are not those of the model")
    return Spec(
        family=family,
        layout=layout,
        parameters=parameters,
        kind=_kind(parts),
        use_t=parts["use_t"],
        title=parts["title"],
        endog=tuple(parts["endog"]),
    )


def _kind(parts: Mapping[str, Any]) -> CovarianceType | None:
    if parts["covariance_recipe"] is not None:
        return kind_from(parts["covariance_recipe"])
    label = parts["covariance_label"]
    return None if label is None else SavedCovariance(label, parts["covariance_is_robust"])


def _family(origin: list[Any], functions: Functions) -> Family:
    if origin[0] == "single index":
        return _single_index(functions, *origin[1:])
    return CUSTOM if origin[0] == "custom" else family_from(origin)


def _lacking(name: str, *arguments: Any, **keywords: Any) -> NoReturn:
    raise InputError(
        f"This needs the model's {name} function, which is not saved with a fit. Pass it when "
        f"loading: fastml.load(path, functions={{{name!r}: ...}})."
    )


def _single_index(
    functions: Functions, name: str, outcome: str, extra: Any, columns: Any, has_mean: bool
) -> Family:
    loglik, mean = (functions.get(key, partial(_lacking, key)) for key in ("loglik", "mean"))
    options: Any = {"outcome": outcome, "extra": extra, "columns": columns}
    estimator = single_index(loglik, name=name, mean=mean if has_mean else None, **options)
    return cast(Family, estimator._model.family)


def _check_shapes(record: Record, spec: Spec) -> None:
    """The kernels trust the shapes of the arrays that they are given."""
    named, working = len(spec.names), spec.parameters.size
    expected = [
        *((array, (named,)) for array in (record.params, record.se, record.kept)),
        (record.theta, (working,)),
        (record.jacobian, (named, working)),
        (record.covariance.matrix, (working, working)),
        (record.tally, ()),
    ]
    if columns := record.columns:
        width = 1 + len(spec.layout.columns) - spec.layout.instruments
        expected += [
            (columns.whitener, (width, width)),
            *((array, (width + 1,)) for array in columns.basis),
            *((array, (working,)) for array in (columns.used, columns.origin)),
            (columns.ill_conditioned, ()),
        ]
    if any(array.shape != (1, *shape) for array, shape in expected):
        raise ValueError("an array does not have the shape of the model")
