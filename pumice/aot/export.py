"""`@pm.export`, which says how a C program launches a kernel."""

from __future__ import annotations

import inspect
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, ParamSpec, Protocol, overload
from weakref import WeakKeyDictionary

from pumice.jit.kernel import Kernel, kernel
from pumice.jit.methods import BoundKernel

P = ParamSpec("P")
Sizes = int | Sequence[int] | Callable[..., Any]
"""Numbers, or a function that gives them from those of the kernel's parameters that it names."""


@dataclass(frozen=True)
class Export:
    name: str | None
    ndim: int | Mapping[str, int]
    constants: Mapping[str, Any]
    types: Mapping[str, Any]
    over: Sizes | str | None
    grid: Sizes | None
    block: Sizes | None
    cluster: Sizes | None
    shared_bytes: Sizes | None
    tiles: Sizes | None
    warps: Sizes | None
    stages: Sizes | None

    def __post_init__(self) -> None:
        given = {name for name in _OPTIONS if getattr(self, name) is not None}
        if given and not any(needed <= given <= needed | rest for needed, rest in _FORMS):
            raise TypeError(
                f"`pm.export` cannot launch by {', '.join(f'`{x}=`' for x in sorted(given))}. Give "
                "`over=`; or `grid=` and `block=`, with any `cluster=` and `shared_bytes=`; or "
                "`tiles=`, with any `warps=` and `stages=`"
            )


_FORMS: tuple[tuple[set[str], set[str]], ...] = (
    ({"over"}, set()),
    ({"grid", "block"}, {"cluster", "shared_bytes"}),
    ({"tiles"}, {"warps", "stages"}),
)
"""The options that each form of launch needs, and the rest that it takes."""
_OPTIONS = [name for needed, rest in _FORMS for name in needed | rest]

exports: WeakKeyDictionary[Kernel[...], list[Export]] = WeakKeyDictionary()
_keepers: list[list[tuple[object, Kernel[...]]]] = []


@contextmanager
def keeping() -> Iterator[list[tuple[object, Kernel[...]]]]:
    """Each kernel that is marked meanwhile, after the globals whose top level led to that.

    One that is made in a loop, or in an expression, has no name by which to be found later.
    """
    _keepers.append([])
    try:
        yield _keepers[-1]
    finally:
        _keepers.pop()


def _running_globals() -> object:
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    return next((x.f_globals for x in frames if x.f_code.co_name == "<module>"), None)


class Exporter(Protocol):
    @overload
    def __call__(self, function: Kernel[P], /) -> Kernel[P]: ...
    @overload
    def __call__(self, function: Callable[P, None], /) -> Kernel[P]: ...


@overload
def export(function: Kernel[P], /) -> Kernel[P]: ...
@overload
def export(function: Callable[P, None], /) -> Kernel[P]: ...
@overload
def export(
    *,
    over: Sizes | str | None = None,
    grid: Sizes | None = None,
    block: Sizes | None = None,
    cluster: Sizes | None = None,
    shared_bytes: Sizes | None = None,
    tiles: Sizes | None = None,
    warps: Sizes | None = None,
    stages: Sizes | None = None,
    ndim: int | Mapping[str, int] = 1,
    constants: Mapping[str, Any] | None = None,
    types: Mapping[str, Any] | None = None,
    name: str | None = None,
) -> Exporter: ...
def export(
    function: Any = None,
    /,
    *,
    over: Sizes | str | None = None,
    grid: Sizes | None = None,
    block: Sizes | None = None,
    cluster: Sizes | None = None,
    shared_bytes: Sizes | None = None,
    tiles: Sizes | None = None,
    warps: Sizes | None = None,
    stages: Sizes | None = None,
    ndim: int | Mapping[str, int] = 1,
    constants: Mapping[str, Any] | None = None,
    types: Mapping[str, Any] | None = None,
    name: str | None = None,
) -> Any:
    """Mark a function or a kernel for `pumice build`. The result is a kernel like any other.

    over: the size of the launch, or the name of an integer or an array that gives it.
    grid, block, cluster, shared_bytes: as for `Kernel.configure`.
    tiles, warps, stages: as for `Kernel.tiles`.
    ndim: the number of axes of every array, or of some by name, when the rest have one.
    constants: values for its `pm.Const` parameters. A profile's take their place.
    types: what annotations do not say, each as an example, a type or text such as "float32[:]".
    name: what C calls it, after the library's prefix.

    A size may be a function of some of the kernel's parameters: `grid=lambda x: x.shape[0]`.
    A part of a state is named by its path, as in `over="fluid.density"` or `ndim={"grids[0]": 2}`.
    The kernel's `__doc__` becomes a comment in the header.
    """
    sizes = over, grid, block, cluster, shared_bytes, tiles, warps, stages
    marked = Export(name, ndim, dict(constants or {}), dict(types or {}), *sizes)

    def decorate(given: Any) -> Any:
        function, own = given, marked
        if isinstance(given, BoundKernel):  # whose instance is the example for `self`
            function = given.__func__
            own = replace(marked, types={"self": given.__self__, **marked.types})
        made: Kernel[Any] = function if isinstance(function, Kernel) else kernel(function)
        exports.setdefault(made, []).insert(0, own)  # in the order that a reader sees them
        for kept in _keepers:
            kept.append((_running_globals(), made))
        return given if isinstance(given, BoundKernel) else made

    return decorate if function is None else decorate(function)
