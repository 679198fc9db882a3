"""Formulas over what is known when a kernel is launched.

A launch plan is made of these: the conditions that pick a variant, the grid and the arguments.
They read and print as Python, such as `size(0) <= shape(a, 0)`, but are data: only the operators
and the leaves listed here exist.
"""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any, NamedTuple

from pumice.language.python import syntax

# Each leaf, and the types of its arguments. A `str` is the name of a kernel's parameter.
LEAVES: dict[str, tuple[type, ...]] = {
    "number": (int,),
    "scalar": (str,),  # the value of a scalar argument
    "shape": (str, int),
    "stride": (str, int),  # in elements
    "address": (str,),  # of the element whose indices are all 0
    "span": (str,),  # how many elements lie from the lowest one to the highest
    "apart": (str, str),  # whether two arrays have no byte in common
    "size": (int,),  # of a launch by size
    "grid": (int,),  # of a launch by blocks
    "shared_bytes": (),
}


class Operator(NamedTuple):
    syntax: type[ast.AST]
    precedence: int
    function: Callable[[Any, Any], Any]


OPERATORS = {
    "or": Operator(ast.Or, 1, operator.or_),
    "and": Operator(ast.And, 2, operator.and_),
    "<=": Operator(ast.LtE, 3, operator.le),
    "==": Operator(ast.Eq, 3, operator.eq),
    "+": Operator(ast.Add, 4, operator.add),
    "-": Operator(ast.Sub, 4, operator.sub),
    "*": Operator(ast.Mult, 5, operator.mul),
    "//": Operator(ast.FloorDiv, 5, operator.floordiv),
    "%": Operator(ast.Mod, 5, operator.mod),
}
_SYMBOLS = {known.syntax: symbol for symbol, known in OPERATORS.items()}


@dataclass(frozen=True)
class Formula:
    """A leaf with its arguments, or an operator with two formulas."""

    head: str
    args: tuple[Any, ...]

    def __add__(self, other: Formula | int) -> Formula:
        return self if other == 0 else binary("+", self, other)

    def __mul__(self, other: Formula | int) -> Formula:
        return self if other == 1 else binary("*", self, other)

    def __floordiv__(self, other: Formula | int) -> Formula:
        return self if other == 1 else binary("//", self, other)

    def ceil_divide(self, divisor: int) -> Formula:
        return (self + (divisor - 1)) // divisor

    def at_most(self, other: Formula | int) -> Formula:
        return binary("<=", self, other)

    def at_least(self, other: Formula | int) -> Formula:
        return binary("<=", other, self)

    def equals(self, other: Formula | int) -> Formula:
        return binary("==", self, other)

    def multiple_of(self, factor: int) -> Formula:
        return binary("%", self, factor).equals(0)

    def negated(self) -> Formula:
        """Return the opposite of a condition that is made of inequalities."""
        left, right = self.args
        if self.head == "<=":
            return (right + 1).at_most(left)
        return binary({"and": "or", "or": "and"}[self.head], left.negated(), right.negated())

    @property
    def is_condition(self) -> bool:
        return self.head in ("or", "and", "<=", "==", "apart")

    def leaves(self) -> Iterator[Formula]:
        if self.head in LEAVES:
            yield self
        else:
            for argument in self.args:
                yield from argument.leaves()

    def parameters(self) -> set[str]:
        """The names of the kernel's parameters that this formula speaks of."""
        return {name for part in self.leaves() for name in part.args if isinstance(name, str)}

    def evaluate(self, value_of: Callable[[Formula], Any]) -> Any:
        """Apply the operators to whatever `value_of` gives for the leaves."""
        if self.head in LEAVES:
            return value_of(self)
        return OPERATORS[self.head].function(*(part.evaluate(value_of) for part in self.args))

    def render(self, spell: Callable[[Formula], str], precedence: int = 0) -> str:
        """Python text, with the leaves as `spell` writes them."""
        if self.head in LEAVES:
            return spell(self)
        own = OPERATORS[self.head].precedence
        left, right = self.args
        text = f"{left.render(spell, own)} {self.head} {right.render(spell, own + 1)}"
        return text if own >= precedence else f"({text})"

    def __str__(self) -> str:
        return self.render(_spell)


def _spell(part: Formula) -> str:
    arguments = ", ".join(map(str, part.args))
    return arguments if part.head in ("number", "scalar") else f"{part.head}({arguments})"


def leaf(head: str, *args: str | int) -> Formula:
    if tuple(map(type, args)) != LEAVES.get(head):
        raise ValueError(f"`{head}{args}` is not something that a launch knows")
    return Formula(head, args)


def binary(symbol: str, left: Formula | int, right: Formula | int) -> Formula:
    operands = tuple(leaf("number", x) if isinstance(x, int) else x for x in (left, right))
    if any(x.is_condition != (symbol in ("or", "and")) for x in operands):
        raise ValueError(f"`{symbol}` cannot join {operands[0]} and {operands[1]}")
    return Formula(symbol, operands)


def chain(symbol: str, parts: list[Formula]) -> Formula:
    return reduce(lambda left, right: binary(symbol, left, right), parts)


@lru_cache(maxsize=4096)
def parse(text: str) -> Formula:
    """The formula that prints as `text`, or a `ValueError`."""
    try:
        return _read(syntax.parse(text, mode="eval").body)
    except (SyntaxError, KeyError):
        raise ValueError(f"{text!r} is not a launch formula") from None


def _read(node: ast.expr) -> Formula:
    match node:
        case ast.Name(name):
            return leaf("scalar", name)
        case ast.Call(ast.Name(head), args, []):
            return leaf(
                head, *(x.id if isinstance(x, ast.Name) else ast.literal_eval(x) for x in args)
            )
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
            return binary(_SYMBOLS[type(op)], _read(left), _read(right))
        case ast.BoolOp(op, parts):
            return chain(_SYMBOLS[type(op)], list(map(_read, parts)))
        case _:
            return leaf("number", ast.literal_eval(node))
