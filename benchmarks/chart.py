"""Draw the README's chart from the tables of the performance page.

python -m benchmarks.chart

It shows the headline jobs, and every other job at which a peer is faster.
"""

import matplotlib.pyplot as plt

from .page import PAGE, read_results

HEADLINES = {
    "OLS 2,000,000×20 C": "OLS with SEs, 2M×20",
    "HC3 2,000,000×20 C": "OLS with HC3, 2M×20",
    "HC1 2,000,000×20, pandas": "Formula with HC1, 2M×20",
    "ols, and random firms": "OLS, 3 absorbed factors, 1M rows",
    "poisson, gravity": "Gravity Poisson, 1M rows",
    "cox 1,000,000×10, tied": "Cox, 1M×10",
    "mlogit, 5 classes, 1,000,000×10": "Multinomial logit, 1M×10",
    "Logit 2,000,000×20 C": "Logit, 2M×20",
    "Poisson 2,000,000×20 C": "Poisson, 2M×20",
    "Poisson 1,000,000×10 and factors of 10, 50 and 500 levels": "Poisson with 3 factors, 1M rows",
    "Logit 500,000×1,000, 10 nonzeros a row": "Sparse logit, 500k×1,000",
    "OLS 50,000×1,000": "OLS with SEs, 50k×1,000",
    "Logit 200,000×300": "Logit with SEs, 200k×300",
    "weibull 200,000×20": "Weibull durations, 200k×20",
    "20,000 HC3 fits of 100×5": "20,000 small OLS fits",
    "20,000 logits of 100×5": "20,000 small logits",
}
# These are yardsticks that the tables compare with, not other ways to do the job.
NOT_PEERS = ("fastml", "one read")
AHEAD, BEHIND = "tab:blue", "tab:red"


def shown(results):
    """Each job's result against its fastest peer, for the headlines and the losses."""
    closest = {}
    for result in sorted(results, key=lambda result: -result.ratio):
        if not result.peer.startswith(NOT_PEERS):
            closest[result.job] = result
    chosen = [each for each in closest.values() if each.job in HEADLINES or each.ratio < 1]
    return sorted(chosen, key=lambda result: result.ratio)


def main():
    results = shown(read_results())
    ratios = [result.ratio for result in results]
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "fastml"}
    figure, ax = plt.subplots(figsize=(8, 1 + 0.28 * len(results)), layout="constrained")
    jobs = [HEADLINES.get(result.job, result.job) for result in results]
    colours = [BEHIND if ratio < 1 else AHEAD for ratio in ratios]
    ax.barh(jobs, [ratio - 1 for ratio in ratios], 0.65, left=1, color=colours)
    for place, (_, peer, ratio) in enumerate(results):
        label = f"{ratio:g}× {peer}" + (" (fastml is slower)" if ratio < 1 else "")
        ax.annotate(label, (max(ratio, 1), place), (4, 0), textcoords="offset points", va="center")
    ax.axvline(1, color="black", linewidth=0.8)
    limits = 0.8 * min(*ratios, 1), 12 * max(ratios)
    ax.set(xscale="log", xlim=limits, xlabel="The fastest peer's time over fastml's")
    ax.xaxis.set_major_formatter("{x:g}×")
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(PAGE.with_name("speed.svg"), metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
