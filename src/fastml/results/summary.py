"""The lines of a summary that say what was fitted, and to which rows."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..analysis.distributions import Test
from ..analysis.estimate import Estimate, exponentiated
from ..analysis.record import Record, Spec
from ..analysis.rendering import label_text, number
from ..analysis.terms import equations, extra_names

Facts = list[tuple[str, str]]

_MOST_NAMES = 8  # in one line
_CAUSES = {"zero weight": "with zero weight", "singletons": "in singletons"}
_ROW_OPTIONS = {
    "weights": "Weights",
    "freq": "Frequencies",
    "offset": "Offset",
    "exposure": "Exposure",
    "trials": "Trials",
    "entry": "Entry at",
    "censor_at": "Censored at",
    "observed_at": "Observed at",
}
_LOG_PARAMETERS = {
    "log_scale": "Sigma",
    "log_alpha": "Alpha",
    "log_shape": "Shape",
    "log_frailty": "Frailty variance",
}
_CENSORING = {
    "left_censored": "left censored",
    "right_censored": "right censored",
    "interval_censored": "in intervals",
}
OVERALL = "All slopes are zero"  # the name of that test


def fact(test: Test) -> tuple[str, str]:
    return test.name, test.outcome()


def some(names: Iterable[str]) -> str:
    shown = list(names)
    rest = f" and {len(shown) - _MOST_NAMES:,} more" if len(shown) > _MOST_NAMES else ""
    return ", ".join(shown[:_MOST_NAMES]) + rest


def dropped_rows(record: Record) -> dict[str, int]:
    tally = record.tally[0]
    counts = {"incomplete": tally["dropped"]}
    others = {cause: count[0] for cause, count in (record.left_out or {}).items()}
    counts["zero weight"] = tally["seen"] - tally["live"] - tally["dropped"] - sum(others.values())
    return {cause: int(count) for cause, count in (counts | others).items() if count > 0}


def count_events(record: Record, spec: Spec) -> int | None:
    """The spells that are known to have ended. None unless the outcome is a duration."""
    tally = record.tally[0]
    ended = tally["exact"] + tally["left_censored"] + tally["interval_censored"]
    is_duration = ended + tally["right_censored"] > 0 and not any(spec.parameters.in_response_units)
    return int(ended) if is_duration else None


def response_mean(record: Record, spec: Spec) -> float | None:
    """With the fit's weights. Censored times, labels and selected outcomes have none."""
    tally = record.tally[0]
    censored = count_events(record, spec) is not None and tally["exact"] < tally["nobs"]
    labelled = len(spec.layout.levels) > 2 or (spec.layout.levels and equations(spec))
    selected = any(index.name == "select" for index in spec.layout.further)
    if not spec.parameters.indices or censored or labelled or selected:
        return None
    return float(tally["response"] / tally["mass"])


def _given(value: Any) -> str:
    return "an array" if value is None else label_text(value)


def _censoring(record: Record, spec: Spec) -> Facts:
    tally, roles, events = record.tally[0], spec.layout.roles, count_events(record, spec)
    if events is not None:
        others = [f"{tally[key]:,.0f} {text}" for key, text in _CENSORING.items() if tally[key]]
        exact = f"{tally['exact']:,.0f} events" + " at known times" * bool(events > tally["exact"])
        return [("Spells", ", ".join([exact, *others]))]
    limits = [
        f"{tally[f'{side}_censored']:,.0f} {side} censored at "
        + ("their own limits" if roles[side] is None else label_text(roles[side]))
        for side in ("left", "right")
        if side in roles and roles[side] not in (-np.inf, np.inf)
    ]
    return (
        [("Censoring", ", ".join([*limits, f"{tally['exact']:,.0f} uncensored"]))] if limits else []
    )


def about_rows(record: Record, spec: Spec) -> Facts:
    layout, nobs, facts = spec.layout, int(record.tally["nobs"][0]), []
    if nobs:  # a user's own derivatives need not say
        facts.append(("Observations", f"{nobs:,}"))
    if dropped := dropped_rows(record):
        counts = [f"{count:,} {_CAUSES.get(cause, cause)}" for cause, count in dropped.items()]
        facts.append(("Rows dropped", ", ".join(counts)))
    is_binary = len(layout.levels) == 2 and len(spec.parameters.indices) == 1
    if is_binary and not equations(spec) and not extra_names(spec):  # a choice lists its levels
        facts.append(("Outcome", "1 is {1}, 0 is {0}".format(*map(label_text, layout.levels))))
    facts += _censoring(record, spec)
    facts += [
        (title, _given(layout.roles[role]))
        for role, title in _ROW_OPTIONS.items()
        if role in layout.roles
    ]
    if layout.absorbed:
        # With few rows to a level, a likelihood's estimates may be biased, so it says how many.
        sizes = []
        for name, effect in zip(layout.absorbed, record.effects, strict=True):
            count = len(effect.values)
            each = f", {nobs / count:,.1f} rows each" if record.search else ""
            sizes.append(f"{name} ({count:,} levels{each})")
        facts.append(("Absorbed", ", ".join(sizes)))
    if spec.endog:
        instruments = layout.columns[layout.main_width : layout.main_width + layout.instruments]
        facts += [("Instrumented", some(spec.endog)), ("Instruments", some(instruments))]
    return facts


def natural_scales(extras: Mapping[str, Estimate[Any]]) -> Facts:
    """Parameters that are estimated as logarithms, on their own scales."""
    facts = []
    for name, log in extras.items():
        if name in _LOG_PARAMETERS:
            own = exponentiated(log)
            interval = f"{100 * own.level:g}% interval {number(own.lower)} to {number(own.upper)}"
            facts.append((_LOG_PARAMETERS[name], f"{number(own.estimate)} ({interval})"))
    return facts
