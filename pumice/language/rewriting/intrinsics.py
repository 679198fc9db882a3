"""The functions that generated syntax calls, which the front end and the debug device implement.

A call holds its function as a constant, so no name of the user's can hide it. See `simplifying`.
"""

import ast
from collections.abc import Callable
from typing import Any, NoReturn

_MATCHING_WHOLE = (bool, int, float, str, tuple, list, dict, frozenset)
"""The classes whose one positional pattern matches the subject itself, as in `case int(n)`."""


def _only_in_a_kernel() -> NoReturn:
    raise TypeError("only a kernel's generated syntax calls this")


def is_sequence(subject: object, length: int, has_star: bool) -> bool:
    """Return whether a sequence pattern fits, given how many items it names besides its star."""
    _only_in_a_kernel()


def positional(subject: object, cls: type, position: int) -> Any:
    """Return what a positional pattern is matched against, as `y` is in `case Point(x, y)`."""
    _only_in_a_kernel()


def has_fields(subject: object, cls: type) -> bool:
    """Return whether the subject is a record of a struct that has no methods to be known by."""
    _only_in_a_kernel()


def covers(subject: object, values: tuple[object, ...]) -> bool:
    """Return whether the subject's type alone, an enum or `bool`, makes it one of the values."""
    _only_in_a_kernel()


def fixed_filter(holds: bool) -> bool:
    """Return the condition of a generator that is unpacked, which must be a constant."""
    _only_in_a_kernel()


def check_factors(*factors: object) -> None:
    """Refuse the loop over a product that has just been written, if it changes a factor."""
    _only_in_a_kernel()


def unrolled(iterable: object) -> Any:
    """Return the same items, but such that a loop over them unrolls if it is short enough."""
    _only_in_a_kernel()


def unrolled_for(indices: object, items: object) -> Any:
    """Return what `unrolled` does if the items are of several classes, or else the indices."""
    _only_in_a_kernel()


def fixed(iterable: object) -> Any:
    """Return the same items, whose number must be known, such that a loop over them unrolls."""
    _only_in_a_kernel()


def deleted() -> NoReturn:
    """What a variable holds after its `del`. Reading that is an error."""
    _only_in_a_kernel()


MOST_TRIPS = 256
"""The longest loop that `unrolled` unrolls."""

INTRINSICS: dict[str, Callable[..., Any]] = {
    x.__name__: x
    for x in (
        *(is_sequence, positional, has_fields, covers),
        *(unrolled, unrolled_for, deleted, isinstance, list, dict),
    )
}


def constant(value: Any) -> ast.expr:
    return ast.Constant(value)


def call(function: Callable[..., Any], *args: ast.expr) -> ast.expr:
    return ast.Call(constant(function), list(args), [])


def positional_name(cls: type, position: int, names: tuple[str, ...] | None) -> str | None:
    """Return the attribute that a positional pattern reads, or `None` for the subject itself.

    `names` is the class's `__match_args__`. A struct that has none matches by its fields.
    """
    names = getattr(getattr(cls, "dtype", None), "names", None) if names is None else names
    if names is None and issubclass(cls, _MATCHING_WHOLE) and position == 0:
        return None
    if position >= len(names or ()):
        count = len(names) if names else int(issubclass(cls, _MATCHING_WHOLE))
        raise TypeError(f"`{cls.__name__}()` accepts {count} positional patterns")
    return (names or ())[position]
