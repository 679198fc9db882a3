"""Refuses `v = v + x` in a builder's loop, where `v` is a Python name from outside the loop.

Python runs the body of the `with` once, so every trip would start again from the first `v`. No
operator can see that a name is bound again, so this compares the caller's names before and after.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from xdsl.ir import Operation, SSAValue

from pumice.frontend.values.compound.aggregates import Proxy, numbers
from pumice.frontend.values.scalars.value import Operators, Value
from pumice.frontend.values.trace import Trace, caller_frame
from pumice.language.errors import CompileError


@contextmanager
def repeated(t: Trace) -> Iterator[None]:
    """Mark what is written inside as part of a new loop, so that `v += x` can tell its own."""
    outer, t.open_loop = t.open_loop, object()
    try:
        yield
    finally:
        t.open_loop = outer


@contextmanager
def refusing_rebinding(t: Trace) -> Iterator[None]:
    frame = caller_frame()
    before = {name: (x, _values_in(x)) for name, x in _own_names(t, frame.f_locals).items()}
    yield
    for name, new in _own_names(t, frame.f_locals).items():
        old, values = before.get(name, (new, set[SSAValue]()))
        if new is not old and _depends_on(_values_in(new), values):
            message = f"this loop binds `{name}` again, but every trip would start from the first"
            help = f"make it with `{name} = b.variable(...)`, and change it with `{name}.set(...)`"
            raise t.error("dominance", message, help)


def _own_names(t: Trace, names: dict[str, Any]) -> dict[str, Operators]:
    return {name: x for name, x in names.items() if isinstance(x, Operators) and x.trace is t}


def _values_in(x: Operators) -> set[SSAValue]:
    try:
        parts = numbers(x.get() if isinstance(x, Proxy) else x)
        return {part.ssa for part in parts if isinstance(part, Value)}
    except CompileError:  # a variable whose `with` has ended
        return set()


def _depends_on(results: set[SSAValue], sources: set[SSAValue]) -> bool:
    """Return whether the results are computed from the sources, and not just the same values."""
    pending, seen = list(results), set(results)
    while pending:
        if isinstance(op := pending.pop().owner, Operation):
            if not sources.isdisjoint(op.operands):
                return True
            pending += (x for x in op.operands if x not in seen)
            seen.update(op.operands)
    return False
