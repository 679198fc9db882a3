"""Inlines a generator function, with the code that consumes its items at each `yield`.

    def pairs(n):                       for i in range(n):
        for i in range(n):                  for j in range(i):
            for j in range(i):     ->           total += a[i, j]
                yield i, j
    for i, j in pairs(n):
        total += a[i, j]

The generator's branches and loops carry the consumer's variables, such as `total`. If the consumer
leaves its loop, the generator returns from that `yield`. So no state machine is ever written.
"""

from collections.abc import Callable
from dataclasses import replace

from pumice.frontend.syntax.frames import Consumer, Frame, Translation
from pumice.frontend.values.compound.iterators import GeneratorCall
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.scalars.value import Truth
from pumice.frontend.values.sequences import MAX_UNROLLED
from pumice.frontend.values.trace import Trace


def start(translation: Translation, call: GeneratorCall, consumer: Consumer) -> Frame:
    """Return the frame in which to write a generator's body."""
    stack, depth = translation.stack, len(translation.stack)

    def receive(item: Traced) -> Truth:
        # The consumer may use the same generator again, which is no recursion.
        suspended, stack[depth:] = stack[depth:], []
        count = len(translation.suspended)
        translation.suspended += suspended
        stops = consumer.receive(item)
        del translation.suspended[count:]
        stack.extend(suspended)
        return stops

    frame = Frame(translation, call.function, call.place)
    frame.consumer, frame.scope.borrowed = replace(consumer, receive=receive), consumer.variables
    return frame


def items_from(t: Trace, consume: Callable[[Consumer], object]) -> tuple[Traced, ...]:
    """Return the items of a generator that must yield a fixed number of them."""
    items: list[Traced] = []
    block = t.block

    def receive(item: Traced) -> Truth:
        if t.block is not block:
            message = "only the run could tell whether this `yield` is reached, or how often"
            help = "loop over the generator with `for`, in place of unpacking it"
            raise t.error("not-constant", message, help)
        if len(items) == MAX_UNROLLED:
            raise t.error("too-large", f"this would unpack more than {MAX_UNROLLED} items")
        items.append(item)
        return False

    consume(Consumer(receive, unrolls=True))
    return tuple(items)
