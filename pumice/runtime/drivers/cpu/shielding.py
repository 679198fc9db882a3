"""Runs code that an exception from a signal handler would leave half done."""

import _thread
from collections.abc import Callable


def shielded(function: Callable[[], object]) -> None:
    """Call `function` on a thread of its own, where no signal handler runs, and wait for it.

    Ctrl-C interrupts only the wait: the function runs whole or not at all. `Thread.start` needs
    this, since it is Python code, and so the thread here is started by one call into C.
    """
    running, failures = _thread.allocate_lock(), list[BaseException]()

    def run() -> None:
        try:
            function()
        except BaseException as error:
            failures.append(error)
        finally:
            running.release()

    running.acquire()
    try:
        _thread.start_new_thread(run, ())
    except RuntimeError:  # at exit, or past the system's limit
        run()
    running.acquire()
    if failures:
        raise failures.pop()
