"""Spares a compile from CPython's garbage collector, and from its remapping of frame memory.

Together, the two would take a quarter of a compile's time.
"""

import gc
from collections.abc import Callable
from functools import partial, wraps
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def with_room(call: Callable[[], T]) -> T:
    """Make a call with room for deep recursion below it.

    CPython maps and unmaps memory whenever its frames cross the end of a 16 KiB chunk. This frame
    is so large that it gets a chunk of its own, which has room for the rest.
    """
    return call()


with_room.__code__ = with_room.__code__.replace(co_stacksize=1 << 16)


def burst(function: Callable[P, T]) -> Callable[P, T]:
    """Decorate a function that recurses deeply, and makes many objects that die when it returns.

    The garbage collector is paused until then. It would walk all the IR, over and over, in vain.
    """

    @wraps(function)
    def run(*args: P.args, **keywords: P.kwargs) -> T:
        if not gc.isenabled():  # as inside another burst
            return function(*args, **keywords)
        try:
            gc.disable()
            return with_room(partial(function, *args, **keywords))
        finally:
            gc.enable()

    return run
