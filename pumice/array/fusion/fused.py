"""`@pm.fuse`, and the function that it makes."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import MethodType
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, overload

from pumice.array.core import deferral
from pumice.array.fusion.replays import Replays
from pumice.jit.launcher import current_observer
from pumice.language.python.forking import no_fork

if TYPE_CHECKING:
    from pumice.explain.compiled import CompiledKernels

P = ParamSpec("P")
R = TypeVar("R")


class Fused(Generic[P, R]):
    """A function of arrays that launches as few kernels as it can."""

    def __init__(self, function: Callable[P, R], fastmath: bool) -> None:
        self.__name__ = "fused"
        functools.update_wrapper(self, function, updated=())
        self.function, self._fastmath = function, fastmath
        self._replays = Replays(function, self.__name__, fastmath)

    def __call__(self, *args: P.args, **keywords: P.kwargs) -> R:
        if observer := current_observer():
            observer.before_fused_call(self, args, keywords)
        if (outer := deferral.thread.recorder) is None:
            return self._replays.call(args, keywords)
        if outer.fastmath == self._fastmath:
            return self.function(*args, **keywords)
        return self._replays.record(args, keywords)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def compile(
        self,
        *example_args: Any,
        target: str = "cuda:sm_90",
        locations: bool = False,
        **keywords: Any,
    ) -> CompiledKernels:
        """Compile for a target that need not be present, to look at the kernels.

        The function runs on copies of the examples. A `pm.ArraySpec` stands for zeros, with 1,024
        along each of the last two axes and 2 along any other.
        """
        with no_fork():  # The function itself may wait for other threads, so it runs outside.
            from pumice.array.fusion.inspection import Inspector

            inspector = Inspector(self.__name__, self._fastmath, target, locations)
        return inspector.inspect(self.function, example_args, keywords)

    def __reduce__(self: Any) -> str | tuple[Any, ...]:
        """Pickle the function by name if another process could import it, and else by value."""
        name, home = getattr(self, "__qualname__", ""), self.__module__
        if home != "__main__" and getattr(sys.modules.get(home), name, None) is self:
            return name
        return Fused, (self.function, self._fastmath)

    def __repr__(self) -> str:
        return f"<pumice fused function {self.__name__}>"


@overload
def fuse(function: Callable[P, R], /, *, fastmath: bool = False) -> Fused[P, R]: ...
@overload
def fuse(*, fastmath: bool = False) -> Callable[[Callable[P, R]], Fused[P, R]]: ...
def fuse(function: Any = None, /, *, fastmath: bool = False) -> Any:
    """Make a function of arrays launch as few kernels as it can.

    It is still ordinary Python, and may do anything. Its operations on arrays wait until it
    returns, or until something needs their values. If it does nothing else, a call like an earlier
    one only launches the kernels.

    fastmath: allow faster, less exact float arithmetic, as in a kernel.
    """
    if function is None:
        return functools.partial(fuse, fastmath=fastmath)
    if not callable(function):
        raise TypeError(f"`pm.fuse` takes a function, not {function!r}")
    return Fused(function, bool(fastmath))
