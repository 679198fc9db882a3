"""A kernel that is a method, once it has been read from an instance."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from pumice.language.python.classes import Bound

if TYPE_CHECKING:
    from pumice.explain.compiled import Compiled


class BoundKernel(Bound):
    """What `sim.step` is. It has the kernel's forms of launch, and passes `sim` for `self`."""

    __slots__ = ()

    @property
    def __name__(self) -> str:
        return self.__func__.__name__

    def over(self, *sizes: Any, **options: Any) -> Callable[..., None]:
        return partial(self.__func__.over(*sizes, **options), self.__self__)

    def configure(self, *args: Any, **options: Any) -> Callable[..., None]:
        return partial(self.__func__.configure(*args, **options), self.__self__)

    def tiles(self, *grid: Any, **options: Any) -> Callable[..., None]:
        return partial(self.__func__.tiles(*grid, **options), self.__self__)

    def __getitem__(self, configuration: Any) -> Callable[..., None]:
        return partial(self.__func__[configuration], self.__self__)

    def compile(self, *example_args: Any, **options: Any) -> Compiled:
        return self.__func__.compile(self.__self__, *example_args, **options)

    def max_blocks(self, *args: Any, **options: Any) -> int:
        return self.__func__.max_blocks(self.__self__, *args, **options)

    def __call__(self, *args: Any, **keywords: Any) -> None:
        self.__func__(self.__self__, *args, **keywords)

    def __repr__(self) -> str:
        return f"<pumice kernel {self.__func__.__name__} of {self.__self__!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return BoundKernel, (self.__func__, self.__self__)
