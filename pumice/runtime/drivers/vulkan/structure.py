"""What every structure of the binding has."""

import ctypes
from typing import Any, ClassVar


class Structure(ctypes.Structure):
    """A Vulkan structure, which fills in its own `sType`.

    A pointer may be given as the ctypes object that it points to, which is then kept alive.
    """

    TYPE: ClassVar[int | None] = None

    def __init__(self, **fields: Any) -> None:
        self.kept_alive: list[Any] = []
        """The ctypes objects that its fields point to."""
        if self.TYPE is not None:
            self.sType = self.TYPE
        for name, value in fields.items():
            if isinstance(value, ctypes.Structure | ctypes.Array):
                self.kept_alive.append(value)
                is_pointer = getattr(self, name) is None
                value = ctypes.addressof(value) if is_pointer else value
            getattr(type(self), name).__set__(self, value)  # which refuses a misspelt name


def chain(first: Structure, *others: Structure) -> Any:
    """Link structures by their `pNext`, and return the first."""
    for earlier, later in zip((first, *others), others, strict=False):
        earlier.kept_alive.append(later)
        earlier.pNext = ctypes.addressof(later)
    return first


def array(kind: Any, *items: Any) -> Any:
    return (kind * len(items))(*items)
