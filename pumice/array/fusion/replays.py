"""Repeats a call of a pure fused function without running it.

What such a function records follows from its arguments' layouts and numbers, unless it looks at an
array's values. So a call that did nothing but launch one plan as it returned stands for later ones.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

from pumice.array.array import Array
from pumice.array.core import host_copies
from pumice.array.fusion import purity
from pumice.array.fusion.deferred import Buffer, has_memory
from pumice.array.fusion.recorder import Made, Recorder
from pumice.array.programs import running
from pumice.cache.layers import BoundedCache
from pumice.language.captures import Captures
from pumice.language.signature import Fixed
from pumice.runtime import devices
from pumice.runtime.device import Device
from pumice.runtime.views.view import Layout, View

Arrays = Sequence[Array[Any]]
Recipe = Callable[[Arrays], Any]
"""Makes a value anew, from a call's arrays and then those that its plan fills."""


class _Unrepeatable(Exception):
    pass


class _Witness(Recorder):
    """Notes what a call launches at its end, and whether the device was used before that."""

    def __init__(self, name: str, fastmath: bool, device: Device) -> None:
        super().__init__(name, fastmath, lambda: True)
        self._device, self._timeline = device, device.timeline_for(None)
        self._has_returned = self.is_disturbed = False
        self.launched: list[tuple[running.Plan, Sequence[Any], Sequence[Made]]] = []
        self.writes = False

    def observe(self, function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
        """Call the function, and be told of the device's use from its first line on."""
        self._hold(True)
        return function(*args, **keywords)

    def _finish(self) -> None:
        self._has_returned, self.writes = True, bool(self._writes)
        super()._finish()

    def flush(self) -> None:
        self.is_disturbed |= not self._has_returned
        super().flush()

    def compute(self, buffer: Buffer) -> None:
        self.is_disturbed = True  # Something needs an array's memory, for work of another kind.
        super().compute(buffer)

    def _before_other_work(self, reads: Sequence[View] | None, writes: Sequence[View]) -> None:
        self.is_disturbed = True
        super()._before_other_work(reads, writes)

    def _launch(self, plan: running.Plan, arguments: Sequence[Any], made: Sequence[Made]) -> None:
        self.is_disturbed |= not self._has_returned or bool(self.launched)
        self.launched = [] if self.is_disturbed else [(plan, arguments, made)]
        super()._launch(plan, arguments, made)


class _Replay(NamedTuple):
    plan: running.Plan
    arguments: list[Recipe]
    made: list[tuple[Layout, bool]]
    """The layout of each array that the plan fills, and whether it has a host copy."""
    returned: Recipe
    writes: bool

    def suits(self, device: Device, arrays: Arrays) -> bool:
        owners = {x.owner for x in arrays}
        for x in owners:
            if x.is_pinned or x.is_mapped or (x.obstacles and x.closed):
                return False
        if len(owners) < len(arrays) or (self.writes and not _are_apart(arrays)):
            return False
        return all(x.shape or has_one == host_copies.is_wanted(device) for x, has_one in self.made)

    def run(self, device: Device, arrays: Arrays) -> Any:
        timeline, made = device.current_timeline.get(), list[Made]()
        for layout, has_host_copy in self.made:
            result = Array.allocate(device, layout.spec.dtype, layout.shape, timeline)
            made.append(
                (
                    result,
                    host_copies.new(Array, device, layout.spec.dtype) if has_host_copy else None,
                )
            )
        sources = _sources(arrays, made)
        self.plan.run([recipe(sources) for recipe in self.arguments])
        for result, host_copy in made:
            host_copies.attach(result, host_copy)
        return self.returned(sources)


def _are_apart(arrays: Arrays) -> bool:
    return all(x.is_apart_from(y) and x.owner is not y.owner for x, y in combinations(arrays, 2))


def _is_inert(x: Any) -> bool:
    """Return whether an argument leads a pure function to nothing but arrays and constants."""
    if type(x) in (tuple, list, dict):
        return all(map(_is_inert, x.items() if type(x) is dict else x))
    return isinstance(x, Array) or purity.is_constant(x)


def _is_plain(x: Any) -> bool:
    return not x.is_pending if isinstance(x, Array) else purity.is_constant(x)


def _sources(arrays: Arrays, made: Sequence[Made]) -> Arrays:
    return [*arrays, *[x for pair in made for x in pair if x is not None]]


def _recipe(x: Any, sources: Arrays, whole: int) -> Recipe:
    """Return how to make `x` from a later call's arrays, of which `whole` are its arguments."""
    if purity.is_constant(x):
        return lambda _: x
    if (kind := type(x)) in (tuple, list):
        parts = [_recipe(item, sources, whole) for item in x]
        return lambda given: kind([part(given) for part in parts])
    for n, source in enumerate(sources if has_memory(x) else ()):
        if x.owner is source.owner:
            offset, layout = x.address - source.address, x.layout
            is_same = n >= whole and not offset and layout is source.layout and not x.traits()
            if x is source or is_same:
                return lambda given, n=n: given[n]
            return partial(_view_in, n, offset, layout, x.traits())
    raise _Unrepeatable


def _view_in(n: int, offset: int, layout: Layout, traits: dict[str, Any], given: Arrays) -> Any:
    view = Array(given[n].owner, given[n].address + offset, layout)
    if traits:
        vars(view).update(traits)
    return view


def _replay(witness: _Witness, arrays: Arrays, returned: Any) -> _Replay | None:
    if witness.is_disturbed or not witness.launched:
        return None
    ((plan, arguments, made),) = witness.launched
    sources = _sources(arrays, made)
    try:
        *recipes, last = (_recipe(x, sources, len(arrays)) for x in (*arguments, returned))
    except _Unrepeatable:
        return None
    layouts = [(x.layout, host_copy is not None) for x, host_copy in made]
    return _Replay(plan, recipes, layouts, last, witness.writes)


class Replays:
    def __init__(self, function: Callable[..., Any], name: str, fastmath: bool) -> None:
        self._function, self._settings = function, (name, fastmath)
        self._known: tuple[Captures, BoundedCache] | None = None
        self._is_pure = True

    def _kept(self) -> BoundedCache | None:
        """Return the replays that suit what the function captures now, unless it is impure."""
        if self._is_pure and not ((known := self._known) and known[0].current()):
            self._is_pure = purity.is_pure(self._function, captures := Captures())
            self._known = (captures, BoundedCache()) if self._is_pure else None
        return known[1] if (known := self._known) else None

    def call(self, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
        given = (*args, *keywords.values())
        # Asking a value for its layout gives it memory.
        arrays = [x for x in given if isinstance(x, Array) and x.layout and not x.is_pending]
        is_plain = arrays and (len(arrays) == len(given) or all(map(_is_plain, given)))
        if is_plain and (kept := self._kept()) is not None:
            kinds = [(x.layout, x.is_element) if isinstance(x, Array) else Fixed(x) for x in given]
            key, device = (devices.chosen(), *keywords, *kinds), arrays[0].home_device
            if (replay := kept.get(key)) and replay.suits(device, arrays):
                return replay.run(device, arrays)
            if (
                key not in kept
                and _are_apart(arrays)
                and all(x.home_device is device for x in arrays)
            ):
                witness = _Witness(*self._settings, device)
                returned = witness.call(witness.observe, (self._function, *args), keywords)
                kept.keep(key, _replay(witness, arrays, returned))
                return returned
        return self.record(args, keywords)

    def record(self, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
        """Run the function, and keep nothing for later calls."""

        def is_pure() -> bool:
            return _is_inert((*args, *keywords.values())) and self._kept() is not None

        return Recorder(*self._settings, is_pure).call(self._function, args, keywords)
