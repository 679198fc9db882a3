"""Access to llvmlite that Ctrl-C may interrupt."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any


@contextmanager
def llvm_binding() -> Iterator[Any]:
    """Give `llvmlite.binding`, and leave its lock free however the `with` block ends.

    llvmlite takes and releases that lock in Python code, around each call. An exception from a
    signal handler can land in between, and every other thread would then wait for LLVM for ever.
    """
    llvm: Any = import_module("llvmlite.binding")  # slow, and of no use to the other targets
    try:
        yield llvm
    finally:
        with suppress(RuntimeError):  # once this thread does not hold it
            while True:
                llvm.ffi.lib._lock._lock.release()
