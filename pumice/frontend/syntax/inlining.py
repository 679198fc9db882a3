"""Inlines a Python function into a trace that no Python function is driving."""

from collections.abc import Sequence
from types import FunctionType
from typing import Any

from pumice.frontend.syntax.calls import Calls
from pumice.frontend.syntax.frames import CallShortcuts, Frame, Translation
from pumice.frontend.syntax.statements import run
from pumice.frontend.values.control.scope import Raised
from pumice.frontend.values.trace import Trace
from pumice.language.captures import Captures


def call_with_source(
    t: Trace,
    python: FunctionType,
    args: Sequence[Any],
    keywords: dict[str, Any],
    captures: Captures | None = None,
    shortcuts: CallShortcuts | None = None,
) -> Any:
    """Inline a function for the builder, which has no frame of its own to call from."""
    outer = t.source, t.captures, t.invoke
    t.source, t.captures = t.here, captures or Captures()
    try:
        translation = Translation(t, shortcuts)
        function = translation.function_of(python)
        calls = Calls(Frame(translation, function, t.here), run)
        t.invoke = lambda called, *given: calls.call(called, given, {})
        return calls.call(function, args, keywords)
    except Raised:
        return None
    finally:
        t.source, t.captures, t.invoke = outer
