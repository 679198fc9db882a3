"""The numbers by which kernels name themselves in a fault record, or in the log of `print`."""

from collections.abc import Sequence
from itertools import count
from weakref import WeakValueDictionary

from pumice.language.artifact import Message, Plan

WORDS = "5Q"
"""How `struct` packs what ends a kernel's arguments: see `Plan.slots`."""

_tokens = count(1)


class Reporter:
    """A kernel that has messages. Whoever may yet read what it recorded must hold this."""

    def __init__(self, plan: Plan) -> None:
        self.token, self.messages, self.prints = next(_tokens), plan.messages, plan.prints
        _by_token[self.token] = self


_by_token: WeakValueDictionary[int, Reporter] = WeakValueDictionary()


def message_at(token: int, site: int) -> Message:
    return _by_token[token].messages[site]


def read_fault(record: Sequence[int]) -> tuple[str, Message]:
    """The text of a recorded fault, and the message that it was made from."""
    token, site, *values = record
    message = message_at(token, site)
    return message.format(values), message
