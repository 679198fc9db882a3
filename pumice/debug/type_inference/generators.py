"""In type inference, what receives the items of a generator."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from pumice.debug.machine import Machine
from pumice.debug.operations.generators import Suspended
from pumice.debug.operations.operators import join, to_unknown
from pumice.debug.values.kinds import LazySequence, Unknown


@dataclass
class Consumer:
    """What runs at each `yield`."""

    receive: Callable[[Any], bool | None]
    """Takes an item, and returns whether the generator goes on.

    `None` says that the consumer's own function has returned.
    """
    variables: Sequence[Any] = ()
    """The keys of the variables that `receive` may change."""
    unrolls: bool = False
    is_certain: bool = True
    """Whether it is known which `yield`s are reached, and how often."""


def collected(m: Machine, x: Any, unrolls: bool) -> Any:
    """Return the items of `x` if it is a generator: as a tuple, if it is known which it has."""
    if not isinstance(x, Suspended):
        return x
    items: dict[Hashable, Any] = {}

    def receive(item: Any) -> bool:
        items[m.place] = item  # in place of the one from an earlier try at a loop's types
        return True

    x.run(consumer := Consumer(receive, unrolls=unrolls))
    if consumer.is_certain or not items:
        return tuple(items.values())
    item = to_unknown(m, reduce(partial(join, m), items.values()))
    return LazySequence(Unknown(1), lambda _: item)
