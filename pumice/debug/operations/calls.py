"""Resolves calls and operators, in the same way for type inference and for execution."""

import inspect
import operator
from collections.abc import Hashable
from functools import lru_cache, partial
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from pumice.debug.machine import Handler, Machine
from pumice.debug.operations import containment, objects, operators, ordering, sequences
from pumice.debug.syntax import UFUNCS
from pumice.debug.values.kinds import Refusal, Vector, to_sample
from pumice.language import host_only
from pumice.language.callees import Launchable
from pumice.language.python.classes import OPERATORS, first_defined, items_of
from pumice.language.python.source import FunctionNode, NoSource, Source
from pumice.language.python.stand_ins import CACHED, STAND_INS, WITH_DEFAULT, stand_in
from pumice.language.rewriting.simplifying import simplified

_BUILT_IN = ("pumice.language", "pumice.debug", "numpy")
_NOT_USERS = ("pumice.", "builtins", "numpy")


def unwrap(
    function: Any, args: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    """Rewrite a call so that no bound method, `partial` or callable object is in the way."""
    function, args, keywords = containment.prepared_call(function, args, keywords)
    function = stand_in(function, WITH_DEFAULT if "default" in keywords else STAND_INS)
    if type(function) is CACHED:
        return unwrap(function.__wrapped__, args, keywords)
    if isinstance(function, MethodType):
        return unwrap(function.__func__, (function.__self__, *args), keywords)
    if isinstance(function, partial) and not first_defined(type(function), ["__call__"]):
        return unwrap(function.func, (*function.args, *args), function.keywords | keywords)
    if not (cls := objects.class_of(function)).__module__.startswith(_NOT_USERS):
        if has_source(method := inspect.getattr_static(cls, "__call__", None)):
            return method, (function, *args), keywords
    return function, args, keywords


def of_function(
    m: Machine, function: Any, args: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    """Like `unwrap`, and also rewrite the call of a kernel as one of its function."""
    function, args, keywords = unwrap(function, args, keywords)
    if refusal := host_only.refusal_of(function):
        raise Refusal("unsupported-call", refusal, host_only.HELP)
    if not isinstance(function, Launchable) or (callee := function.as_callee()) is None:
        return function, args, keywords
    site = m.site

    def convert(name: str, cls: type, x: Any) -> Any:
        m.site = (*site, 0, list(callee.conversions).index(name))
        return m.call(cls, (x,), {})

    args, keywords = callee.arguments(args, keywords, convert)
    m.site = site
    return callee.function, args, keywords


def is_in(function: Any, table: Any) -> bool:
    return isinstance(function, Hashable) and function in table


def has_source(function: Any) -> bool:
    """Return whether this is a user's function, which is instrumented and run."""
    if not isinstance(function, FunctionType):
        return False
    home = str(function.__module__)
    return home == stand_in.__module__ or not home.startswith(_BUILT_IN)


def operate(m: Machine, op: str, *operands: Any) -> Any:
    """Apply an operator, given by the name of its node."""
    if op in _RELATIONS:
        return _RELATIONS[op](m, *operands)
    return operators.apply(m, UFUNCS[op], *operands)


def operation_of(op: str, operands: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
    """Return the function of Python's that a class may overload for an operator, with arguments."""
    if op in ("In", "NotIn"):
        return operator.contains, operands[::-1]
    return OPERATORS.get(op), operands


def overloaded(m: Machine, op: str, operands: tuple[Any, ...], in_place: bool) -> Any:
    """Apply an operator through the operands' own methods, or return `NotImplemented`."""
    operation, args = operation_of(op, operands)
    own = objects.overloaded(m, operation, *args, in_place=in_place)
    return not own if op == "NotIn" and isinstance(own, bool) else own


def makes_tuple(op: str, operands: tuple[Any, ...]) -> bool:
    """Return whether an operator joins or repeats tuples, which keeps their constants constant."""
    return (
        op in ("Add", "Mult")
        and isinstance(operands[0], tuple)
        and not isinstance(to_sample(operands[1]), Vector)
    )


def make_tuple(op: str, items: tuple[Any, ...], other: Any) -> tuple[Any, ...]:
    items = items_of(items)
    return items + items_of(other) if op == "Add" else items * operator.index(other)


def _differs(m: Machine, a: Any, b: Any) -> Any:
    if operators.is_arithmetic(a) and operators.is_arithmetic(b):
        return operators.apply(m, np.not_equal, a, b)
    return not operators.built_in_equal(m, a, b)


def _order(ufunc: np.ufunc, m: Machine, a: Any, b: Any) -> Any:
    return ordering.compare(m, ufunc, a, b)


def _contains(m: Machine, x: Any, items: Any) -> bool:
    return any(operators.equal(m, x, item) for item in to_sample(sequences.unpack(m, items)))


_RELATIONS: dict[str, Handler] = {
    "Not": lambda m, x: not operators.truth(x),
    "Is": lambda m, a, b: a is b,
    "IsNot": lambda m, a, b: a is not b,
    "Eq": operators.built_in_equal,
    "NotEq": _differs,
    **{op: partial(_order, UFUNCS[op]) for op in ("Lt", "LtE", "Gt", "GtE")},
    "In": _contains,
    "NotIn": lambda m, x, items: not _contains(m, x, items),
}


def tree_of(function: FunctionType, source: Source | None = None) -> FunctionNode:
    try:
        is_current = source is not None and source.code is function.__code__
        node = source.node() if source and is_current else _tree_of(function, function.__code__)
        return simplified(node)
    except NoSource as error:
        help = "define it in a file or a notebook, or reload it"
        raise Refusal("no-source", str(error), help) from None


@lru_cache(maxsize=256)
def _tree_of(function: FunctionType, code: object) -> FunctionNode:
    return Source.of(function).node()
