"""The passes and dialects of other packages, which they list under xDSL's entry point."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

from xdsl.ir import Dialect
from xdsl.passes import ModulePass

from pumice.language.errors import PumiceError

_NOT_PLUGINS = ("xdsl", "pumice")
"""Packages whose entry points are skipped. Several of xDSL's passes are unsound on kernels."""


@cache
def _universes() -> list[Any]:
    found = []
    for point in import_module("importlib.metadata").entry_points(group="xdsl.universe"):
        if point.module.partition(".")[0] not in _NOT_PLUGINS:
            try:
                found.append(point.load())
            except Exception as error:
                raise PumiceError(f"the xDSL plugin {point.value} fails with {error!r}") from error
    return found


def passes() -> dict[str, Callable[[], type[ModulePass]]]:
    return {name: get for universe in _universes() for name, get in universe.all_passes.items()}


def dialects() -> dict[str, Callable[[], Dialect]]:
    return {name: get for universe in _universes() for name, get in universe.all_dialects.items()}
