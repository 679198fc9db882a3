"""Inlines a Python function into a trace that no Python function is driving."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from types import FunctionType
from typing import Any

from pumice.frontend.syntax.calls import Calls
from pumice.frontend.syntax.frames import CallShortcuts, Consumer, Frame, Translation
from pumice.frontend.syntax.statements import run
from pumice.frontend.values.compound.iterators import GeneratorCall
from pumice.frontend.values.control.scope import Raised
from pumice.frontend.values.scalars.value import Truth, describe
from pumice.frontend.values.trace import Trace
from pumice.language.captures import Captures


def call_with_source(
    t: Trace,
    python: Any,
    args: Sequence[Any],
    keywords: dict[str, Any],
    captures: Captures | None = None,
    shortcuts: CallShortcuts | None = None,
) -> Any:
    """Inline a function or a kernel for the builder, which has no frame of its own to call from."""
    with _calls(t, python, captures, shortcuts) as calls:
        return calls.call(python, args, keywords)
    return None


def consume(t: Trace, items: Any, consumer: Consumer) -> None:
    """Inline a generator for the builder, with the consumer's code at each `yield`."""
    outer = t.source, t.captures, t.invoke

    def receive(item: Any) -> Truth:
        inner, (t.source, t.captures, t.invoke) = (t.source, t.captures, t.invoke), outer
        stops = consumer.receive(item)
        t.source, t.captures, t.invoke = inner
        return stops

    with _calls(t, None) as calls:
        if not isinstance(generator := calls.iterable(items), GeneratorCall):
            message = f"`for_each` loops over a generator, and this is {describe(generator)}"
            raise t.error("type", message, "use `b.for_range`, or Python's `for` over a tuple")
        calls.consume(generator, replace(consumer, receive=receive))


@contextmanager
def _calls(
    t: Trace, python: Any, captures: Captures | None = None, shortcuts: CallShortcuts | None = None
) -> Iterator[Calls]:
    """Give the calls of a frame that stands for the builder, and that borrows any function."""
    outer = t.source, t.captures, t.invoke
    t.source, t.captures = t.here, captures or Captures()
    try:
        translation = Translation(t, shortcuts)
        function = translation.function_of(python if isinstance(python, FunctionType) else _caller)
        calls = Calls(Frame(translation, function, t.here), run)
        t.invoke = lambda called, *given: calls.call(called, given, {})
        with suppress(Raised):
            yield calls
    finally:
        t.source, t.captures, t.invoke = outer


def _caller() -> None:
    """The function of the frame that stands for the builder. It is never run."""
    return
