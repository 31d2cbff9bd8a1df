"""Fits side by side, as a table for a paper.

maketables assembles the heading, the rows of absorbed effects and the statistics. The rows of
estimates are chosen, ordered, labelled and rounded here.
"""

import inspect
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized, ValuesView
from typing import TYPE_CHECKING, Any, Literal, overload

from ..errors import InputError, listing
from ..habits import check_choice, unknown_option
from .batch import Batch
from .outcomes import Outcomes
from .table_columns import STATISTICS, Column, column_of
from .table_forms import as_html, as_latex, as_markdown, as_text, as_word
from .table_rows import MOST_DIGITS, estimate_and_error, label_of, matching, stars

if TYPE_CHECKING:
    from docx.document import Document

_FORMS = ("latex", "html", "word", "text", "markdown")
_STYLES = ("tex_style", "docx_style", "gt_style", "typst_style")
_CUTOFFS = (0.01, 0.05, 0.1)
_MOST_COLUMNS = 50


@overload
def table(fits: object, form: Literal["word"], **options: Any) -> Document: ...
@overload
def table(
    fits: object, form: Literal["latex", "html", "text", "markdown"] = "latex", **options: Any
) -> str: ...
def table(fits: object, form: str = "latex", **options: Any) -> Any:
    """A table with a column for each fit. Names, labels, the caption and notes stay text.

    Parameters
    ----------
    fits
        A fit, a bootstrap or an estimate such as margins; or a list of them; or a dictionary
        or a batch, whose keys head the columns.
    form
        "latex", "html", "text" or "markdown" gives a string, and "word" a document with a
        ``save(path)`` method.
    keep, drop, order
        Names of rows or of terms. What is neither is read as a regular expression.
    labels
        A dictionary of labels for variables, rows and responses.
    digits
        The significant digits of an estimate, 3 by default. Its error has the same decimals, and
        both get more where the error would otherwise show fewer than ``digits - 1``.
    signif_code
        The p-values below which an estimate earns stars, or an empty list for no stars.
    model_stats
        The keys of the statistics to show, such as ``["N", "r2", "mean"]``.
    **options
        The others of ``maketables.ETable``, such as ``caption``, ``notes`` and ``coef_fmt``.

    Examples
    --------
    >>> fits = [fm.ols("lwage ~ educ", wages), fm.ols("lwage ~ educ + exper", wages, vcov="HC3")]
    >>> "HC3" in fm.table(fits, "latex")
    True
    """
    _check_options(options)
    if hasattr(form, "se"):
        raise InputError("Pass the fits as one list: table([first, second]).")
    check_choice("form", form, _FORMS)
    options = {key: value for key, value in options.items() if value is not None}
    styles = {key: options.pop(key, None) for key in _STYLES}
    if isinstance(fits, Batch):
        fits = _members(fits)
    if isinstance(fits, Mapping) and not isinstance(fits, Outcomes):  # whose keys are there already
        options.setdefault("model_heads", list(map(str, fits)))
    grid = _grid([column_of(result) for result in _results(fits)], options)
    if form == "latex":
        return as_latex(grid, styles["tex_style"])
    if form == "word":
        return as_word(grid, styles["docx_style"])
    if form == "html" and styles["gt_style"]:
        return grid.make("gt", gt_style=styles["gt_style"]).as_raw_html()
    return {"html": as_html, "text": as_text, "markdown": as_markdown}[form](grid)


def _check_options(options: Mapping[str, Any]) -> None:
    try:
        from maketables import ETable, MTable
    except ImportError as error:
        raise ImportError("Tables need maketables, which the 'tables' extra installs.") from error

    known = {*inspect.signature(ETable).parameters, *inspect.signature(MTable).parameters, "form"}
    known -= {"models", "df", "kwargs", "rgroup_display"}
    for key in options.keys() - known:
        raise unknown_option("table", key, known)
    mappings = ["labels", "felabels", "model_stats_labels", "custom_model_stats", *_STYLES]
    kinds = dict.fromkeys(mappings, Mapping)
    for key, kind in (kinds | dict.fromkeys(["caption", "tab_label", "notes"], str)).items():
        if options.get(key) is not None and not isinstance(options[key], kind):
            raise InputError(f"{key} must be {'text' if kind is str else 'a dictionary'}.")
    if not all(isinstance(name, str) for name in options.get("labels") or ()):
        raise InputError("The keys of labels must be names.")
    digits = options.get("digits")
    least = 0 if options.get("coef_fmt") else 1  # with coef_fmt, it counts decimals
    if digits is not None and digits not in range(least, MOST_DIGITS + 1):
        raise InputError(f"digits must be a whole number from 1 to {MOST_DIGITS}, not {digits!r}.")


def _members(batch: Batch) -> dict[Any, Any]:
    if len(batch) > _MOST_COLUMNS:
        raise InputError(f"A table takes at most {_MOST_COLUMNS} fits of a batch. Slice it first.")
    keys = range(len(batch)) if batch.keys is None else batch.keys.tolist()
    if failed := [key for key, ok in zip(keys, batch.ok, strict=True) if not ok]:
        raise InputError(f"There is no fit for {listing(failed)}. Pass batch[batch.ok].")
    return dict(zip(keys, batch, strict=True))


def _results(fits: Any) -> list[Any]:
    if isinstance(fits, Mapping):
        fits = fits.values()
    several = isinstance(fits, list | tuple | ValuesView | Iterator)
    results: list[Any] = []
    for result in fits if several else [fits]:
        results += result.to_list() if hasattr(result, "to_list") else [result]  # as pyfixest's
    if not results:
        raise InputError("A table needs at least one fit.")
    return results


def _cutoffs(given: Any) -> list[float]:
    cutoffs = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(cutoff, float) and 0 < cutoff < 1 for cutoff in cutoffs):
        raise InputError("signif_code must be p-values, such as [0.01, 0.05, 0.1], or [].")
    return sorted(cutoffs)


def _check_lengths(options: Mapping[str, Any], count: int) -> None:
    """A row that is too short would put its values under the wrong fits."""
    for name, row in options.get("custom_model_stats", {}).items():
        if isinstance(row, str) or not isinstance(row, Sized) or len(row) != count:
            raise InputError(f"{name!r} needs a list with an entry for each of the {count} fits.")


def _grid(models: list[Any], options: dict[str, Any]) -> Any:
    import pandas as pd
    from maketables import get_extractor

    _check_lengths(options, len(models))
    cutoffs = _cutoffs(options.get("signif_code", _CUTOFFS))
    columns = [
        model if isinstance(model, Column) else Column(get_extractor(model).coef_table(model))
        for model in models
    ]
    grid = _assembled(models, options, cutoffs)
    frame = grid.df.astype(object).fillna("").map(str)
    for j, model in enumerate(models):
        if (
            isinstance(model, Column) and "model" not in model.statistics
        ):  # it does not know its model
            frame.iloc[frame.index.get_level_values(0) == "fe", j] = ""
    frame = frame.replace("-", "")  # maketables' mark for a statistic that a model lacks
    if "coef_fmt" in options:
        by_name = _assembled(models, options | {"labels": {}}, cutoffs).df.loc["coef"]
        cells = [by_name.iloc[:, j].to_dict() for j in range(len(models))]
    else:
        cells = [_cells(column, int(options.get("digits", 3)), cutoffs) for column in columns]
        if "notes" not in options or options["notes"] == "":
            grid.notes = _note(cutoffs)
    index, rows = [], []
    for section, label, name in _rows(columns, options):
        index.append((section, label))
        rows.append([own.get(name, "") for own in cells])
    estimates = pd.DataFrame(rows, pd.MultiIndex.from_tuples(index), frame.columns)
    grid.df = pd.concat([estimates, frame[frame.index.get_level_values(0) != "coef"]])
    return grid


def _assembled(models: list[Any], options: Mapping[str, Any], cutoffs: list[float]) -> Any:
    """maketables' table, with every coefficient."""
    from maketables import ETable

    class Table(ETable):
        DEFAULT_FE_MARKER = ("Yes", "No")

    own = {"keep", "drop", "order", "exact_match", "signif_code"}
    passed = {key: value for key, value in options.items() if key not in own}
    if "coef_fmt" not in options:
        passed.pop("digits", None)
    elif cutoffs:
        passed["signif_code"] = cutoffs
    else:
        passed["coef_fmt"] = options["coef_fmt"].replace("*", "")
    labels = options.get("labels", {})
    absorbed = [name for model in models if isinstance(model, Column) for name in model.absorbed]
    effects = {name: f"{label_of(name, labels, '')} effects" for name in absorbed}
    passed |= {
        "cat_template": "",
        "felabels": effects | dict(options.get("felabels", {})),
        "model_stats": _statistics(models, options.get("model_stats"), ETable.DEFAULT_STAT_LABELS),
        "model_stats_labels": STATISTICS | dict(options.get("model_stats_labels", {})),
    }
    try:
        with warnings.catch_warnings():  # pandas 2 warns when maketables joins an empty section
            warnings.filterwarnings("ignore", "The behavior of DataFrame concatenation")
            return Table(models, **passed)
    except (ValueError, TypeError, KeyError, IndexError, AttributeError) as error:
        raise InputError(f"maketables cannot use these options: {error}") from error


def _statistics(models: list[Any], wanted: Any, others: Iterable[str]) -> list[str]:
    ours = [model for model in models if isinstance(model, Column)]
    if wanted is None:
        usual = {key for column in ours for key in column.__maketables_default_stat_keys__}
        usual |= {"N", "r2", "se_type"} if len(ours) < len(models) else set()
        return [key for key in STATISTICS if key in usual]
    keys = (
        list(wanted) if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
    )
    if len(ours) == len(models):
        for key in keys:
            check_choice("statistic", key, dict.fromkeys([*STATISTICS, *others]))
    return keys


def _cells(column: Column, digits: int, cutoffs: Sequence[float]) -> dict[str, str]:
    cells = {}
    for name, estimate, se, pvalue in column.coefficients[["b", "se", "p"]].itertuples():
        shown, error = estimate_and_error(estimate, se, digits)
        cells[name] = f"{shown}{stars(pvalue, cutoffs)}\n({error})"
    return cells


def _note(cutoffs: Sequence[float]) -> str:
    levels = [f"{'*' * count} p < {cutoff:g}" for count, cutoff in enumerate(cutoffs[::-1], 1)]
    return "Standard errors in parentheses." + (f" {', '.join(levels)}." if levels else "")


def _shown(columns: Sequence[Column], options: Mapping[str, Any]) -> list[str]:
    names = list(dict.fromkeys(name for column in columns for name in column.coefficients.index))
    terms: dict[str, list[str]] = {}
    for column in columns:
        for term, own in column.terms.items():
            terms.setdefault(term, []).extend(own)
            if factor := re.fullmatch(r"[Ci]\((\w+)(,.*)?\)", term):  # by its variable too
                terms.setdefault(factor[1], []).extend(own)

    def picked(option: str) -> list[str]:
        exact = True if option == "order" else options.get("exact_match")
        return matching(option, options.get(option, []), names, terms, exact)

    intercept_last = sorted(names, key=lambda name: name.rpartition(":")[2] == "Intercept")
    no_choice = isinstance(options.get("keep", []), list) and not options.get("keep")
    dropped = set(picked("drop"))
    kept = [
        name for name in (intercept_last if no_choice else picked("keep")) if name not in dropped
    ]
    if not kept:
        raise InputError("No estimate is left to show. Check keep and drop.")
    return list(dict.fromkeys([*(name for name in picked("order") if name in kept), *kept]))


def _rows(
    columns: Sequence[Column], options: Mapping[str, Any]
) -> list[tuple[str, str, str | None]]:
    """Each row's section, label and name. A further equation has a heading, which has no name."""
    labels = options.get("labels", {})
    template = options.get("cat_template", "{variable} = {value}")
    equations = {name: own for column in columns for name, own in column.equations.items()}
    extras = {name for column in columns for name in column.extras}
    stems = {name: stem for column in columns for name, stem in column.stems.items()}
    sections: dict[str, list[tuple[str, str | None]]] = {"main": []}
    for name in sorted(_shown(columns, options), key=extras.__contains__):
        if name in equations and name not in extras:
            equation = equations[name]
            term = name if name in labels else name.removeprefix(f"{equation}:")
            heading = f"{labels.get(equation, equation)}:"
            rows = sections.setdefault(f"equation {equation}", [(heading, None)])
        else:
            term, rows = name, sections.setdefault("extra" if name in extras else "main", [])
        stem = term if name in labels else stems.get(term, term)
        rows.append((label_of(stem, labels, template) + term.removeprefix(stem), name))
    return [(section, *row) for section, rows in sections.items() for row in rows]
