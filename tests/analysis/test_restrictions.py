"""Restrictions read from text."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import close

import fastml as fm
from fastml.analysis.restrictions import parse_list, parse_restrictions

pytestmark = pytest.mark.once
ODD = ["0", "1e3", "a b", "a", "b", "a-b", "I(x ** 2)", "g[T.1,5]", "t[-1]:a", "2:a", "x`y", "é%"]


def rows(text, names=("a", "b", "c")):
    return np.column_stack(parse_restrictions(text, names)).tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a = b = 0", [[1, 0, 0, 0], [0, 1, 0, 0]]),
        ("a = -1", [[1, 0, 0, -1]]),
        ("a == -b; c", [[1, 1, 0, 0], [0, 0, 1, 0]]),
        ("a = 1_000", [[1, 0, 0, 1000]]),
        ("-(a - 2*b)/4 = .5e1 - c*-2", [[-0.25, 0.5, -2, 5]]),
        ("a - b - c\n1 = a,", [[1, -1, -1, 0], [-1, 0, 0, -1]]),
    ],
)
def test_grammar(text, expected):
    assert rows(text) == expected


def test_a_number_is_a_number_unless_it_is_quoted():
    assert rows("`0` = 1", ["0", "1"]) == [[1, 0, 1]]
    assert rows("'0' = `1`", ["0", "1"]) == [[1, -1, 0]]
    assert parse_list(["1"], ["0", "1"])[0].tolist() == [[0, 1]]
    with pytest.raises(fm.InputError, match="Quote a name"):
        rows("0 = 1", ["0", "1"])


@pytest.mark.parametrize("name", ["a b", "I(x ** 2)", "g[T.1,5]", "t[-1]:a", "2:a", "x`y", "é%"])
def test_odd_names_need_no_quotes(name):
    assert rows(f"2*{name}=-3", ODD) == [[2 * (own == name) for own in ODD] + [-3]]


def test_code_may_be_spaced_as_it_was_typed():
    assert rows("I(x**2)", ODD) == rows("I(x ** 2)", ODD)


@given(st.lists(st.floats(-1e6, 1e6).filter(bool), min_size=len(ODD) + 1, max_size=len(ODD) + 1))
def test_what_is_written_is_read(numbers):
    left = " + ".join(f"{weight} * `{name}`" for weight, name in zip(numbers, ODD, strict=False))
    close(rows(f"{left} = {numbers[-1]}", ODD), [numbers])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a * b = 1", "not linear"),
        ("a ** 2", "not linear"),
        ("1 / a", "not linear"),
        ("a = 1/0", "divides by zero"),
        ("a = 1e999", "finite"),
        ("a > 0", "equalities"),
        ("a = ", "at its end"),
        ("b a", "at 'a'"),
        ("2a = 1", r"2 \* a"),
        ("a = a", "no parameter"),
        ("a-b = 0", "Quote each name"),
        ("g = 0", "term='g'"),
        ("`z z` = 0", "no parameter 'z z'"),
        ("", "no restriction"),
        ("(" * 999 + "a", "nested"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(fm.InputError, match=message):
        rows(text, ODD)
