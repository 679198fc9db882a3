"""What `kernel.over(...)` and `kernel[...]` return."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from pumice.jit.call import Call
from pumice.jit.geometry import Geometry
from pumice.jit.hidden import until_learned
from pumice.jit.variants.fast_launch import FastLaunch
from pumice.language.errors import CompileError
from pumice.language.python.classes import items_of
from pumice.language.records import vec
from pumice.language.signature import MAX_ITEMS, Fixed
from pumice.runtime import devices, tracing
from pumice.runtime.device import Device
from pumice.runtime.stream import Stream
from pumice.runtime.views.view import View

if TYPE_CHECKING:
    from pumice.jit.kernel import Kernel

MAX_FAST_LAUNCHES = 32
MAX_ALIKE = 8
"""How many fast launches share a key, which does not look inside an object or at captures."""


class Observer(Protocol):
    """What is shown a program's kernels before they run. It may raise to stop the program."""

    def before_launch(self, kernel: Kernel[Any], geometry: Geometry, args: Sequence[Any]) -> None:
        """See a launch that has no fast path, as a kernel's first has not."""

    def before_fused_call(
        self, function: Any, args: Sequence[Any], keywords: dict[str, Any]
    ) -> None:
        """See a call of a fused function."""


_observer: Observer | None = None


@contextmanager
def observed_by(observer: Observer) -> Iterator[None]:
    """Show `observer` the launches of every thread, until the block ends.

    A context variable would not do, since the threads that a program starts do not inherit it.
    """
    global _observer
    outer, _observer = _observer, observer
    try:
        yield
    finally:
        _observer = outer


def current_observer() -> Observer | None:
    return _observer


def _no_fast_launch(args: Sequence[Any], timeline: object) -> bool:
    return False


class Launcher:
    """Launches a kernel at one size: by its latest fast path, by another, or else the slow way."""

    def __init__(self, kernel: Kernel[...], geometry: Geometry, asked: str | Device | None) -> None:
        if asked is not None:
            devices.device(asked)
        self.kernel, self.geometry, self.asked = kernel, geometry, asked
        self._latest: FastLaunch = _no_fast_launch
        self._fast_launches: dict[object, tuple[FastLaunch, ...]] = {}
        kernel.launchers.add(self)

    def launch(self, /, *args: Any, **keywords: Any) -> None:
        latest = self._latest  # Python takes longer to call an attribute as if it were a method.
        if keywords or not latest(args, None):
            self._search(args, keywords, None)

    def on(self, stream: Stream) -> Callable[..., None]:
        if not isinstance(stream, Stream):  # pyright: ignore[reportUnnecessaryIsInstance]
            raise TypeError(f"the stream must be a `pm.Stream`, not {stream!r}")
        return partial(self._launch_on, stream)

    def _launch_on(self, stream: Stream, /, *args: Any, **keywords: Any) -> None:
        if keywords or not self._latest(args, stream.timeline):
            self._search(args, keywords, stream)

    def _search(
        self, args: tuple[Any, ...], keywords: dict[str, Any], stream: Stream | None
    ) -> None:
        given = self.kernel.bind(args, keywords)
        if (tracer := tracing.thread.tracer) and stream is None:
            tracer.launch(self, given)
            return
        key = tuple(map(kind_of, self.kernel.definition.parameters, given))
        alike, timeline = self._fast_launches.get(key, ()), stream and stream.timeline
        for fast_launch in alike:
            if fast_launch(given, timeline):
                break
        else:
            if (fast_launch := self.launch_slowly(given, stream=stream)) is None:
                return
            if len(self._fast_launches) >= MAX_FAST_LAUNCHES:
                self._fast_launches.clear()
            self._fast_launches[key] = (fast_launch, *alike[: MAX_ALIKE - 1])
        if self.kernel.positional_count is not None:  # or it would take keywords by position
            self._latest = fast_launch

    def launch_slowly(
        self, given: Sequence[Any], stand_ins: Sequence[Any] = (), stream: Stream | None = None
    ) -> FastLaunch | None:
        """Launch with a value for each parameter, and return a fast launch if there can be one.

        That takes arguments like any `stand_ins`, whose arrays cover the same bytes as those given.
        """
        if observer := _observer:
            observer.before_launch(self.kernel, self.geometry, given)
        call = partial(Call, self.kernel, self.geometry, self.asked, stream, given, stand_ins)
        try:
            return until_learned(lambda: call().run())
        except CompileError as error:  # It is about the user's lines, and ours would bury it.
            raise error.with_traceback(None)  # noqa: B904

    def forget(self) -> None:
        self._latest, self._fast_launches = _no_fast_launch, {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Launcher, (self.kernel, self.geometry, self.asked)


def kind_of(parameter: Any, argument: Any, depth: int = 0) -> object:
    """Return a key that tells most fast paths apart. Each still checks that it applies."""
    if isinstance(argument, View):
        return argument.layout
    if parameter.kind is Fixed or (callable(argument) and parameter.name != "self"):
        return Fixed(argument)
    if isinstance(argument, tuple) and tuple.__len__(argument) <= MAX_ITEMS and depth < 4:
        return type(argument), *[kind_of(parameter, x, depth + 1) for x in items_of(argument)]
    if isinstance(argument, np.void):
        return argument.dtype  # by value, since each record may have a dtype object of its own
    if isinstance(argument, vec):
        return tuple([kind_of(parameter, item) for item in argument.items])
    if parameter.name == "self" or isinstance(argument, dict):  # whose attributes may do anything
        return type(argument)
    return type(argument), id(getattr(argument, "dtype", None)), getattr(argument, "ndim", None)
