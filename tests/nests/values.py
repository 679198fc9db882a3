"""Typed expressions, and how far their values may be from the debug device's.

A float product may fuse with a sum, and a maths function is the platform's own. So each expression
lists the variables and arrays that it is made from, and `tolerances` follows those lists to find
which outputs such rounding can reach.
"""

import math
from dataclasses import dataclass

import numpy as np

import pumice as pm
from pumice.language import dtypes

BOOL, INT32, INT64, FLOAT32 = dtypes.BOOL, dtypes.INT32, dtypes.INT64, dtypes.FLOAT32
ROUNDING = "rounding"
"""The source of every inexact value."""

_TOLERANCES = {2: 0.1, 4: 2e-3, 8: 1e-9}
"""By the bytes of a float, as a share of the largest number in an output."""


def kind(dtype):
    """Return "bool", "integer", "float" or "complex"."""
    if dtype in dtypes.COMPLEX:
        return "complex"
    return "integer" if dtypes.is_integer(dtype) else dtypes.KINDS[dtype]


def widened(dtype):
    """Return the type in which a sum of such numbers is usually kept."""
    if dtype.itemsize >= 4:
        return dtype
    return FLOAT32 if kind(dtype) == "float" else INT32


def ordered(dtype):
    """Return a like type whose numbers have an order and arithmetic."""
    return dtypes.UINT8 if dtype == BOOL else dtypes.COMPLEX.get(dtype, dtype)


def tolerance_of(dtype):
    """A rounding error that decides an integer or a branch can change a result by any amount."""
    is_discrete = kind(dtype) in ("bool", "integer")
    return math.inf if is_discrete else _TOLERANCES[ordered(dtype).itemsize]


@dataclass(frozen=True)
class Value:
    text: str
    dtype: np.dtype
    sources: frozenset[tuple[str, float]] = frozenset()
    """Names that it is made from, each with the tolerance that it needs if that one is inexact."""

    @staticmethod
    def named(text, dtype, name=None):
        """The value of a variable, or of an element of the array called `name`."""
        return Value(text, dtype, frozenset({(name or text, tolerance_of(dtype))}))

    def __str__(self):
        return self.text


def derive(text, dtype, *operands, rounds=False):
    """Return an expression of some operands. It `rounds` if it has a product or a maths call."""
    least = tolerance_of(dtype)
    sources = {(name, max(least, own)) for x in operands for name, own in x.sources}
    if rounds and least < math.inf:
        sources.add((ROUNDING, least))
    return Value(text, dtype, frozenset(sources))


def convert(value, dtype):
    if value.dtype == dtype:
        return value
    if kind(value.dtype) == "complex":
        return convert(derive(f"{value}.real", ordered(value.dtype), value), dtype)
    if kind(dtype) == "complex":
        value = convert(value, ordered(dtype))
        return derive(f"pm.{dtype}({value}, 1)", dtype, value)
    if dtype == BOOL:
        return derive(f"({value} > 0)", dtype, value)
    # Huge floats would cancel each other, and leave only their rounding errors.
    is_large = kind(value.dtype) == "integer" and kind(dtype) == "float"
    return derive(f"pm.{dtype}({value}{' % 8' * is_large})", dtype, value)


def tolerances(sources):
    """Given the sources of all that is assigned to each name, return each inexact name's tolerance.

    A name that feeds back into itself may grow its error without limit. The plain updates of a sum
    or a recurrence do not, so they leave their own target out of their sources.
    """

    def reached_from(name):
        found, pending = set(), [name]
        while pending:
            new = set(sources.get(pending.pop(), ())) - found
            found |= new
            pending += [source for source, _ in new]
        return found

    reached = {name: reached_from(name) for name in sources}
    names = {name: {source for source, _ in found} for name, found in reached.items()}
    inexact = {name for name in sources if ROUNDING in names[name]}
    unstable = {name for name in inexact if name in names[name]}
    return {
        name: max(
            math.inf if source in unstable else tolerance
            for source, tolerance in reached[name]
            if source in inexact or source == ROUNDING
        )
        for name in inexact
    }


DTYPE_WEIGHTS = {
    np.dtype(dtype): weight
    for weight, group in (
        (14, ["float32"]),
        (5, ["int32"]),
        (3, ["float64"]),
        (2, ["float16", pm.bfloat16, "int64", "uint8"]),
        (1, ["bool", "int8", "int16", "uint16", "uint32", "uint64", "complex64", "complex128"]),
    )
    for dtype in group
}
