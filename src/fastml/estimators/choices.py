"""Outcomes with several levels."""

from collections.abc import Hashable
from functools import partial
from typing import Any, Unpack

from ..data.layout import Layout
from ..errors import InputError, suggestion
from ..families import choices
from ..families.family import Family
from ..results.glm import ChoiceFit
from .likelihood import model_of
from .options import LikelihoodOptions
from .pipeline import estimator
from .plan import Plan, make_plan


def _labels(layout: Layout) -> tuple[str, ...]:
    return tuple(map(str, layout.levels))


def _multinomial(base: Any, layout: Layout) -> Family:
    levels = list(layout.levels)
    if base is not None and not (isinstance(base, Hashable) and base in levels):
        raise InputError(f"The response has no level {base!r}. {suggestion(base, levels)}")
    return choices.multinomial(_labels(layout), 0 if base is None else levels.index(base))


def _ordered(law: str, layout: Layout) -> Family:
    if not layout.intercept:
        raise InputError("The cuts take the intercept's place. Leave out '0 +' and '- 1'.")
    return choices.ordered(law, _labels(layout))


_OLOGIT = model_of("ologit", partial(_ordered, "logistic"), ChoiceFit)
_OPROBIT = model_of("oprobit", partial(_ordered, "normal"), ChoiceFit)


def _with_constant(y: Any, options: LikelihoodOptions) -> LikelihoodOptions:
    """The cuts hold a constant, whatever a caller's ``intercept`` says."""
    return options if isinstance(y, str) else {**options, "intercept": True}


@estimator
def mlogit(
    y: Any, X: Any = None, *, base: Any = None, **options: Unpack[LikelihoodOptions]
) -> Plan[ChoiceFit]:
    """The multinomial logit: a level's chance is proportional to exp of its own index.

    Parameters
    ----------
    y, X
        A formula and its data, or a response and a matrix. The response holds labels or numbers.
    base
        The level whose index is 0. By default it is the first in declared or sorted order.
    **options
        As for ``logit``, but for ``offset``.

    Examples
    --------
    >>> fm.mlogit("kidslt6 ~ age", mroz[mroz.kidslt6 < 3]).names
    ('1:Intercept', '1:age', '2:Intercept', '2:age')
    """
    if options.get("offset") is not None:
        raise InputError("mlogit takes no offset, as it has an index for each level. Use clogit.")
    model = model_of("mlogit", partial(_multinomial, base), ChoiceFit)
    return make_plan(model, y, X, options, outcome="levels")


@estimator
def ologit(y: Any, X: Any = None, **options: Unpack[LikelihoodOptions]) -> Plan[ChoiceFit]:
    """An ordered outcome with P(y <= level j) = 1 / (1 + exp(index - cut j)).

    The response holds numbers, or is a categorical in the order meant. The cuts take the place of
    an intercept, so X should have no constant column. The arguments are those of ``logit``.

    Examples
    --------
    >>> fm.ologit("kidslt6 ~ age", mroz).names
    ('age', 'cut1', 'cut2', 'cut3')
    """
    return make_plan(_OLOGIT, y, X, _with_constant(y, options), outcome="ordered")


@estimator
def oprobit(y: Any, X: Any = None, **options: Unpack[LikelihoodOptions]) -> Plan[ChoiceFit]:
    """An ordered outcome with P(y <= level j) = Phi(cut j - index). Arguments as for ``ologit``.

    Examples
    --------
    >>> fm.oprobit("kidslt6 ~ age", mroz).levels
    (0, 1, 2, 3)
    """
    return make_plan(_OPROBIT, y, X, _with_constant(y, options), outcome="ordered")
