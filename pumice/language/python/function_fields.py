"""Watches a function's code and defaults without Python's audit events.

Each read of `f.__code__` is an audit event. Once any library has installed an audit hook, as
`torch.compile` does by way of `filelock`, that calls Python code, and takes a third as long as the
rest of a launch. So a launch looks at the pointer in the function object instead.
"""

import ctypes
from functools import cache
from types import FunctionType

AUDITED = frozenset(["__code__", "__defaults__", "__kwdefaults__"])


@cache
def _offset_of(name: str) -> int:
    """Find a field in a function of our own, since its place varies with Python's version."""

    def example(first: int = 1, *, second: int = 2) -> None: ...

    size, wanted = ctypes.sizeof(ctypes.c_void_p), id(getattr(example, name))
    offsets = range(0, FunctionType.__basicsize__, size)
    return next(n for n in offsets if ctypes.c_void_p.from_address(id(example) + n).value == wanted)


def pointer_to(function: FunctionType, name: str) -> ctypes.c_void_p:
    """Return a live view of a field, whose `.value` is the `id` of its object, or else `None`.

    The caller must keep the function alive.
    """
    return ctypes.c_void_p.from_address(id(function) + _offset_of(name))
