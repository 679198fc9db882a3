"""Kernels for any number of arguments."""

from collections.abc import Callable
from functools import cache
from typing import Any

from pumice.jit.definitions import FunctionDefinition
from pumice.jit.kernel import Kernel
from pumice.language.signature import Options
from pumice.library.templates.variadic import OPTIONS, gathering

_UNCHECKED = Options(checked=False)


@cache
def with_arguments(
    template: Callable[..., None], count: int, options: Options = OPTIONS
) -> Kernel[...]:
    """The kernel `(settings, *arguments)` that calls `template(arguments, *settings)`."""
    names = tuple(f"x{n}" for n in range(count))
    return Kernel(FunctionDefinition(gathering(template, names), options))


def launch_by_size(
    template: Callable[..., None], size: tuple[int, ...], settings: tuple[Any, ...], *arguments: Any
) -> None:
    """Launch a template with no checks of its indices."""
    with_arguments(template, len(arguments), _UNCHECKED).over(*size)(settings, *arguments)


def launch_by_blocks(
    template: Callable[..., None],
    blocks: int,
    threads: int,
    settings: tuple[Any, ...],
    *arguments: Any,
) -> None:
    """Launch a template with no checks of its indices."""
    with_arguments(template, len(arguments), _UNCHECKED)[blocks, threads](settings, *arguments)
