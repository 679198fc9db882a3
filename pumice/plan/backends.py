"""What a backend is, and how one is found by its name.

A backend joins all that is particular to one kind of device. Shared code asks it, and never tests a
target's name. A package adds one with an entry point whose name is the backend's:

    [project.entry-points."pumice.backends"]
    opencl = "pumice_opencl:BACKEND"

A backend has two halves, and each method imports what it needs when it is called. The first half
runs code, and the second compiles it. So a launch that finds its code in the cache imports no xDSL.
The results of the methods belong to higher layers, so their types are given in words.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import import_module
from typing import Any, ClassVar

from pumice.language.errors import PumiceError

ENTRY_POINTS = "pumice.backends"
BUILT_IN = ("cuda", "cpu", "vulkan", "debug")
"""In order of preference. They are entry points too, but are imported directly, since reading the
entry points of every installed package would double the time of a warm first launch."""


class Backend(ABC):
    name: ClassVar[str]
    """The name of its devices and targets, up to any colon."""
    is_numbered: ClassVar[bool] = True
    """Whether its devices are named "NAME:0", "NAME:1" and so on. If not, there is just one."""
    languages: ClassVar[tuple[str, str]] = "Source", "Assembly"
    """What `pumice explain` calls the emitter's text and the toolchain's."""
    stage_name: ClassVar[str | None] = None
    """The name of its `stage()`, by which `validate` finds that."""

    # The half that runs code.

    def device_count(self) -> int:
        """Count its devices, usable or not. Raise a `DeviceError` to say why there are none."""
        return 1

    @abstractmethod
    def open(self, index: int) -> Any:
        """Return the `Driver` of a device, or raise a `DeviceError`."""

    def toolchain_version(self, target: str) -> object:
        """Return a value whose `repr` changes whenever code cached for `target` is stale."""
        return None

    def lacks(self, target: str) -> frozenset[str]:
        """Name the capabilities that devices of `target` lack. Tests that need one are skipped."""
        return frozenset()

    def remarks(self) -> Iterable[str]:
        """Return what `pumice devices` should say about the toolchain."""
        return ()

    # The half that compiles.

    def target_names(self) -> tuple[str, ...]:
        """List the usual targets, for messages. A backend that compiles nothing has none."""
        return ()

    def target(self, name: str, max_shared_bytes: int | None) -> Any | None:
        """Return the `Target` of this name, or `None` if there is none.

        `max_shared_bytes` is what a real device reports, in place of what its kind usually has.
        """
        return None

    def stage(self) -> Any:
        """Return the `Stage` that lists the operations which its emitter can print."""
        raise NotImplementedError

    def pipelines(self) -> Iterable[Any]:
        """Return `Pipeline`s that together hold each pass that it may run."""
        return ()

    def platform(self) -> Any | None:
        """Return the subclass of `Platform` with which `pumice build` makes a C library, if any."""
        return None


@cache
def _entry_points() -> dict[str, Any]:
    found = import_module("importlib.metadata").entry_points(group=ENTRY_POINTS)
    return {point.name: point for point in found if point.name not in BUILT_IN}


@cache
def _load(name: str) -> Backend:
    if name in BUILT_IN:
        return import_module(f"pumice.backends.{name}").BACKEND
    point = _entry_points()[name]
    try:
        backend = point.load()
    except Exception as error:
        raise PumiceError(f"the backend {point.value} fails with {error!r}") from error
    if not isinstance(backend, Backend) or backend.name != name:
        raise PumiceError(f"{point.value} must be a `Backend` whose name is {name!r}")
    return backend


def find(name: str) -> Backend | None:
    """Return the backend of a device or a target, such as "cpu", "cuda:1" or "cuda:sm_90"."""
    kind = name.partition(":")[0]
    return _load(kind) if kind in BUILT_IN or kind in _entry_points() else None


def of(name: str) -> Backend:
    """Return the backend of a device or a target that is known to exist."""
    return _load(name.partition(":")[0])


def installed() -> Iterator[Backend]:
    """Yield each backend that loads, the built-in ones first. Each loads when its turn comes."""
    yield from map(_load, BUILT_IN)
    for name in sorted(_entry_points()):
        try:
            backend = _load(name)
        except PumiceError:
            continue  # One broken package must not break the others. `failures` reports it.
        yield backend


def failures() -> Iterator[tuple[str, PumiceError]]:
    """Yield the name of each backend that does not load, with the reason."""
    for name in sorted(_entry_points()):
        try:
            _load(name)
        except PumiceError as error:
            yield name, error
