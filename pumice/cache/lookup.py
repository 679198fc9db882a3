"""The ways to find compiled code.

A Python kernel is found by its source and what it captures, which needs no compiler, and so is a
fused function's program. A user's IR is found by the code that its passes emit, which saves only
the toolchain's time.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from pumice.cache import codec, environment, layers
from pumice.cache.disk import Entry
from pumice.cache.environment import digest
from pumice.cache.fingerprint import Fingerprint, Opaque, Path, Span
from pumice.language.captures import Captures
from pumice.language.python.lazy import cached_property
from pumice.language.python.source import Source
from pumice.plan.artifact import Artifact, Plan

_UNREADABLE = (Opaque, LookupError, TypeError, ValueError)


def _matches(
    group: str, start: Callable[[], Fingerprint], name_of: Callable[[Fingerprint], str]
) -> Iterator[tuple[Entry, Fingerprint, Captures, Callable[[], None]]]:
    """The entries that were made with the values captured now, each with a way to count a hit.

    An entry's name is three digests: of the paths that the front end read, of the values that it
    found at their ends, and of whatever else tells entries apart.
    """
    for layer in layers.LAYERS:
        followed: dict[str, tuple[Fingerprint, Captures] | None] = {}
        for name in layer.names(group):
            with suppress(*_UNREADABLE):
                paths, values, _ = name.split("-")
                if paths not in followed and (entry := layer.read(group, name)):
                    followed[paths], found = None, start()
                    followed[paths] = found, found.follow([Path(*x) for x in entry.data["paths"]])
                if (now := followed.get(paths)) and name_of(now[0]) == values:
                    if entry := layer.read(group, name):
                        yield entry, *now, partial(layer.hit, group, name, entry)


class Shelf:
    """The variants of one kernel, for one target and one set of argument types."""

    def __init__(self, start: Callable[[], Fingerprint], target: str, *rest: Any) -> None:
        """It raises `Opaque` if the constants cannot be compared between processes."""
        self._start = start
        tools = environment.compiler(), environment.toolchain(target)
        self.group = digest(*tools, start().digest, *rest)

    @staticmethod
    def for_text(text: str, files: Sequence[str], target: str, *rest: Any) -> Shelf:
        """IR text says where each operation stands, so its lines count from the tops of files."""

        def start() -> Fingerprint:
            found = Fingerprint(_matches, Source.of(_matches), [text])
            found.spans[:] = (Span(file, 0, sys.maxsize) for file in files)
            return found

        return Shelf(start, target, *rest)

    def find(self, suits: Callable[[Plan], bool]) -> tuple[Artifact, Captures] | None:
        for entry, found, captures, hit in _matches(self.group, self._start, lambda x: x.digest):
            with suppress(*_UNREADABLE):
                if suits((artifact := codec.decode(*entry, found.spans)).plan):
                    hit()
                    return artifact, captures
        return None

    def covers(self, captures: Captures) -> bool:
        """Whether another process could tell that it captures the same values."""
        with suppress(Opaque):
            self._start().trace(captures)
            return True
        return False

    def keep(self, artifact: Artifact, captures: Captures) -> None:
        with suppress(Opaque):
            found = self._start()
            paths = found.trace(captures)
            data = codec.encode(artifact, found.spans) | {"paths": paths}
            parts = digest(paths)[:16], found.digest, digest(data["requires"], data["lacks"])[:16]
            layers.store(self.group, "-".join(parts), Entry(data, artifact.binary))


class DataShelf:
    """What the compiler has made of a value that holds Python functions, for every target."""

    def __init__(self, value: Any) -> None:
        self._start = partial(Fingerprint, _matches, Source.of(_matches), [value])

    @cached_property
    def _group(self) -> str:
        return digest(environment.compiler(), self._start().digest)

    @staticmethod
    def _name_of(found: Fingerprint) -> str:
        """The data may say where the functions stand."""
        return digest(found.digest, found.spans)

    def find(self) -> tuple[dict[str, Any], Captures] | None:
        with suppress(Opaque):
            for entry, _, captures, _ in _matches(self._group, self._start, self._name_of):
                return entry.data, captures
        return None

    def keep(self, data: dict[str, Any], captures: Captures) -> None:
        with suppress(Opaque):
            paths = (found := self._start()).trace(captures)
            name = f"{digest(paths)[:16]}-{self._name_of(found)}-0"
            layers.store(self._group, name, Entry(data | {"paths": paths}, b""))


class TuningShelf(DataShelf):
    """What timing a kernel has shown, which holds wherever its functions stand."""

    def __init__(self, start: Callable[[], Fingerprint], target: str, *rest: Any) -> None:
        """It raises `Opaque` if the constants cannot be compared between processes."""
        self._start, self._group = start, Shelf(start, target, "tuning", *rest).group

    @staticmethod
    def _name_of(found: Fingerprint) -> str:
        return found.digest


def by_emitted_code(target: str, key: object, build: Callable[[], Entry]) -> Entry:
    name = group = digest(environment.compiler(), environment.toolchain(target), key)
    with layers.turn(group):
        for layer in layers.LAYERS:
            if name in layer.names(group) and (entry := layer.read(group, name)):
                layer.hit(group, name, entry)
                return entry
        entry = build()
        layers.counts.compiles += 1
        layers.store(group, name, entry)
        return entry
