"""`@planned`: the cheap way from a call of an array operation to its launches.

    @planned
    def doubled(x): ...           doubled(a)    runs the function
                                  doubled(b)    has the same layout, so it is traced too
                                  doubled(c)    only allocates and launches, from generated code

What a planned function does must follow from its arrays' layouts, from which of them overlap, and
from its other arguments. It may allocate, take views, launch kernels and make `step`s. If it does
anything else with an array's memory, such as reading it, it is run in full each time.
"""

import functools
import inspect
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from types import BuiltinFunctionType, EllipsisType, FunctionType, NoneType
from typing import Any, TypeVar, overload

import numpy as np

from pumice.array.core.base import PLAIN_CLASSES, BaseArray
from pumice.array.core.replays import DECLINED, Replay, declines
from pumice.array.core.traces import NUMBERS, trace
from pumice.cache.layers import BoundedCache
from pumice.jit.variants.script import compiled, listed
from pumice.runtime import tracing
from pumice.runtime.device import Device
from pumice.runtime.tracing import convert, refuse, require, step

__all__ = ["convert", "own_key", "planned", "refuse", "require", "step"]

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T", bound=type)

_MAX_KEYS = 1024
_MAX_TRACES = 4
"""Calls with one key may differ in how their arrays overlap. So many of them get a replay."""
_MAX_MISSES = 64
"""After so many calls that no replay took, those may be out of date, and are made anew."""
_OWN_KEYS: set[type] = {NoneType, EllipsisType, int, str, FunctionType, BuiltinFunctionType}
"""The classes whose instances are equal only if they are the same to any function."""
_TYPED_KEYS = (bool, type, np.dtype, np.ufunc, np.bool_, np.integer, functools.partial, Device)


class Unplannable(Exception):
    """An argument has no key."""


def own_key(kind: T) -> T:
    """Declare that a class's instances are immutable, and the same to any function if equal."""
    _OWN_KEYS.add(kind)
    return kind


def key_of(x: Any, numbers_vary: bool = False) -> Hashable:
    """Return all that a planned function may know of an argument."""
    if (kind := type(x)) in PLAIN_CLASSES:
        return x.layout
    if numbers_vary and kind in NUMBERS:
        return kind
    if kind in _OWN_KEYS:
        return x
    if kind is tuple and not numbers_vary and _OWN_KEYS.issuperset(map(type, x)):
        return x
    if kind is tuple or kind is list:
        return kind, *[y.layout if type(y) in PLAIN_CLASSES else key_of(y, numbers_vary) for y in x]
    if isinstance(x, _TYPED_KEYS):
        return kind, x
    if kind is slice:
        return kind, key_of(x.start), key_of(x.stop), key_of(x.step)
    if kind in NUMBERS:  # by its bits, since 0.0 equals -0.0
        return kind, np.asarray(x).tobytes()
    if isinstance(x, BaseArray) and not x.is_pending:
        return kind, x.layout
    raise Unplannable


@dataclass
class _History:
    """What has become of the calls with one key that no replay took."""

    traces: int = 0
    misses: int = 0
    """The calls that came after the traces had run out."""


@dataclass
class Plans:
    """A function's replays. They are called with a value for each of its parameters."""

    numbers: Sequence[int] = ()
    """The positions of the parameters whose numbers vary."""
    traces_at_once: bool = False
    """Many keys come only once, so the first call is otherwise not traced."""
    replays: BoundedCache = field(default_factory=lambda: BoundedCache(_MAX_KEYS))
    _histories: BoundedCache = field(default_factory=lambda: BoundedCache(_MAX_KEYS))

    def run(self, key: Hashable, function: Callable[..., Any], values: Sequence[Any]) -> Any:
        """Make a call that no replay took."""
        if key is None or tracing.thread.is_watched:
            return function(*values)
        if (history := self._histories.get(key)) is None:
            history = self._histories.keep(key, _History())
            if not self.traces_at_once:
                return function(*values)
        if history.traces >= _MAX_TRACES:
            history.misses += 1
            if history.misses >= _MAX_MISSES and self.replays.pop(key, None):
                history.traces = history.misses = 0
            return function(*values)

        def keep(replay: Replay | None) -> None:
            history.traces += 1
            if replay:
                self.replays.keep(key, replay)

        return trace(function, values, self.numbers, self.replays.get(key, declines), keep)


_SCOPE: dict[str, Any] = {
    "__name__": __name__,
    "DECLINED": DECLINED,
    "NUMBERS": NUMBERS,
    "PLAIN_CLASSES": PLAIN_CLASSES,
    "Unplannable": Unplannable,
    "are_own_keys": _OWN_KEYS.issuperset,
    "class_of": type,
    "key_of": key_of,
}
_WRAPPER = """\
def wrapper{signature}:
    try: _key = {key}
    except Unplannable: _key = None
    if (_replay := _find(_key)) and (_made := _replay({values})) is not DECLINED: return _made
    return _run(_key, _call, ({values}))
def _call({values}): return _function({arguments})
"""


def _wrapper(function: Callable[..., Any], numbers: Sequence[str]) -> Callable[..., Any]:
    """Generate a function with the same parameters, since `*args` would cost as much as a view."""
    parameters = list(inspect.signature(function).parameters.values())
    plans = Plans([n for n, x in enumerate(parameters) if x.name in numbers])
    scope = {**_SCOPE, "_function": function, "_find": plans.replays.get, "_run": plans.run}
    keys: list[str] = []
    for x in parameters:
        key = f"key_of({x.name})"
        if x.kind is x.VAR_POSITIONAL:
            key = f"{x.name} if are_own_keys(map(class_of, {x.name})) else {key}"
        if x.name in numbers:
            key = f"_kind if _kind in NUMBERS else key_of({x.name}, True)"
        key = f"{x.name}.layout if (_kind := class_of({x.name})) in PLAIN_CLASSES else {key}"
        if x.default is not x.empty:
            scope[f"default_{x.name}"] = x.default
            key = f"DECLINED if {x.name} is default_{x.name} else {key}"
        keys.append(f"({key})")
    bare = [x.replace(annotation=x.empty, default=x.empty) for x in parameters]
    passed = (f"{x.name}={x.name}" if x.kind is x.KEYWORD_ONLY else str(x) for x in bare)
    text = _WRAPPER.format(
        signature=inspect.Signature(bare),
        key=", ".join(keys),
        values=listed(x.name for x in bare),
        arguments=listed(passed),
    )
    exec(compiled(text, f"{__file__} <planned>", "exec"), scope)
    wrapper: Any = functools.update_wrapper(scope["wrapper"], function)
    wrapper.__defaults__, wrapper.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    return wrapper


@overload
def planned(function: F, /) -> F: ...
@overload
def planned(*, numbers: Sequence[str]) -> Callable[[F], F]: ...
def planned(function: Any = None, /, *, numbers: Sequence[str] = ()) -> Any:
    """Repeat a function's allocations and launches, for calls that are like an earlier one.

    numbers: the parameters whose numbers vary between calls that count as alike. The function may
        only look at such a number's class, `convert` it, and pass it to launches and steps. It must
        pass them no numbers of its own.
    """
    if function is None:
        return functools.partial(_wrapper, numbers=numbers)
    return _wrapper(function, numbers)
