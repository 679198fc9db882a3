"""Parses Python, on any thread."""

import ast
import os
from typing import Any

from pumice.language.python.locks import RLock

# CPython 3.11.7, for one, counts a tree's depth in one place for all threads. It raises a
# SystemError if a finaliser lets a second thread begin a parse during the first's.
_lock = RLock()


def parse(text: str, mode: str = "exec") -> Any:
    with _lock:
        return ast.parse(text, mode=mode)


def _after_fork() -> None:
    global _lock
    _lock = RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
