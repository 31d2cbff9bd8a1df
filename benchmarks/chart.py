"""Draw the README's chart from the tables of the performance page.

python -m benchmarks.chart
"""

from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parents[1] / "docs"
HEADLINES = {
    "OLS 2,000,000×20 C": "OLS with SEs, 2M×20",
    "HC3 2,000,000×20 C": "OLS with HC3, 2M×20",
    "HC1 2,000,000×20, pandas": "Formula with HC1, 2M×20",
    "2,000,000×20, 10,000 and 1,000 levels": "Two absorbed factors, 2M×20",
    "Logit 2,000,000×20 C": "Logit, 2M×20",
    "Poisson 2,000,000×20 C": "Poisson, 2M×20",
    "weibull 200,000×20": "Weibull durations, 200k×20",
    "20,000 HC3 fits of 100×5": "20,000 small OLS fits",
    "20,000 logits of 100×5": "20,000 small logits",
}


def main():
    lines = (DOCS / "performance.md").read_text().splitlines()
    rows = [[cell.strip() for cell in line.split("|")[1:]] for line in lines if line[:1] == "|"]
    found = [next(row for row in rows if row[0] == job) for job in HEADLINES]
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "fastml"}
    figure, ax = plt.subplots(figsize=(8, 3.6), layout="constrained")
    ratios = [float(row[4]) for row in found]
    bars = ax.barh(list(HEADLINES.values()), [ratio - 1 for ratio in ratios], 0.65, left=1)
    ax.bar_label(bars, [f"{row[4]}× {row[2]}" for row in found], padding=4)
    ax.set(xscale="log", xlim=(1, 8 * max(ratios)), xlabel="The peer's time over fastml's")
    ax.xaxis.set_major_formatter("{x:g}×")
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
