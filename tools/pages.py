"""Run the code in pages of the manual, and refresh what they show of its output.

    python tools/pages.py docs/linear.md     # rewrite the page's printed output and its plots
    python tools/pages.py --only plots       # redraw the plots of every page

A page's ``python`` blocks run in turn, in one namespace. A ``text`` block straight after one holds
what it prints. Images in ``plots/`` straight after either are the last figures that it drew.
"""

import argparse
import contextlib
import io
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PLOT = r"!\[[^\]]*\]\(((?:docs/)?plots/[^)]+)\)"
EXAMPLE = re.compile(
    rf"```python\n(?P<code>.*?)```(?:\n\n```text\n(?P<shown>.*?)```)?(?P<plots>(?:\n+{PLOT})*)",
    re.S,
)
DOTS_PER_INCH = 110  # matplotlib's default figure then fills the manual's column


@dataclass(frozen=True)
class Example:
    """One block of code: what the page shows of it, and what it really did."""

    shown: str | None
    shown_span: tuple[int, int]
    printed: str
    figures: dict[Path, Figure]


def run(page: Path) -> list[Example]:
    """Run a page's code in an empty folder."""
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try:
            with contextlib.chdir(folder):
                return [run_block(page, block, names) for block in EXAMPLE.finditer(text)]
        finally:
            plt.close("all")


def run_block(page: Path, block: re.Match, names: dict) -> Example:
    line = block.string.count("\n", 0, block.start("code"))
    # The blank lines make a traceback point into the page.
    code = compile("\n" * line + block["code"], page, "exec")
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(code, names)
    paths = [page.parent / path for path in re.findall(PLOT, block["plots"])]
    drawn = [plt.figure(number) for number in plt.get_fignums()]
    if len(drawn) < len(paths):
        raise ValueError(f"{page}:{line}: {len(paths)} plots are shown, but {len(drawn)} drawn")
    if paths:
        plt.close("all")
    return Example(
        shown=block["shown"],
        shown_span=block.span("shown"),
        printed=output.getvalue(),
        figures=dict(zip(paths, drawn[len(drawn) - len(paths) :], strict=True)),
    )


def refresh_text(page: Path, examples: list[Example]) -> None:
    text = page.read_text(encoding="utf-8")
    for example in reversed(examples):
        if example.shown is not None:
            start, end = example.shown_span
            text = text[:start] + example.printed + text[end:]
    page.write_text(text, encoding="utf-8", newline="\n")


def redraw_plots(examples: list[Example]) -> None:
    for example in examples:
        for path, figure in example.figures.items():
            path.parent.mkdir(exist_ok=True)
            figure.savefig(path, dpi=DOTS_PER_INCH, bbox_inches="tight")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("pages", nargs="*", type=Path, default=PAGES, help="default: all")
    parser.add_argument("--only", choices=["text", "plots"])
    options = parser.parse_args()
    plt.switch_backend("Agg")
    for page in map(Path.resolve, options.pages):
        print(page.name, flush=True)
        examples = run(page)
        if options.only != "plots":
            refresh_text(page, examples)
        if options.only != "text":
            redraw_plots(examples)


if __name__ == "__main__":
    main()
