"""Time the runners of a race in turn, and compare their answers."""

import importlib
import time

from threadpoolctl import threadpool_info

import fastml as fm

from .races.common import disagreement
from .suites.measures import best_time, show

TURN = 0.2  # seconds of calls
SLOW = 0.8  # seconds: a call this long varies little, and gets a single turn
SETTLE = 0.2  # seconds for which a peer's BLAS or OpenMP threads spin after its call


def kernels_in_use():
    libraries = {
        f"{each['internal_api']} {each['version']} on {each.get('architecture', 'its own choice')}"
        f" with {each['num_threads']} threads"
        for each in threadpool_info()
        if each["user_api"] == "blas"
    }
    return "; ".join([f"fastml {fm.__version__} on {fm.instruction_set()}", *sorted(libraries)])


def best_times(runners):
    """Each runner's best time and its answer. After a warm-up call they take turns, twice."""
    times, answers = [float("inf")] * len(runners), [None] * len(runners)
    for turn in range(2):
        for place, runner in enumerate(runners):
            if turn == 0:
                answers[place] = runner()
            elif times[place] > SLOW:
                continue
            times[place] = min(times[place], best_time(runner, TURN)[0])
            if place > 0:
                time.sleep(SETTLE)
    return times, answers


def run(race):
    """One row of the table, and whether the answers agree."""
    (ours, *theirs), (result, *answers) = best_times([race.ours, *race.peers.values()])
    times = {name: seconds * race.scale for name, seconds in zip(race.peers, theirs, strict=True)}
    gaps = {
        name: disagreement(result, answer) if race.tolerance else 0
        for name, answer in zip(race.peers, answers, strict=True)
    }
    agreeing = [name for name in times if gaps[name] <= (race.tolerance or 0)]
    name = min(agreeing or times, key=times.get)
    ratio = times[name] / ours
    target = "" if race.target is None else f"{round(race.target, 2):g}"
    if race.target and ratio < race.target:
        target += " (missed)"
    gap = f"{gaps[name]:.0e}" if race.tolerance else ""
    if not agreeing:
        gap += " (DISAGREE)"
    decimals = 2 if ratio < 3 else 1 if ratio < 30 else 0
    cells = race.name, show(ours), name, show(times[name]), f"{ratio:.{decimals}f}", target, gap
    return cells, bool(agreeing)


def results_of(group, only, with_peers):
    for race in importlib.import_module(f".races.{group}", __package__).races():
        if only not in race.name:
            continue
        if with_peers:
            yield run(race)
        else:
            yield (race.name, show(best_times([race.ours])[0][0])), True
