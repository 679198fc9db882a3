"""Repeats a call of a pure fused function without running it.

What such a function records follows from its arguments' layouts and numbers, unless it looks at an
array's values. So a call that did nothing but launch one plan as it returned stands for later ones.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from pumice.array.array import Array
from pumice.array.engine import mirrors
from pumice.array.fusion import programs, purity
from pumice.array.fusion.recorder import Made, Recorder
from pumice.cache.layers import Kept
from pumice.language.captures import Captures
from pumice.language.signature import Fixed
from pumice.runtime import devices
from pumice.runtime.device import Device
from pumice.runtime.view import Layout, View

Arrays = Sequence[Array[Any]]
Recipe = Callable[[Arrays], Any]
"""Makes a value anew, from a call's arrays and then those that its plan fills."""


class _Unrepeatable(Exception):
    pass


class _Witness(Recorder):
    """Notes what a call launches at its end, and whether the device was used before that."""

    def __init__(self, name: str, fastmath: bool, device: Device) -> None:
        super().__init__(name, fastmath)
        self._device, self._timeline = device, device._timeline(None)
        self._has_returned = self.is_disturbed = False
        self.launched: list[tuple[programs.Plan, Sequence[Any], Sequence[Made]]] = []
        self.writes = False
        self._hold(True)

    def _finish(self) -> None:
        self._has_returned, self.writes = True, bool(self._writes)
        super()._finish()

    def flush(self) -> None:
        self.is_disturbed |= not self._has_returned
        super().flush()

    def _before_other_work(self, reads: Sequence[View] | None, writes: Sequence[View]) -> None:
        self.is_disturbed = True
        super()._before_other_work(reads, writes)

    def _launch(self, plan: programs.Plan, arguments: Sequence[Any], made: Sequence[Made]) -> None:
        self.is_disturbed |= not self._has_returned or bool(self.launched)
        self.launched = [] if self.is_disturbed else [(plan, arguments, made)]
        super()._launch(plan, arguments, made)


class _Replay(NamedTuple):
    plan: programs.Plan
    arguments: list[Recipe]
    made: list[tuple[Layout, bool]]
    """Of each array that the plan fills, and whether it has a mirror."""
    returned: Recipe
    writes: bool

    def suits(self, device: Device, arrays: Arrays) -> bool:
        owners = {x._owner for x in arrays}
        if any(x.obstacles or x.is_pinned or x.is_mapped for x in owners):
            return False
        if len(owners) < len(arrays) or (self.writes and not _are_apart(arrays)):
            return False
        return all(x.shape or has_one == mirrors.is_wanted(device) for x, has_one in self.made)

    def run(self, device: Device, arrays: Arrays) -> Any:
        timeline, made = device._current.get(), list[Made]()
        for layout, has_mirror in self.made:
            result = Array._new(device, layout.spec.dtype, layout.shape, timeline)
            made.append((result, mirrors.new(device, layout.spec.dtype) if has_mirror else None))
        sources = _sources(arrays, made)
        self.plan.run(device, [recipe(sources) for recipe in self.arguments])
        for result, mirror in made:
            mirrors.attach(result, mirror)
        return self.returned(sources)


def _are_apart(arrays: Arrays) -> bool:
    return all(x._apart(y) and x._owner is not y._owner for x, y in combinations(arrays, 2))


def _sources(arrays: Arrays, made: Sequence[Made]) -> Arrays:
    return [*arrays, *[x for pair in made for x in pair if x is not None]]


def _recipe(x: Any, sources: Arrays, whole: int) -> Recipe:
    """Of the first so many sources, `x` may be the very object, and must then stay so."""
    if purity.is_constant(x):
        return lambda _: x
    if (kind := type(x)) in (tuple, list):
        parts = [_recipe(item, sources, whole) for item in x]
        return lambda given: kind([part(given) for part in parts])
    for n, source in enumerate(sources if kind is Array else ()):
        if x._owner is source._owner:
            offset, layout = x._address - source._address, x._layout
            if x is source or (n >= whole and not offset and layout is source._layout):
                return lambda given, n=n: given[n]
            return lambda given, n=n, offset=offset, layout=layout: Array(
                given[n]._owner, given[n]._address + offset, layout
            )
    raise _Unrepeatable


def _replay(witness: _Witness, arrays: Arrays, returned: Any) -> _Replay | None:
    if witness.is_disturbed or not witness.launched:
        return None
    ((plan, arguments, made),) = witness.launched
    sources = _sources(arrays, made)
    try:
        *recipes, last = (_recipe(x, sources, len(arrays)) for x in (*arguments, returned))
    except _Unrepeatable:
        return None
    layouts = [(x._layout, mirror is not None) for x, mirror in made]
    return _Replay(plan, recipes, layouts, last, witness.writes)


class Replays:
    def __init__(self, function: Callable[..., Any], name: str, fastmath: bool) -> None:
        self._function, self._settings = function, (name, fastmath)
        self._known: tuple[Captures, Kept] | None = None
        self._is_pure = True

    def _kept(self) -> Kept | None:
        """The replays that suit what the function captures now."""
        if self._is_pure and not ((known := self._known) and known[0].current()):
            self._is_pure = purity.is_pure(self._function, captures := Captures())
            self._known = (captures, Kept()) if self._is_pure else None
        return known[1] if (known := self._known) else None

    def call(self, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
        given = (*args, *keywords.values())
        arrays = [x for x in given if type(x) is Array]
        is_plain = arrays and all(type(x) is Array or purity.is_constant(x) for x in given)
        if is_plain and (kept := self._kept()) is not None:
            kinds = [x._layout if type(x) is Array else Fixed(x) for x in given]
            key, device = (devices.chosen(), *keywords, *kinds), arrays[0]._device
            if (replay := kept.get(key)) and replay.suits(device, arrays):
                return replay.run(device, arrays)
            if key not in kept and _are_apart(arrays) and all(x._device is device for x in arrays):
                witness = _Witness(*self._settings, device)
                returned = witness.call(self._function, args, keywords)
                kept.keep(key, _replay(witness, arrays, returned))
                return returned
        return Recorder(*self._settings).call(self._function, args, keywords)
