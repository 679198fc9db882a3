"""What kernels print. They leave numbers in a log on the device, and the host formats them."""

import sys
from collections.abc import Callable, Iterable

import numpy as np

from pumice.language.python.locks import RLock
from pumice.plan.artifact import LOG_LENGTH
from pumice.runtime.faults.reporters import Reporter, message_at
from pumice.runtime.memory.scratch import Scratch
from pumice.runtime.ordering.timeline import Pending, Timeline
from pumice.runtime.ordering.tracker import Tracker


class Log:
    def __init__(self, tracker: Tracker, allocate: Callable[[int, bool], Scratch]) -> None:
        self._tracker, self._allocate, self._lock = tracker, allocate, RLock()
        self._memory: Scratch | None = None
        self._printing: Pending = {}
        self._reporters: set[Reporter] = set()
        """Of the kernels that have been launched since the log was last read."""

    def address(self) -> int:
        with self._lock:
            self._memory = self._memory or self._allocate(8 * LOG_LENGTH, False)
            return self._memory.address

    def submit(
        self, timeline: Timeline, reporters: Iterable[Reporter], submit: Callable[[], int]
    ) -> int:
        """A launch that may print must not fall between reading the log and clearing it."""
        with self._lock:
            self._reporters.update(reporters)
            try:
                return submit()
            finally:
                self._printing[timeline] = timeline.submitted

    def flush(self) -> None:
        """Print what kernels have printed."""
        if self._memory and self._printing:
            self._tracker.wait(self._printing.copy())
            with self._lock:
                self._tracker.wait(self._printing)
                _print_and_empty(self._memory)
                self._printing, self._reporters = {}, set()

    def after_fork(self) -> None:
        self._lock = RLock()


def _print_and_empty(memory: Scratch) -> None:
    (asked,) = memory.read(np.empty(1, np.int64)).tolist()
    words, at = memory.read(np.empty(min(1 + asked, LOG_LENGTH), np.int64)).tolist(), 1
    memory.clear(8 * len(words))
    while at < len(words) and words[at]:
        message = message_at(*divmod(words[at], 1 << 32))
        end = at + 1 + len(message.types)
        print(message.format(words[at + 1 : end]), end="")
        at = end
    if at <= asked:
        print(
            f"pumice: kernels printed more than {LOG_LENGTH} words; the rest is lost",
            file=sys.stderr,
        )
