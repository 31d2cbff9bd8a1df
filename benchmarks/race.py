"""Race fastml against its peers in one run, check that the answers agree, and print the ratios.

python -m benchmarks.race [group ...] [--only TEXT] [--no-peers]
"""

import argparse
import importlib
import sys
import time
import warnings

import fastml as fm

from .races.common import disagreement
from .suites.measures import best_time, show

GROUPS = (
    "linear",
    "floor",
    "likelihoods",
    "families",
    "frames",
    "batches",
    "panels",
    "cluster",
    "intel",
)


def timed(function):
    time.sleep(0.25)  # BLAS threads spin for a while after a call, and would slow the next runner
    return best_time(function)


def run(race):
    """One row of the table, and whether the answers agree. The runners take turns, twice."""
    ours, times, gaps = [], {}, {}
    for _ in range(2):
        seconds, result = timed(race.ours)
        ours.append(seconds)
        for name, peer in race.peers.items():
            seconds, theirs = timed(peer)
            times[name] = min(seconds * race.scale, times.get(name, float("inf")))
            gaps[name] = disagreement(result, theirs) if race.tolerance else 0
    agreeing = [name for name in times if gaps[name] <= (race.tolerance or 0)]
    name = min(agreeing or times, key=times.get)
    ratio = times[name] / min(ours)
    target = "" if race.target is None else f"{round(race.target, 2):g}"
    target += " (missed)" if race.target and ratio < race.target else ""
    gap = f"{gaps[name]:.0e}" + " (DISAGREE)" * (not agreeing) if race.tolerance else ""
    cells = (
        race.name,
        show(min(ours)),
        name,
        show(times[name]),
        f"{ratio:.{2 - (ratio > 3) - (ratio > 30)}f}",
        target,
        gap,
    )
    return cells, bool(agreeing)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"of {', '.join(GROUPS)}; all by default")
    parser.add_argument("--only", default="", help="just the races with this text in their name")
    parser.add_argument("--no-peers", action="store_true", help="time fastml alone")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    print(f"fastml {fm.__version__} on {fm.instruction_set()}")
    agreed = True
    for group in args.groups or GROUPS:
        print(f"\n{group}\n\n| Job | fastml | Fastest peer | Its time | Ratio | Target | Gap |")
        print("|---|--:|---|--:|--:|--:|--:|")
        for race in importlib.import_module(f".races.{group}", __package__).races():
            if args.only in race.name:
                cells, agrees = (
                    ((race.name, show(timed(race.ours)[0])), True) if args.no_peers else run(race)
                )
                print(f"| {' | '.join(cells)} |", flush=True)
                agreed &= agrees
    return int(not agreed)


if __name__ == "__main__":
    sys.exit(main())
