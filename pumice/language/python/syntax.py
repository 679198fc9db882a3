"""Parses Python, on any thread."""

import ast
import os
from collections.abc import Sequence
from typing import Any

from pumice.language.python.locks import RLock

# CPython 3.11.7, for one, counts a tree's depth in one place for all threads. It raises a
# SystemError if a finaliser lets a second thread begin a parse during the first's.
_lock = RLock()


def parse(text: str, mode: str = "exec") -> Any:
    with _lock:
        return ast.parse(text, mode=mode)


def star_in(targets: Sequence[ast.expr]) -> int | None:
    """Return the position of the starred one among an assignment's targets, if there is one."""
    return next((k for k, x in enumerate(targets) if isinstance(x, ast.Starred)), None)


def _after_fork() -> None:
    global _lock
    _lock = RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
