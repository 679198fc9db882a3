"""Work that has been asked for and not yet submitted, which any conflicting access sets off."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pumice.runtime.view import View


class _Thread(threading.local):
    may_hurry = False
    """Whether a launch may take a route. A driver may have to prepare a thread, so its first does
    not, and nor does any while work is held back."""
    held_back: Callable[[Sequence[View] | None, Sequence[View]], None] | None = None
    """Submits the work that a fused function is holding back, if these reads and writes conflict
    with it. For the reads, `None` stands for everything."""


class Postponed:
    def __init__(self) -> None:
        self.thread = _Thread()

    def settle(self, reads: Sequence[View] | None = (), writes: Sequence[View] = ()) -> None:
        if held_back := self.thread.held_back:
            held_back(reads, writes)

    def allow_routes(self) -> None:
        """After a launch that went the long way."""
        self.thread.may_hurry = self.thread.held_back is None
