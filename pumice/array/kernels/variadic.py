"""Kernels for any number of arguments."""

from collections.abc import Callable
from functools import cache

from pumice.jit.definitions import FunctionDefinition
from pumice.jit.kernel import Kernel
from pumice.language.signature import Options
from pumice.library.templates.variadic import OPTIONS, gathering


@cache
def with_arguments(
    template: Callable[..., None], count: int, options: Options = OPTIONS
) -> Kernel[...]:
    """The kernel `(settings, *arguments)` that calls `template(arguments, *settings)`."""
    names = tuple(f"x{n}" for n in range(count))
    return Kernel(FunctionDefinition(gathering(template, names), options))
