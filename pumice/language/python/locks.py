"""Locks that Ctrl-C never leaves held.

Python runs signal handlers as a call into C returns. Since 3.14, that includes the call by which
`with` takes one of `threading`'s locks, so an exception can come before the block that would
release it. Taking the next item of an iterator is not a call, and these locks are taken that way.
"""

import threading
from collections.abc import Callable
from itertools import repeat, starmap
from typing import Any, ClassVar


class Lock:
    # `__exit__` is the inner lock's own. A Python function could be interrupted as it begins.
    __slots__ = ("__exit__", "__weakref__", "_attempts", "acquisitions", "inner", "release")
    _make: ClassVar[Any] = staticmethod(threading.Lock)

    def __init__(self, inner: Any = None) -> None:
        self.inner = inner = inner or self._make()
        self.release: Callable[[], None] = inner.release
        self.__exit__: Callable[..., None] = inner.__exit__
        self.acquisitions = starmap(inner.acquire, repeat(()))
        """An endless iterator. Fetching an item waits for the lock and takes it."""
        self._attempts = starmap(inner.acquire, repeat((False,)))

    def __enter__(self) -> None:
        for _ in self.acquisitions:
            return

    def if_free(self, action: Callable[[], object]) -> object:
        """Call `action` with the lock held, or return `None` at once if it is taken.

        This is for finalisers, which must not wait.
        """
        for is_taken in self._attempts:
            if not is_taken:
                break
            try:
                return action()
            finally:
                self.release()
        return None


class RLock(Lock):
    """A re-entrant `Lock`: the thread that holds it may take it again."""

    __slots__ = ()
    _make = staticmethod(threading.RLock)
