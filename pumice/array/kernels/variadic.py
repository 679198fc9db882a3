"""Kernels for any number of arguments.

A kernel must name each of its parameters, so a one-line wrapper gathers them into a tuple.
"""

import linecache
from collections.abc import Callable
from functools import cache
from typing import Any

from pumice.jit.definitions import FunctionDefinition
from pumice.jit.kernel import Kernel
from pumice.language.signature import Const, Options

_TEMPLATE = Options(is_template=True)
_UNCHECKED = Options(checked=False)


@cache
def with_arguments(
    template: Callable[..., None], count: int, options: Options = _TEMPLATE
) -> Kernel[...]:
    """The kernel `(settings, *arguments)` that calls `template(arguments, *settings)`."""
    name, names = template.__name__, "".join(f"x{n}, " for n in range(count))
    file = f"<{name}({names.removesuffix(', ')})>"
    text = f"def {name}(settings: Const, {names}):\n    template(({names}), *settings)\n"
    linecache.cache[file] = len(text), None, text.splitlines(True), file
    scope: dict[str, Any] = {"Const": Const[tuple], "template": template}
    exec(compile(text, file, "exec"), scope)
    return Kernel(FunctionDefinition(scope[name], options))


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
