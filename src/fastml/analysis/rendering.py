"""A small table of numbers, with facts above it, as text or HTML."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any, NamedTuple

import numpy as np

_MOST_ROWS = 40  # of a table without names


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


def _cell(title: str, value: Any) -> str:
    if title == "p" and np.isfinite(value):
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    return f"{value:.2f}" if title in ("t", "z") and abs(value) < 1e6 else number(value)


class Table(NamedTuple):
    names: Sequence[str] | None
    columns: Mapping[str, Any]
    title: str = ""
    facts: Sequence[tuple[str, str]] = ()
    notes: Sequence[str] = ()

    def _rows(self) -> list[list[str]]:
        count = len(next(iter(self.columns.values())))
        shown: Sequence[int | None] = range(count)
        if self.names is None and count > _MOST_ROWS:
            shown = [*range(5), None, *range(count - 5, count)]
        return [["", *self.columns]] + [
            ["..."] * (1 + len(self.columns))
            if i is None
            else [
                self.names[i] if self.names else str(i) * (count > 1),
                *(_cell(title, values[i]) for title, values in self.columns.items()),
            ]
            for i in shown
        ]

    def text(self) -> str:
        rows = self._rows()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
            for row in rows
        ]
        if not self.title:
            return "\n".join(lines)
        label = max(len(name) for name, _ in self.facts)
        facts = [f"{name:<{label}}  {value}" for name, value in self.facts]
        rule = "-" * len(lines[0])
        return "\n".join([self.title, *facts, rule, lines[0], rule, *lines[1:], rule, *self.notes])

    def html(self) -> str:
        def line(cells: Sequence[str], tag: str, style: str = "right") -> str:
            rest = "".join(
                f'<{tag} style="text-align:{style}">{escape(c)}</{tag}>' for c in cells[1:]
            )
            return f'<tr><th style="text-align:left">{escape(cells[0])}</th>{rest}</tr>'

        head, *rows = self._rows()
        facts = "".join(line(fact, "td", "left") for fact in self.facts)
        above = f"<strong>{escape(self.title)}</strong><table>{facts}</table>" if self.title else ""
        body = "".join(line(row, "td") for row in rows)
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        table = f"<table><thead>{line(head, 'th')}</thead><tbody>{body}</tbody></table>"
        return f"<div>{above}{table}{notes}</div>"
