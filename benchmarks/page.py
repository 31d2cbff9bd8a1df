"""The races' tables in docs/performance.md. Each follows a comment that names its group."""

import re
from pathlib import Path
from typing import NamedTuple

PAGE = Path(__file__).parents[1] / "docs/performance.md"
HEADER = (
    "| Job | fastml | Fastest peer | Its time | Ratio | Target | Gap |\n"
    "|---|--:|---|--:|--:|--:|--:|"
)
TABLE = r"<!-- race: {} -->\n((?:\|.*\n)*)"


class Result(NamedTuple):
    job: str
    peer: str
    ratio: float


def markdown_row(cells):
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def write_table(group, rows):
    """Replace the group's table, or add a section for it at the end of the page."""
    table = "\n".join([f"<!-- race: {group} -->", HEADER, *rows, ""])
    text, found = re.subn(TABLE.format(group), lambda _: table, PAGE.read_text("utf-8"))
    PAGE.write_text(text if found else f"{text}\n## Group `{group}`\n\n{table}", "utf-8")


def read_results():
    results = []
    for table in re.findall(TABLE.format(r"\w+"), PAGE.read_text("utf-8")):
        for line in table.splitlines()[2:]:
            job, _, peer, _, ratio, *_ = line.removeprefix("| ").removesuffix(" |").split(" | ")
            results.append(Result(job.replace(r"\|", "|"), peer, float(ratio)))
    return results
