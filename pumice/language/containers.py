"""What the front end and the debug device both need to know of lists and class patterns."""

from typing import Any

from pumice.language.python.classes import is_stable
from pumice.language.records import is_struct, struct_of

_TAKING_TUPLES = ("numpy", "math", *(f"pumice.language.{x}" for x in ("names", "records", "tiles")))


def is_plain_struct_of(cls: Any, dtype: Any) -> bool:
    """Return whether a record whose type names no struct has exactly the fields of `cls`."""
    return is_struct(cls) and struct_of(dtype) is None and cls.dtype == dtype


def takes_tuples(function: object) -> bool:
    """Return whether a function only reads its sequences, so that a list may stand for a tuple.

    Those of NumPy, `math` and `pm` do. Python's own, such as `zip` and `print`, know lists.
    """
    home = str(getattr(function, "__module__", None))
    return (home.startswith(_TAKING_TUPLES) and is_stable(home)) or is_struct(function)
