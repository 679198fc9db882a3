"""The builder's loop over a generator, whose body is a Python function.

    @b.for_each(grid.near, p, r)
    def _(j):
        total.set(total + mass[j])

The generator is inlined by its source, and the body is called at each `yield`. The generator's
branches and loops carry the builder's variables, as they do those of a decorated kernel's `for`.
"""

from collections.abc import Callable
from typing import Any, NoReturn

from xdsl.ir import SSAValue

from pumice.frontend import methods
from pumice.frontend.rebinding import refusing_rebinding, repeated
from pumice.frontend.syntax.frames import Consumer
from pumice.frontend.syntax.inlining import consume
from pumice.frontend.values.control.scope import Foreign, Scope
from pumice.frontend.values.trace import Trace
from pumice.frontend.variables import live_slots


class GeneratorLoop:
    """What `for_each` returns: a decorator that writes the loop around a function."""

    def __init__(self, trace: Trace, scope: Scope, items: object) -> None:
        self._trace, self._scope, self._items = trace, scope, items

    def __call__(self, body: Callable[[Any], object]) -> None:
        t, scope, slots = self._trace, self._scope, live_slots(self._scope)

        def receive(item: object) -> bool:
            before = scope.bindings.copy()
            with repeated(t):
                if body(methods.for_user(t, item)) is not None:
                    message = "the body of `for_each` returns a value, which nothing would use"
                    raise t.error("type", message, "keep it in a `b.variable`")
            scope.bindings = before | {slot: scope[slot] for slot in slots}
            return False

        with refusing_rebinding(t):
            consume(t, self._items, Consumer(receive, [Foreign(scope, slot) for slot in slots]))
        # An update is not lost if the whole pass over its loop was thrown away.
        t.updates[:] = [
            (place, values) for place, values in t.updates if all(_is_kept(t, x) for x in values)
        ]

    def __enter__(self) -> NoReturn:
        message = "a `with` runs once, and the body of `for_each` may be written several times"
        raise self._trace.error("type", message, "write `@b.for_each(...)` above `def _(item):`")

    def __exit__(self, *details: object) -> None:
        """Python looks for this before it calls `__enter__`."""


def _is_kept(t: Trace, value: SSAValue) -> bool:
    """Return whether a value is in the kernel, or in a block that is still being written."""
    return any(block.is_ancestor(value.owner) for block in t.open_blocks)
