"""Turns the call of a kernel into one of its function. `language.callees` has the rules."""

from collections.abc import Callable, Sequence
from types import FunctionType, MethodType

import numpy as np

from pumice.frontend.builtins import library
from pumice.frontend.syntax.frames import Arguments
from pumice.frontend.values import objects
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.scalars.conversions import type_of
from pumice.frontend.values.scalars.value import describe, is_numeric
from pumice.frontend.values.trace import Trace
from pumice.language.callees import Launchable
from pumice.language.dtypes import KINDS
from pumice.language.errors import CompileError

_LAUNCHING = tuple(f"pumice.jit.{name}" for name in ("kernel", "launcher", "methods", "tuning"))


def of_function(
    t: Trace, kernel: Launchable, args: Sequence[Traced], keywords: Arguments
) -> tuple[Callable[..., object], Sequence[Traced], Arguments]:
    """Return the function that a kernel was made from, and what to call it with."""
    if (callee := kernel.as_callee()) is None:
        message = f"{kernel!r} was made from IR, so it has no function to inline"
        raise t.error("unsupported-call", message, "launch it from the host")
    name = callee.function.__name__

    def convert(parameter: str, cls: type, x: Traced) -> Traced:
        x, wanted = objects.admit(t, x, parameter), np.dtype(cls)
        if not is_numeric(x) or KINDS[type_of(t, x).dtype] == "float" != KINDS[wanted]:
            message = f"`{name}` takes `{parameter}: {cls.__name__}`, and this is {describe(x)}"
            raise t.error("type", message, "cast it" if is_numeric(x) else None)
        return library.call(t, cls, x)

    try:
        return callee.function, *callee.arguments(args, keywords, convert)
    except TypeError as error:
        raise t.error("arguments", f"in this call of `{name}`: {error}") from None


def is_launching(function: object) -> bool:
    """Return whether a function is one by which the host launches a kernel, such as `over`."""
    return isinstance(function, FunctionType) and function.__module__ in _LAUNCHING


def refuse_if_kernel(t: Trace, x: object) -> None:
    """Refuse `x[grid, block]` if `x` is a kernel, or one that is bound to an instance."""
    if isinstance(x.__func__ if isinstance(x, MethodType) else x, Launchable):
        raise nested_launch(t)


def nested_launch(t: Trace) -> CompileError:
    help = "call it as a plain function, which this work item then runs, or launch it from the host"
    return t.error("unsupported-call", "a kernel cannot launch a kernel", help)
