"""What the front end and the debug device both need to know of lists and class patterns."""

import itertools
from collections.abc import Iterable
from numbers import Number
from typing import Any

from pumice.language.python.classes import is_stable, is_users, origin_of
from pumice.language.records import is_struct, struct_of

_TAKING_TUPLES = ("numpy", "math", *(f"pumice.language.{x}" for x in ("names", "records", "tiles")))

ARRANGING = (
    itertools.combinations,
    itertools.combinations_with_replacement,
    itertools.permutations,
)
"""These copy the items of a sequence, and then only arrange them."""


def is_plain_struct_of(cls: Any, dtype: Any) -> bool:
    """Return whether a record whose type names no struct has exactly the fields of `cls`."""
    return is_struct(cls) and struct_of(dtype) is None and cls.dtype == dtype


def classes_among(items: Iterable[object]) -> list[type]:
    """Return the classes of the user's own among some items, which no run-time index can mix."""
    found = (origin_of(type(x)) for x in items if not isinstance(x, Number))
    return [cls for cls in dict.fromkeys(found) if is_users(cls)]


def takes_tuples(function: object) -> bool:
    """Return whether a function only reads its sequences, so that a list may stand for a tuple.

    Those of NumPy, `math` and `pm` do. Python's own, such as `zip` and `print`, know lists.
    """
    home = str(getattr(function, "__module__", None))
    return (home.startswith(_TAKING_TUPLES) and is_stable(home)) or is_struct(function)
