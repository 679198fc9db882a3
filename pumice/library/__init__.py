"""The parts of Pumice that are written in its own kernel language."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

from pumice.language.python.forking import no_fork


@cache
def body_named(path: str) -> Callable[..., Any]:
    """Return a body that the table of functions names, such as "maths.roots.rsqrt".

    Its module is imported only now, so a program loads just the bodies that its kernels use.
    """
    module, _, name = path.rpartition(".")
    with no_fork():
        return getattr(import_module(f"{__name__}.{module}"), name)
