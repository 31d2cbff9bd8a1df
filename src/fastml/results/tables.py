"""Fits side by side, rendered by maketables."""

from collections.abc import Sequence
from typing import Any

from ..errors import InputError, suggestion
from .fit import Fit

_FORMS = {"latex": "tex", "html": "gt", "word": "docx"}
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"}
)


def _literal(text: Any) -> Any:
    return text.translate(_LATEX) if isinstance(text, str) else text


def table(fits: Fit | Sequence[Fit], form: str = "latex", **options: Any) -> Any:
    """A table with a column for each fit. Names, labels, the caption and notes stay text.

    Parameters
    ----------
    form
        "latex" or "html" gives a string, and "word" a document with a ``save(path)`` method.
    **options
        Those of ``maketables.ETable``, such as ``labels``, ``keep`` and ``caption``.

    Examples
    --------
    >>> fits = [fm.ols("lwage ~ educ", wages), fm.ols("lwage ~ educ + exper", wages, vcov="HC3")]
    >>> "HC3" in fm.table(fits, "latex")
    True
    """
    from maketables import ETable

    if form not in _FORMS:
        raise InputError(f"There is no form {form!r}. {suggestion(form, _FORMS)}")
    made = ETable([fits] if isinstance(fits, Fit) else list(fits), **options)
    if form == "latex":  # maketables escapes HTML, but takes any text for LaTeX source
        made.df = made.df.map(_literal).rename(index=_literal, columns=_literal)
        made.caption, made.notes = _literal(made.caption), _literal(made.notes)
    rendered: Any = made.make(_FORMS[form])
    return rendered.as_raw_html() if form == "html" else rendered
