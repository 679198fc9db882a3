"""Calls the classes of states and named tuples, and `super`."""

import inspect
from collections.abc import Mapping, Sequence
from functools import partial
from types import FunctionType
from typing import Any

from pumice.frontend.values.objects.asking import (
    evaluate,
    is_python_object,
)
from pumice.frontend.values.objects.attributes import Parent
from pumice.frontend.values.trace import Trace
from pumice.language import states
from pumice.language.python import classes
from pumice.language.python.classes import (
    MISSING,
    is_users,
    own_member,
)

_PASSING_ON = {"super", "tuple", "__new__", "__class__"}
"""A `__new__` that names no more than these can only work on its own arguments."""


def is_structural(function: object) -> bool:
    """Return whether `restructure` makes the calls of a function."""
    return function is super or states.rearranging(function) is not None


def restructure(
    t: Trace, function: Any, args: Sequence[Any], keywords: Mapping[str, object]
) -> Any:
    """Call `super`, a dataclass, or another function that only moves the parts of states."""
    if function is super:
        if len(args) != 2 or keywords or not isinstance(args[0], type):
            raise t.error("arguments", "`super()` needs a class, and is not in a method here")
        return Parent(*args)
    if isinstance(function, type):
        t.captures.attribute(t.captures.attribute(function, "__init__"), "__defaults__")
    rearrange = states.rearranging(function)
    assert rearrange is not None
    try:
        return rearrange(*args, **keywords)
    except TypeError as error:
        raise t.error("arguments", f"in this call of `{function.__name__}`: {error}") from None


def construct(t: Trace, cls: Any, args: Sequence[object], keywords: Mapping[str, object]) -> Any:
    """Call the class of a named tuple."""
    bases = [x for x in cls.__mro__ if "__new__" in vars(x) and is_users(x)]
    makers = [x.__new__ for x in bases]
    is_simple = own_member(cls, "__init__") is MISSING and all(map(_only_passes_on, makers))
    if not is_simple and is_python_object((*args, *keywords.values())):
        return evaluate(t, partial(cls, **keywords), *args)
    if not is_simple:
        message = f"a kernel cannot run the constructor of `{cls.__name__}` on run-time values"
        help = "compute the fields in a function or a class method, and keep `__new__` as it was"
        raise t.error("unsupported-call", message, help)
    if len(makers) > 1 or len(args) + len(keywords) < len(cls._fields):
        maker = t.captures.attribute(cls, "__new__")
        for function in (maker, *makers[1:]):
            t.captures.attribute(function, "__defaults__")
            keywords_of(t, function.__kwdefaults__ or {})
    try:
        return cls(*args, **keywords)
    except TypeError as error:
        raise t.error("arguments", str(error)) from None


def _only_passes_on(maker: object) -> bool:
    if not isinstance(maker, FunctionType):
        return False
    code = maker.__code__
    has_inner = any(map(inspect.iscode, code.co_consts))
    names = {*code.co_names, *code.co_freevars}
    return classes.is_generated(maker) or (names <= _PASSING_ON and not has_inner)


def keywords_of(t: Trace, keywords: dict[str, Any]) -> dict[str, Any]:
    """Read and record the entries of a dict of keywords or defaults, which anyone may change."""
    return {name: t.captures.name(keywords, name) for name in keywords}
