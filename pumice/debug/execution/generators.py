"""Runs a generator beside its consumer, giving each its own notes and its own open loops."""

from collections.abc import Iterator
from typing import Any

from pumice.debug.execution.machine import Execution, Loop
from pumice.debug.machine import Notes
from pumice.debug.syntax import Site


def resumed(m: Execution, generator: Iterator[tuple[Site, Any]], notes: Notes) -> Iterator[Any]:
    """Yield the items of an instrumented generator, which pairs each with its `yield`'s site."""
    loops: list[Loop] = []
    while True:
        outer, site, depth = m.notes, m.site, len(m.item.loops)
        m.notes = notes
        m.item.loops += loops
        step = next(generator, None)
        notes, loops, m.item.loops[depth:] = m.notes, m.item.loops[depth:], []
        m.notes, m.site = outer, site
        if step is None:
            return
        m.notes = notes.inner.get((step[0], "body"), outer)
        yield step[1]


def trips(m: Execution, items: Iterator[Any], site: Site, may_spin: bool) -> Iterator[Any]:
    """Yield a generator's items to a loop, which may leave at any of them."""
    m.item.loops.append(loop := Loop(m.notes))
    for k, item in enumerate(items):
        if not m.begin_trip(may_spin):
            break
        m.notes = loop.notes.inner.get((site, k), m.notes)
        yield item
        m.notes = loop.notes
    m.notes = m.item.loops.pop().notes
