"""Repeats a call of a pure fused function without running it.

What such a function launches follows from its arguments' layouts and numbers, unless it looks at an
array's values. So it is traced and replayed, as a `planned` function is.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from pumice.array.array import Array
from pumice.array.core.plans import Plans
from pumice.array.core.replays import DECLINED
from pumice.array.fusion import purity
from pumice.array.fusion.recorder import Recorder
from pumice.language.captures import Captures
from pumice.language.signature import Fixed
from pumice.runtime import devices, tracing


def _is_inert(x: Any) -> bool:
    """Return whether a value leads to nothing but arrays and constants."""
    if type(x) in (tuple, list, dict):
        return all(map(_is_inert, x.items() if type(x) is dict else x))
    return isinstance(x, Array) or purity.is_constant(x)


def _kinds_of(given: Sequence[Any]) -> list[Hashable] | None:
    """Return what a replay depends on, if the arguments are different arrays and constants."""
    kinds, seen = list[Hashable](), set[int]()
    for x in given:
        # Asking a value for its layout gives it memory.
        if isinstance(x, Array) and x.layout and not x.is_pending and id(x) not in seen:
            kinds.append(x.layout)
            seen.add(id(x))
        elif purity.is_constant(x):
            kinds.append(Fixed(x))
        else:
            return None
    return kinds


class Replays:
    def __init__(self, function: Callable[..., Any], name: str, fastmath: bool) -> None:
        self._function, self._settings = function, (name, fastmath)
        self._known: tuple[Captures, Plans] | None = None
        self._is_pure = True

    def _plans(self) -> Plans | None:
        """Return the replays that suit what the function captures now, unless it is impure."""
        if self._is_pure and not ((known := self._known) and known[0].current()):
            self._is_pure = purity.is_pure(self._function, captures := Captures())
            self._known = (captures, Plans(traces_at_once=True)) if self._is_pure else None
        return known[1] if (known := self._known) else None

    def call(self, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
        given = (*args, *keywords.values())
        if not (kinds := _kinds_of(given)) or (plans := self._plans()) is None:
            return self.record(args, keywords)
        key = devices.chosen(), *keywords, *kinds
        if (replay := plans.replays.get(key)) and (result := replay(*given)) is not DECLINED:
            return result
        return plans.run(key, lambda *_: self._record_for_replay(args, keywords), given)

    def _record_for_replay(self, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
        result = self.record(args, keywords)
        if not _is_inert(result):  # A closure or an iterator, say, would be this call's for ever.
            tracing.refuse()
        return result

    def record(self, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
        """Run the function, and keep nothing for later calls."""

        def is_pure() -> bool:
            return _is_inert((*args, *keywords.values())) and self._plans() is not None

        return Recorder(*self._settings, is_pure).call(self._function, args, keywords)
