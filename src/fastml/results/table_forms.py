"""A table's grid of text as plain text, Markdown, HTML, LaTeX or a Word document.

The grid is a maketables table. Its frame has a row index of (section, label) and a column index
with a level for each line of the heading. A cell may have several lines.
"""

import re
import textwrap
from collections.abc import Iterator, Sequence
from html import escape
from itertools import chain, groupby, zip_longest
from typing import Any

from ..analysis.rendering import RULE, TABLE_STYLE, html_cell

_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"}
    | {"−": "$-$"}
)
_MARKDOWN = str.maketrans({character: "\\" + character for character in "\\`*_[]<>|$&~#"})
_MINUS = re.compile(r"(?<![^\s(\[])-(?=\d)")
_STARS = re.compile(r"(?<=\d)\*+(?=\s|$)")
_CUTOFF = re.compile(r"\*+ p < ")  # which stays on one line with its number
_LEAST_NOTE_WIDTH = 60
_LONGEST_CELL, _LONGEST_LABEL = 13, 28  # characters, beyond which words go on a second line

# Columns as wide as their contents, and far enough apart for three stars.
_LATEX_STYLE = {"tab_width": None, "tabcolsep": "7pt", "data_addlinespace": "0.2ex"}

# Word's measures are points. The page is US letter with margins of an inch.
_PORTRAIT_POINTS, _LANDSCAPE_POINTS = 468, 648
_SMALLEST_TYPE, _LARGEST_TYPE = 9, 11
_EMS_PER_CHARACTER = 0.5  # a digit of Times New Roman


def _heading(grid: Any) -> list[list[str]]:
    columns = grid.df.columns
    return [list(map(str, columns.get_level_values(level))) for level in range(columns.nlevels)]


def _sections(grid: Any) -> Iterator[list[list[str]]]:
    rows = zip(grid.df.index, grid.df.to_numpy().tolist(), strict=True)
    for _, section in groupby(rows, lambda row: row[0][0]):
        yield [[str(label), *cells] for (_, label), cells in section]


def _lines(rows: Sequence[Sequence[str]]) -> list[list[str]]:
    """Rows whose cells have one line each."""
    return [
        [part.strip() for part in line]
        for row in rows
        for line in zip_longest(*(cell.split("\n") for cell in row), fillvalue="")
    ]


def as_text(grid: Any) -> str:
    def centred(cell: str, width: int) -> str:
        """Stars hang to the right of the centred number."""
        bare = _STARS.sub("", cell)
        return (" " * ((width - len(bare)) // 2) + cell).ljust(width)

    blocks = [_lines([["", *row] for row in _heading(grid)]), *map(_lines, _sections(grid))]
    labels, *columns = zip(*(row for block in blocks for row in block), strict=True)
    first = max(map(len, labels))
    widths = [max(2 * len(c) - len(_STARS.sub("", c)) for c in column) for column in columns]
    rule = "-" * (first + sum(widths) + 2 * len(widths))
    lines = [grid.caption, rule] if grid.caption else [rule]
    for block in blocks:
        for label, *cells in block:
            lines.append(
                "  ".join([label.ljust(first), *map(centred, cells, widths, strict=True)]).rstrip()
            )
        lines.append(rule)
    for note in grid.notes.splitlines():
        unbroken = _CUTOFF.sub(lambda found: found[0].replace(" ", "\0"), note)
        wrapped = textwrap.wrap(unbroken, max(len(rule), _LEAST_NOTE_WIDTH))
        lines += [line.replace("\0", " ") for line in wrapped]
    return "\n".join(lines)


def as_markdown(grid: Any) -> str:
    def literal(text: str) -> str:
        return text.translate(_MARKDOWN).replace("\n", " ")

    # Markdown has one line of heading, so the levels are joined, with the column's number first.
    *levels, numbers = _heading(grid)
    head = [
        " ".join([number, ", ".join(filter(None, parts))]).strip()
        for number, *parts in zip(numbers, *levels, strict=True)
    ]
    rows = [["", *head], *_lines([row for section in _sections(grid) for row in section])]
    rows = [list(map(literal, row)) for row in rows]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, [":".ljust(widths[0], "-"), *(f":{'-' * (w - 2)}:" for w in widths[1:])])
    body = "\n".join(f"| {' | '.join(map(str.ljust, row, widths, strict=True))} |" for row in rows)
    return "\n\n".join(filter(None, [literal(grid.caption or ""), body, literal(grid.notes)]))


def as_html(grid: Any) -> str:
    centre, left = "text-align:center;vertical-align:top", "text-align:left;vertical-align:top"
    ruled = f"border-bottom:{RULE}"
    *levels, numbers = _heading(grid)
    parts = [f'<table style="{TABLE_STYLE}">']
    if grid.caption:
        parts.append(f'<caption style="padding:0.3em">{escape(grid.caption)}</caption>')
    parts.append(f'<thead style="border-top:{RULE};{ruled}">')
    for level in [*levels, numbers]:
        spans = [html_cell("th", text, centre, len(list(run))) for text, run in groupby(level)]
        parts.append(f"<tr><th></th>{''.join(spans)}</tr>")
    parts.append("</thead>")
    for section in _sections(grid):
        parts.append(f'<tbody style="{ruled}">')
        for label, *cells in section:
            row = "".join(html_cell("td", cell, centre) for cell in cells)
            parts.append(f"<tr>{html_cell('th', label, left + ';font-weight:normal')}{row}</tr>")
        parts.append("</tbody>")
    # With no width of its own, a long note wraps and does not stretch the table.
    note = html_cell("td", grid.notes, f"{left};font-size:85%;max-width:0", len(numbers) + 1)
    return "\n".join([*parts, f"<tfoot><tr>{note}</tr></tfoot>", "</table>"])


def as_latex(grid: Any, style: Any) -> str:
    """maketables takes any text for LaTeX source, so it is escaped first."""

    def literal(text: Any) -> str:
        # After a line break, a star would be read as part of the break.
        return str(text).translate(_LATEX).replace("\n*", "\n{*}")

    def cell(text: str) -> str:
        if text[:1].isalpha() and "\n" not in text:
            text = textwrap.fill(text, _LONGEST_CELL, break_long_words=False)
        return _STARS.sub(r"\\rlap{$^{\g<0>}$}", literal(_MINUS.sub("−", text)))

    grid.df = grid.df.map(cell).rename(index=literal, columns=literal)
    grid.caption, grid.notes = grid.caption and literal(grid.caption), literal(grid.notes)
    return str(grid.make("tex", tex_style=_LATEX_STYLE | (style or {})))


def as_word(grid: Any, style: Any) -> Any:
    """Word breaks a number that does not fit its column, so the type and page are made to fit."""
    from docx.enum.section import WD_ORIENT
    from docx.shared import Pt

    style = style or {}
    grid.df = grid.df.map(lambda text: _MINUS.sub("−", text))
    rows = [*(["", *row] for row in _heading(grid)), *chain.from_iterable(_sections(grid))]
    labels, *columns = zip(*rows, strict=True)
    characters = [min(max(map(len, labels)), _LONGEST_LABEL)]
    characters += [max(len(word) for word in " ".join(column).split()) + 1 for column in columns]
    needed = _EMS_PER_CHARACTER * sum(characters)
    landscape = needed * _SMALLEST_TYPE > _PORTRAIT_POINTS
    room = _LANDSCAPE_POINTS if landscape else _PORTRAIT_POINTS
    size = max(min(int(room / needed), _LARGEST_TYPE), _SMALLEST_TYPE - 2)
    margins = {"left": 0, "right": 0, "top": 20, "bottom": 20}  # in twentieths of a point
    document = grid.make(
        "docx", docx_style={"font_size_pt": size, "cell_margins_dxa": margins} | style
    )
    page = document.sections[0]
    if landscape:
        page.orientation = WD_ORIENT.LANDSCAPE
        page.page_width, page.page_height = page.page_height, page.page_width
    page.left_margin = page.right_margin = (page.page_width - Pt(room)) // 2
    if "first_col_width" not in style:
        table = document.tables[0]
        table.autofit = False
        widths = [Pt(room * count / sum(characters)) for count in characters]
        for column, width in zip(table.columns, widths, strict=True):
            column.width = width
        for row in table.rows:
            for cell, width in zip(row.cells, widths, strict=True):
                cell.width = width * cell.grid_span
    return document
