"""Finds the `__iter__` that a kernel's loop over an object runs."""

import inspect
from types import FunctionType

from pumice.language.python.classes import is_generated, origin_of, own_member

_OWN_VALUES = ("pumice.array", "pumice.debug", "pumice.frontend", "pumice.language")
"""The homes of the classes whose meaning in a kernel is built in."""


def own_iter(cls: type) -> FunctionType | None:
    """Return a class's `__iter__`, if a loop over an instance must inline it."""
    method = getattr(origin := origin_of(cls), "__iter__", None)
    if not isinstance(method, FunctionType):
        return None
    if inspect.isgeneratorfunction(method):
        is_built_in = is_generated(method) or method.__module__.startswith(_OWN_VALUES)
        return None if is_built_in else method
    is_own = not issubclass(origin, tuple) and own_member(cls, "__iter__") is method
    return method if is_own else None
