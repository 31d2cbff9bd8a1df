"""What a likelihood is made of: its kernel, its indices, its start and its means."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from .._kernels.families.family import Family as Kernel
from .._kernels.families.family import LeastSquares
from .._types import Flags, Floats
from ..errors import FastmlError
from .means import Mean, identity

MAIN = "main"


class Index(NamedTuple):
    """A linear function of some regressors, on which a row's likelihood depends.

    ``regressors`` is MAIN for those of the formula or of X, the name of the option that gives
    others, or None. An index without any is one extra parameter, called ``name``. The parameters
    of another are ``name:term``, or just the terms if it has no name.

    ``units`` says that the kernel measures the index as it does the shifted and scaled response,
    or as the log of a spread of that. A "profiled" ``constant`` cancels from the likelihood, and
    so is not estimated. With its own ``kernel``, the index's rank is judged on the rows that this
    kernel's ``prepare`` leaves their weight. An index ``saturates`` if it sets a chance, so that
    the information on its coefficients fades only as they run off.
    """

    name: str = ""
    regressors: str | None = None
    units: Literal["own", "response", "log response"] = "own"
    constant: Literal["as given", "profiled"] = "as given"
    kernel: Kernel | None = None
    saturates: bool = False


class Setup(NamedTuple):
    """What a family may use to choose its start, for a batch of problems.

    ``theta`` has the least-squares fit of the kernel's working response in the first index, and
    zeros in the others; ``variance`` is that fit's residual variance. ``slices`` says where each
    index lies in theta. Its first entry there is its mean over the rows, if it has a constant.

    ``derivatives(theta)`` evaluates the likelihood. ``climb(theta, free, tol)`` maximises it over
    the parameters marked free, and gives theta and the log-likelihood. Both may use a sample;
    ``climb`` uses all the rows with ``whole=True``, and thins a large sample to ``about`` rows.
    """

    theta: Floats
    variance: Floats
    tally: Any
    sums: Floats
    slices: tuple[slice, ...]
    derivatives: Callable[[Floats], Any]
    response_scale: Floats  # by which ``variance`` is scaled, if the first index is
    climb: Callable[..., tuple[Floats, Floats]]

    def with_constants(self, *constants: Any) -> Floats:
        """The least-squares start, with these values of the indices after the first."""
        theta = self.theta.copy()
        for where, constant in zip(self.slices[1:], constants, strict=True):
            theta[:, where.start] = constant
        return theta


class Report(Protocol):
    """A smooth map from the indices' coefficients to the parameters that users see.

    Arrays have a leading axis of problems.
    """

    def names(self, names: tuple[str, ...]) -> tuple[str, ...]: ...

    def reported(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """The parameters, and their derivatives in the coefficients."""

    def coefficients(self, reported: Floats) -> Floats:
        """The inverse map. It raises InputError outside its domain."""

    def bend(self, reported: Floats, score: Floats) -> Any:
        """The sum over the coefficients of each one's score times its Hessian in the parameters."""


@dataclass(frozen=True, eq=False)
class Family:
    """A likelihood, or least squares.

    ``refused`` marks, from the kernel's own sums, the problems that can have no maximum, and
    ``refusal`` gives one's error. When parameters run off in the search, ``explain`` takes their
    names and signs, and gives the error or None for the general one.
    """

    title: str
    kernel: Kernel
    means: Mapping[str, Mean] = field(default_factory=lambda: {"mean": identity})
    indices: tuple[Index, ...] = (Index(regressors=MAIN),)
    start: Callable[[Setup], Floats] | None = None
    report: Report | None = None
    refused: Callable[[Floats], Flags] | None = None
    refusal: Callable[[Floats], FastmlError] | None = None
    explain: Callable[[Mapping[str, int]], FastmlError | None] | None = None
    # From the sums, a typical row's information, where that depends on the outcome's unit.
    row_information: Callable[[Floats], Floats] | None = None
    chances: tuple[str, ...] = ()  # the means whose intervals are made in their log odds
    several_peaks: bool = False  # whether ``start`` chooses one, so a sample must not move it on
    law: str | None = None  # of a location-scale model's error
    has_spread: bool = False  # whether its second index runs off if the first fits exactly
    pseudo: bool = False  # whether non-integer outcomes make it a pseudo-likelihood
    checked: bool = False  # whether its derivatives are the user's, and so need checking
    contains: tuple[str, ...] = ()  # the families that are special cases of it
    origin: tuple[Any, ...] = ()  # the name and plain arguments that rebuild it, for saving
    boundary: str | None = None  # a parameter that is on its boundary in those that lack it


LEAST_SQUARES = Family(
    "Least squares",
    LeastSquares(),
    indices=(Index("", MAIN, "response"),),
    origin=("least squares",),
)
SAMPLE_MEAN = Family(
    "Least squares",
    LeastSquares(),
    indices=(Index("mean", None, "response"),),
    origin=("sample mean",),
)
