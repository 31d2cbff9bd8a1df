"""A small table of numbers, with facts above it, as text or HTML."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any, NamedTuple

import numpy as np

_MOST_ROWS = 40  # of a table without names, which then shows only its two ends
_END_ROWS = 5

# Styles are inline, so that the HTML needs no style sheet.
RULE = "1px solid #888"
TABLE_STYLE = "border-collapse:collapse;margin:0.4em 0;font-variant-numeric:tabular-nums"


def number(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, int | np.integer):
        return f"{value:,}"
    if not np.isfinite(value):
        return "NaN" if np.isnan(value) else str(value)
    if value and not 1e-4 <= abs(value) < 1e9:
        return f"{value:.3e}"
    return f"{value:,.2f}" if abs(value) >= 1000 else f"{value:#.5g}"


def label_text(value: object) -> str:
    """A time, a level or a group as its owner would write it: 12, not 12.000."""
    return f"{value:.10g}" if isinstance(value, float | np.floating) else str(value)


def html_cell(tag: str, text: str, style: str, span: int = 1) -> str:
    columns = f' colspan="{span}"' if span > 1 else ""
    content = escape(text).replace("\n", "<br>")
    return f'<{tag}{columns} style="padding:0.15em 0.6em;{style}">{content}</{tag}>'


def _cell(title: str, value: Any) -> str:
    if title == "p" and np.isfinite(value):
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    return f"{value:.2f}" if title in ("t", "z", "df") and abs(value) < 1e6 else number(value)


class Table(NamedTuple):
    """Columns of numbers. ``names`` and then ``labels`` say what each row is."""

    names: Sequence[str] | None
    columns: Mapping[str, Any]
    title: str = ""
    facts: Sequence[tuple[str, str]] = ()
    notes: Sequence[str] = ()
    labels: Mapping[str, Any] = {}

    def _rows(self) -> list[list[str]]:
        count = len(next(iter(self.columns.values())))
        shown: Sequence[int | None] = range(count)
        if self.names is None and count > _MOST_ROWS:
            shown = [*range(_END_ROWS), None, *range(count - _END_ROWS, count)]
        head = ["", *self.labels, *self.columns]
        return [head] + [["..."] * len(head) if i is None else self._row(i, count) for i in shown]

    def _row(self, i: int, count: int) -> list[str]:
        position = str(i) if count > 1 and not self.labels else ""
        return [
            self.names[i] if self.names else position,
            *(label_text(values[i]) for values in self.labels.values()),
            *(_cell(title, values[i]) for title, values in self.columns.items()),
        ]

    def text(self) -> str:
        rows = self._rows()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)])
            for row in rows
        ]
        if not self.title:
            return "\n".join([*lines, *self.notes])
        label = max((len(name) for name, _ in self.facts), default=0)
        facts = [f"{name:<{label}}  {value}" for name, value in self.facts]
        rule = "-" * len(lines[0])
        return "\n".join([self.title, *facts, rule, lines[0], rule, *lines[1:], rule, *self.notes])

    def html(self) -> str:
        def line(cells: Sequence[str], tag: str, style: str) -> str:
            name = html_cell("th", cells[0], "text-align:left;font-weight:normal")
            return f"<tr>{name}{''.join(html_cell(tag, cell, style) for cell in cells[1:])}</tr>"

        head, *rows = self._rows()
        facts = "".join(line(fact, "td", "text-align:left") for fact in self.facts)
        right, ruled = "text-align:right;white-space:nowrap", f"border-bottom:{RULE}"
        parts = [
            f"<strong>{escape(self.title)}</strong>" if self.title else "",
            f'<table style="{TABLE_STYLE}">{facts}</table>' if facts else "",
            f'<table style="{TABLE_STYLE};border-top:{RULE};{ruled}">',
            f'<thead style="{ruled}">{line(head, "th", right)}</thead>',
            f"<tbody>{''.join(line(row, 'td', right) for row in rows)}</tbody></table>",
            *(f'<p style="margin:0.2em 0">{escape(note)}</p>' for note in self.notes),
        ]
        return f"<div>{''.join(parts)}</div>"
