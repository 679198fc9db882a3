"""The numbers by which kernels name themselves in a fault record, or in the log of `print`."""

from collections.abc import Sequence
from itertools import count
from weakref import WeakValueDictionary

from pumice.plan.artifact import Artifact, Message

_tokens = count(1)


class Reporter:
    """A kernel that has messages, or can be stopped. Whoever may yet read what it recorded must
    hold this."""

    def __init__(self, artifact: Artifact) -> None:
        plan, name = artifact.plan, artifact.symbol.removeprefix("pumice_")
        text = f"`{name}` was interrupted and stopped, so what it writes is incomplete"
        self.messages = *plan.messages, Message(text, (), None)
        self.token, self.prints = next(_tokens), plan.prints
        _by_token[self.token] = self


_by_token: WeakValueDictionary[int, Reporter] = WeakValueDictionary()


def message_at(token: int, site: int) -> Message:
    return _by_token[token].messages[site]


def read_fault(record: Sequence[int]) -> tuple[str, Message]:
    """Return the text of a recorded fault, and the message that it was made from."""
    token, site, *values = record
    message = message_at(token, site)
    return message.format(values), message
