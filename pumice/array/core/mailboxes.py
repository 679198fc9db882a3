"""One number, sent from a kernel to the host as soon as it is known.

    count, marks = ask(x, launch_count, x)    # calls `launch_count(slot, tally, x)`

The kernel stores the number in `slot`, a word of the host's memory, and the host polls that word.
This costs far less than a copy or an event, and waits for nothing that was launched afterwards.
`kernels/indexing/posting.py` is the kernels' side.
"""

import ctypes
import time
from collections.abc import Callable
from typing import Any, TypeVar

from pumice.array.core.base import BaseArray
from pumice.array.kernels.indexing.posting import TALLY_LENGTH, TALLY_TYPE
from pumice.language.dtypes import INT64
from pumice.language.errors import Misuse
from pumice.runtime.device import Device
from pumice.runtime.tracing import refuse
from pumice.runtime.views import host, transfers
from pumice.runtime.views.workspaces import kept_zeros

R = TypeVar("R")

_EMPTY = -1
_POLL_SECONDS = 0.001
"""After this, an ordinary wait adds little. It also notices a lost device, and frees the GIL."""


class _Mailbox:
    def __init__(self, like: BaseArray[Any]) -> None:
        self.device = device = like.device
        self.slot = kept_zeros(like.array_class, device, INT64, 1, on_host=True)
        self.tally = kept_zeros(like.array_class, device, TALLY_TYPE, TALLY_LENGTH, on_host=False)
        self.word = ctypes.c_int64.from_address(host.over(self.slot).ctypes.data)
        self.is_in_use = False
        """It stays true if an exception cuts a use short, whose kernels may still be running."""

    def reset(self) -> None:
        self.device.tracker.await_access(self.slot, True)
        transfers.clear(self.tally, self.device.timeline_for(None))

    def receive(self) -> int:
        """Wait for the number. As any read does, this raises a fault that has spoiled it."""
        device, word = self.device, self.word
        properties = device.driver.properties
        if properties.batches:
            with device.tracker.lock:
                device.driver.flush(device.current_timeline.get().handle)
        if not properties.sees_host_memory:  # On a CPU, polling would take a core from the kernel.
            end = time.perf_counter() + _POLL_SECONDS
            while word.value == _EMPTY and time.perf_counter() < end:
                pass
        if word.value == _EMPTY or device.tracker.journal.entries or self.slot.owner.obstacles:
            device.await_host(self.slot, False)
        else:
            device.faults.log.flush()
            device.faults.check()
        return word.value


def refuse_capture(device: Device) -> None:
    if device.is_capturing(device.current_timeline.get()):
        raise Misuse(
            "the host cannot use an array's values during a capture, where nothing runs, "
            "and the size of this result depends on them"
        )


def ask(like: BaseArray[Any], launch: Callable[..., R], *arguments: Any) -> tuple[int, R]:
    """Call `launch(slot, tally, *arguments)`. Return the number that it posts, and its result.

    Its kernels must post exactly one number, which is not negative, on the device of `like`. That
    device must not be captured.
    """
    refuse()  # since a replay would not wait
    spare = like.home_device.spare_mailboxes
    try:
        mailbox = spare.pop()
    except IndexError:
        mailbox = _Mailbox(like)
    try:
        if mailbox.is_in_use:
            mailbox.reset()
        mailbox.is_in_use, mailbox.word.value = True, _EMPTY
        result = launch(mailbox.slot, mailbox.tally, *arguments)
        number = mailbox.receive()
        mailbox.is_in_use = False
        return number, result
    finally:
        spare.append(mailbox)
