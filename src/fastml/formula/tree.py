"""The syntax tree of an expression in a formula.

A tree is made of columns, constants, calls of the functions that fastml knows, and opaque calls of
the user's own. Fitting replaces whatever is learned from the rows by constants, so the tree that a
fit keeps gives each row's value from that row alone, apart from lags.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from .._types import Array

SHIFTS = ("lag", "lead", "diff")


class Column(NamedTuple):
    name: str


class Constant(NamedTuple):
    value: Any


class Call(NamedTuple):
    """``function`` names a row-wise function, a learned transform or one of the ``SHIFTS``."""

    function: str
    arguments: tuple[Node, ...]
    keywords: tuple[tuple[str, Node], ...] = ()


class OnlyFor(NamedTuple):
    """The data that a function was fitted on, if its value in a row depends on the other rows."""

    checksum: int
    length: int
    rows: Array | None  # as packed bits; None if it saw them all


class Opaque(NamedTuple):
    """A call that fastml cannot see into. ``function`` is None if a loaded fit was not given it."""

    name: str
    function: Callable[..., Any] | None
    arguments: tuple[Node, ...]
    keywords: tuple[tuple[str, Node], ...] = ()
    rowwise: bool = False  # it is a ufunc, or has passed the test on parts of the data
    only_for: OnlyFor | None = None
    state: dict[str, Any] | None = None  # of a stateful transform written for formulaic


Node = Column | Constant | Call | Opaque


def children(node: Node) -> tuple[Node, ...]:
    if isinstance(node, Column | Constant):
        return ()
    return (*node.arguments, *(value for _, value in node.keywords))


def with_children(node: Call | Opaque, change: Callable[[Node], Node]) -> Call | Opaque:
    return node._replace(
        arguments=tuple(map(change, node.arguments)),
        keywords=tuple((name, change(value)) for name, value in node.keywords),
    )


def walk(node: Node) -> Iterator[Node]:
    yield node
    for child in children(node):
        yield from walk(child)


def columns_of(node: Node) -> list[str]:
    """The names of the columns that it reads, in order of appearance."""
    return list(dict.fromkeys(each.name for each in walk(node) if isinstance(each, Column)))


def calls(node: Node, *functions: str) -> bool:
    """Whether one of these functions is called anywhere in it."""
    return any(isinstance(each, Call) and each.function in functions for each in walk(node))


def call(function: str, *arguments: Any, **keywords: Any) -> Call:
    """A call, with any argument that is not a node made a constant."""

    def as_node(value: Any) -> Node:
        return value if isinstance(value, Node) else Constant(value)

    named = tuple((name, as_node(value)) for name, value in keywords.items())
    return Call(function, tuple(map(as_node, arguments)), named)
