"""Refuses a change to a record or a vector that Python would also show in another variable.

    row = m[0]
    row /= 2        # Python halves a row of `m`, and a kernel halves only its copy
    return m

`sharing` finds the variables that may hold the changed numbers, and `later_reads` whether anything
reads them there afterwards.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

from pumice.frontend.syntax.analyses.later_reads import is_read_after
from pumice.frontend.syntax.analyses.paths import split_access
from pumice.frontend.values.compound import sharing
from pumice.frontend.values.compound.aggregates import Homes, Vector, numbers
from pumice.frontend.values.control.scope import Foreign, content_of
from pumice.frontend.values.scalars.conversions import type_of

if TYPE_CHECKING:
    from pumice.frontend.syntax.frames import Frame


def check_change(frame: Frame, name: str, old: object, new: object, in_function: bool) -> bool:
    """Check that `name` may go from `old` to `new`, and return whether anything else shares it.

    Unless `in_function` is set, the variables that the function makes itself are not checked.
    """
    changed = sharing.changed_homes(old, new)
    for other, holder in _outside_holders(frame, name):
        if _is_read(other, holder, sharing.overlaps(_held(other, holder), changed)):
            raise frame.t.error("lost-change", *_unseen(name, holder, other.function.name))
    is_shared = False
    for holder in _names(frame) if in_function else ():
        held = _held(frame, holder)
        if holder == name or not (places := list(sharing.overlaps(held, changed))):
            continue
        if sharing.may_contain(held, old):
            if _is_read(frame, holder, iter(places), part=name):
                raise frame.t.error("lost-change", *_in_whole(name, holder))
        elif sharing.may_be_whole(held, old):  # `s = r` makes a copy.
            is_shared = is_shared or _is_read(frame, holder, iter(places))
        elif _is_exact(frame, old, new):
            if _is_read(frame, holder, sharing.outdated(held, old, new)):
                raise frame.t.error("lost-change", *_in_view(name, holder))
    return is_shared or _is_in_argument(frame.translation.stack[0], changed)


def _names(frame: Frame) -> list[str]:
    return [x for x in frame.scope.bindings if isinstance(x, str)]


def _held(frame: Frame, name: str) -> object:
    return content_of(frame.scope[name])


def _outside_holders(frame: Frame, name: str) -> Iterator[tuple[Frame, str]]:
    """Yield the variables of callers and generators, and the other parameters of this call."""
    parameters, translation = frame.function.signature.parameters, frame.translation
    if frame.caller and name in parameters:
        yield from ((frame, x) for x in parameters if x != name)
    for other in (*translation.suspended, *reversed(translation.stack[:-1])):
        own = frame.scope.nonlocals.get(name)
        yield from ((other, x) for x in _names(other) if Foreign(other.scope, x) != own)


def _is_read(frame: Frame, holder: str, places: Iterator[sharing.Path], part: str = "") -> bool:
    return any(is_read_after(frame.function.body, frame.node, (holder, *x), part) for x in places)


def _is_in_argument(kernel: Frame, changed: Homes) -> bool:
    parameters = kernel.function.signature.parameters
    return any(True for x in parameters for _ in sharing.overlaps(_held(kernel, x), changed))


def _is_exact(frame: Frame, old: object, new: object) -> bool:
    """Return whether a vector has been assigned just the numbers that now differ.

    A run-time index, or a promotion, gives it new numbers everywhere.
    """
    if not isinstance(old, Vector) or not isinstance(new, Vector):
        return False
    before, after = (type_of(frame.t, next(numbers(x))) for x in (old, new))
    indices = split_access(frame.node)[2]
    return before == after and all(isinstance(x, ast.Constant | ast.Slice) for x in indices)


def _unseen(name: str, holder: str, function: str) -> tuple[str, str]:
    return (
        f"this changes `{name}`, which is a copy, and `{function}` may then read its own "
        f"`{holder}`, which Python would have changed too",
        "return the changed value and assign it, as in `x = f(x)`; "
        "to leave the caller's as it is, take a `.copy()` first",
    )


def _in_whole(name: str, holder: str) -> tuple[str, str]:
    return (
        f"this changes `{name}`, which is a copy from `{holder}`, and `{holder}` may then be read, "
        "which Python would have changed too",
        f"assign through it, as in `{holder}[k] *= 2`, or put the copy back, as in "
        f"`{holder}[k] = {name}`; to leave `{holder}` as it is, take a `.copy()` first",
    )


def _in_view(name: str, holder: str) -> tuple[str, str]:
    return (
        f"this changes `{name}`, and `{holder}` may then be read, which is a copy where NumPy "
        "would have a view of the changed numbers",
        f"make `{holder}` after the change; to keep the old numbers, make it with `.copy()`",
    )
