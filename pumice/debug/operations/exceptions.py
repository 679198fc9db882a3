"""The meaning of `raise`: a fault, after which the work item does nothing more."""

from typing import Any


class Raised(Exception):
    """Ends a work item in execution, and in type inference a path."""


def message_of(cls: type, args: tuple[Any, ...]) -> str:
    return f"{cls.__name__}: {BaseException(*args)}" if args else cls.__name__
