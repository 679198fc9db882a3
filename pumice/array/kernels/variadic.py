"""Kernels for any number of arguments."""

import math
from collections.abc import Callable
from functools import cache

from pumice.jit import geometry
from pumice.jit.definitions import FunctionDefinition
from pumice.jit.kernel import Kernel
from pumice.jit.launcher import Launcher
from pumice.language.signature import Options
from pumice.library.templates import rows
from pumice.library.templates.variadic import OPTIONS, gathering
from pumice.plan.schedules import Schedule


@cache
def with_arguments(
    template: Callable[..., None], count: int, options: Options = OPTIONS
) -> Kernel[...]:
    """The kernel `(settings, *arguments)` that calls `template(arguments, *settings)`."""
    names = tuple(f"x{n}" for n in range(count))
    return Kernel(FunctionDefinition(gathering(template, names), options))


def launcher_for_rows(
    schedule: Schedule, count: int, kept: tuple[int, ...], length: int
) -> Callable[..., None]:
    kernel = with_arguments(rows.hold if schedule.holds else rows.stream, count)
    return launcher(kernel, schedule.threads, schedule.piece, kept, length)


def launcher(
    kernel: Kernel[...], threads: int, piece: int, kept: tuple[int, ...], length: int
) -> Callable[..., None]:
    """Return a launcher with a block, or else a work item, for each piece of each row.

    It is the caller's own, since one that others used too would keep losing its fast launch.
    """
    pieces = (-(-length // piece),) if piece else ()
    if threads:
        shape = geometry.by_blocks(math.prod((*kept, *pieces)), threads, None, 0)
    else:
        shape = geometry.by_size(((*pieces, *kept) or 1,))
    return Launcher(kernel, shape, None).launch
