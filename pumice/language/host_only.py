"""How a method of a state says that only the host may call it, as `HashGrid.rebuild` does."""

from types import FunctionType
from typing import TypeVar

F = TypeVar("F")

HELP = "call it before the launch, and pass the object to the kernel"
_MARK = "__pumice_host_only__"


def host_only(method: F) -> F:
    """Mark a method. A mark on `__init__` is for calls of the class."""
    setattr(method, _MARK, True)
    return method


def refusal_of(called: object) -> str | None:
    """Return why a kernel cannot call a function or a class, if that has the mark."""
    function = called.__init__ if isinstance(called, type) else called
    if not isinstance(function, FunctionType) or not hasattr(function, _MARK):
        return None
    name = function.__qualname__.removesuffix(".__init__")
    return f"`{name}` is for the host, so a kernel cannot call it"
