"""Python threads that help with calls which release the GIL.

They are kept, since starting one can take as long as its work. They are no `ThreadPoolExecutor`,
whose `submit` needs a lock that a fork holds while it waits for the stream that is submitting.
"""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from queue import SimpleQueue

from pumice.runtime.drivers.cpu.workers import thread_count

_Offers = SimpleQueue[tuple[Future[None], Callable[[], None]]]


def in_parallel(first: Callable[[], None], second: Callable[[], None]) -> None:
    """Offer `second` to a helper. If none has taken it by the end of `first`, do it here."""
    _offers(os.getpid()).put((offer := Future[None](), second))
    try:
        first()
    finally:  # which must not leave a helper at work in the caller's arrays
        (second if offer.cancel() else offer.result)()


@cache
def _offers(process: int) -> _Offers:
    """Start the helpers of a process. A forked child has none of its parent's."""
    offers: _Offers = SimpleQueue()
    for _ in range(max(thread_count() - 1, 1)):
        with suppress(RuntimeError):  # at exit, or past the system's limit
            threading.Thread(None, _help, "pumice helper", [offers], daemon=True).start()
    return offers


def _help(offers: _Offers) -> None:
    while True:
        offer, work = offers.get()
        if offer.set_running_or_notify_cancel():
            try:
                offer.set_result(work())
            except Exception as error:
                offer.set_exception(error)
