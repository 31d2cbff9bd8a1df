"""Linear restrictions on the parameters, read from text."""

import re
from collections.abc import Sequence

import numpy as np

from .._types import Floats
from ..errors import InputError, suggestion


def parse_restrictions(text: str, names: Sequence[str]) -> tuple[Floats, Floats]:
    """R and q from text such as "a = b, 2 * c = 1". Names are taken as they are written."""
    from formulaic.errors import FormulaicError
    from formulaic.utils.constraints import LinearConstraints

    aliases = {name: f"_{j}_" for j, name in enumerate(names)}
    longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    pattern = rf"`({longest_first})`|(?<![\w.])({longest_first})(?![\w.])"
    coded = re.sub(pattern, lambda found: aliases[found[1] or found[2]], text)
    coded = re.sub(
        r"(?<![\w.])[\d.]+[eE][-+]?\d+",
        lambda found: np.format_float_positional(float(found[0])),
        coded,
    )
    for word in re.findall(r"(?<![\w.])[^\W\d][^\s=,+*/-]*", re.sub(r"_\d+_", " ", coded)):
        raise InputError(f"The fit has no parameter {word!r}. {suggestion(word, names)}")
    try:
        parsed = LinearConstraints.from_spec(coded, list(aliases.values()))
    except (FormulaicError, RuntimeError, ValueError, SyntaxError) as error:
        raise InputError(
            f"Cannot read {text!r} as linear restrictions, such as 'a = b, 2 * c = 1'."
        ) from error
    return np.asarray(parsed.constraint_matrix, float), np.asarray(parsed.constraint_values, float)
