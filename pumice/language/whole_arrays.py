"""How a function says that it works on whole arrays, so that a kernel cannot call it."""

from collections.abc import Iterable
from types import FunctionType

_MARK = "__pumice_whole_arrays__"


def mark_for_whole_arrays(exported: Iterable[object]) -> None:
    """Mark the functions among all that a namespace exports."""
    for function in exported:
        if isinstance(function, FunctionType):
            setattr(function, _MARK, function)


def is_for_whole_arrays(function: object) -> bool:
    """Return whether it has its own mark, and not one that `functools.wraps` has copied."""
    return isinstance(function, FunctionType) and getattr(function, _MARK, None) is function
