"""`Kernel.max_blocks`: how large a grid may be if its kernel has a barrier of the grid."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pumice.jit.geometry import Geometry
from pumice.jit.specialization import Specialization
from pumice.jit.variants.variant import check_shared_bytes
from pumice.language.errors import LaunchError
from pumice.language.python.forking import no_fork
from pumice.runtime.device import Device
from pumice.runtime.views.staging import Staging
from pumice.runtime.views.view import View


def max_blocks(
    specialization: Specialization, arguments: Sequence[Any], geometry: Geometry, device: Device
) -> int:
    """Compile as for a launch, and run nothing. The grid of `geometry` does not matter."""
    if device.driver.properties.interprets:
        with no_fork():
            from pumice.debug.execution.scheduler import resident_blocks

        return resident_blocks(geometry.form.block or ())
    values = _as_views(specialization.tree.flatten(arguments), device)

    def limit_for(blocks: int) -> int:
        variant, _ = specialization.select(values, replace(geometry, grid=(blocks, 1, 1)), device)
        check_shared_bytes(variant.plan.shared_bytes, geometry, device)
        if (most := variant.max_blocks(geometry)) is None:
            raise LaunchError("this kernel has no `pm.grid.barrier()`, so any grid will do")
        return most

    # A larger grid may need another variant, which may need more registers.
    blocks = limit_for(1)
    while blocks and (most := limit_for(blocks)) < blocks:
        blocks = most
    return blocks


def _as_views(values: Sequence[Any], device: Device) -> list[Any]:
    hosts = {n: x for n, x in enumerate(values) if isinstance(x, np.ndarray)}
    if hosts and not device.driver.properties.sees_host_memory:
        views = Staging(device, hosts, device.timeline_for(None)).views
    else:
        views = {n: View.of_host(device, array) for n, array in hosts.items()}
    return [views.get(n, x) for n, x in enumerate(values)]
