"""Access to llvmlite that Ctrl-C may interrupt."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any


def llvm_lock() -> Any:
    """Return the lock that llvmlite holds around each call, or `None` if it is not imported."""
    library = getattr(sys.modules.get("llvmlite.binding.ffi"), "lib", None)
    return library and library._lock._lock  # noqa: SLF001 (it has no public name)


@contextmanager
def llvm_binding() -> Iterator[Any]:
    """Yield `llvmlite.binding`, and leave its lock free however the `with` block ends.

    llvmlite takes and releases that lock in Python code, around each call. An exception from a
    signal handler can land in between, and every other thread would then wait for LLVM for ever.
    """
    llvm: Any = import_module("llvmlite.binding")  # slow, and of no use to the other targets
    lock = llvm_lock()
    try:
        yield llvm
    finally:
        with suppress(RuntimeError):  # once this thread does not hold it
            while True:
                lock.release()
