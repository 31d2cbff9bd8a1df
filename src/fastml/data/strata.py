"""One problem's rows, for a model that compares them within strata."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._types import Array, Floats
from .block import Block, column, complete_rows
from .layout import Design


class Sample(NamedTuple):
    """One problem's rows. Of those that are ``live``, or of all if that is None, it has the strata,
    the scaled sampling weights and the frequencies. Each is None if it was not given."""

    block: Block
    live: Array | None
    strata: Array | None
    weights: Floats | None
    freq: Floats | None

    def take(self, values: Any) -> Any:
        return values if values is None or self.live is None else values[self.live]

    def field(self, name: str, default: float | None = None) -> Any:
        values = column(self.block, name, default)
        return self.take(np.broadcast_to(values, self.block.length) if values is not None else None)

    def constant_in_strata(self, values: Array) -> bool:
        assert self.strata is not None
        one = np.empty(self.strata.max() + 1, values.dtype)
        one[self.strata] = values
        return bool((one[self.strata] == values).all())

    @property
    def drawn(self) -> Floats | None:
        """How often a bootstrap drew each row's stratum, if it drew whole strata."""
        if self.strata is None or not self.block.clusters:
            return None
        codes, _, copies, _ = self.block.clusters[0]
        if copies is None or not self.constant_in_strata(self.take(codes)):
            return None
        return copies.ravel()[self.take(codes)]

    def weights_and_counts(self) -> tuple[Floats | None, Floats | None]:
        """A stratum that was drawn twice is two strata, so that is a weight and no repeated row."""
        drawn = self.drawn
        if drawn is None or self.freq is None:
            return self.weights, self.freq
        return drawn if self.weights is None else drawn * self.weights, self.freq / drawn


def sample_of(block: Block, strata: Array | None, weight_scale: float, complete: bool) -> Sample:
    """``complete`` says that every row is known to take part."""
    live = None if complete else np.flatnonzero(complete_rows(block))
    sample = Sample(block, live, None, None, None)
    weights = sample.field("weights")
    return sample._replace(
        strata=sample.take(strata),
        weights=None if weights is None else weights * weight_scale,
        freq=sample.field("freq"),
    )


def rows_of(block: Block, problem: int) -> Any:
    """Where a problem's rows lie among those that the block stores."""
    if block.bounds is None:
        return slice(None)
    own = slice(*block.bounds[problem : problem + 2])
    return own if block.order is None else block.order[own]


def problem_sample(
    design: Design, block: Block, problem: int, weight_scale: float, complete: bool
) -> Sample:
    """That of one problem of a batch."""
    strata = design.labels["strata"].codes if "strata" in design.labels else None
    if strata is not None:
        strata = (strata[problem] if strata.ndim == 2 else strata)[rows_of(block, problem)]
    own = block.alone(problem)
    clusters = [
        each if each.copies is None else each._replace(copies=whole.copies[problem : problem + 1])  # type: ignore[index]
        for each, whole in zip(own.clusters, block.clusters, strict=True)
    ]
    own = replace(own, clusters=clusters)
    return sample_of(own, strata, weight_scale, complete)
