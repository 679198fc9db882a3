"""A launch on the debug device, which runs the kernel's Python and compiles nothing."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pumice.debug.launch import HostArray, run
from pumice.debug.machine import Launch
from pumice.jit.arguments import converter
from pumice.jit.definitions import Definition, FunctionDefinition
from pumice.jit.geometry import Geometry
from pumice.language.errors import LaunchError
from pumice.language.signature import Scalar, Spec
from pumice.runtime import host
from pumice.runtime.device import Device
from pumice.runtime.view import View


def interpret(
    definition: Definition,
    specs: Sequence[Spec],
    values: Sequence[Any],
    geometry: Geometry,
    device: Device,
) -> None:
    """The work is done, and any fault raised, when this returns."""
    if not isinstance(definition, FunctionDefinition):
        raise LaunchError(
            f"{device} runs a kernel's Python function, and `{definition.name}` has none, since "
            'it was made from IR: launch it on another device, such as `pm.device("cpu")`'
        )
    parameters = definition.parameters
    arguments = [
        converter(parameter.name, spec)(value) if isinstance(spec, Scalar) else _in_place(value)
        for parameter, spec, value in zip(parameters, specs, values, strict=True)
    ]
    if geometry.is_empty:
        return
    if geometry.shared_bytes > device.max_shared_bytes:
        raise LaunchError(
            f"`shared_bytes` is {geometry.shared_bytes}, "
            f"but a block on {device} has {device.max_shared_bytes}"
        )
    form, single = geometry.form, (1, 1, 1)
    launch = Launch(
        geometry.size,
        geometry.grid or single,
        form.block or single,
        form.cluster or single,
        geometry.shared_bytes,
        definition.options.float,
        device.warp_size,
        form.tiles is not None,
    )
    run(definition.function, definition.source, launch, parameters, specs, arguments)


def _in_place(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        address, is_writable = value.ctypes.data, value.flags.writeable
        return HostArray(address, value.dtype, value.shape, value.strides, is_writable)
    if isinstance(value, View):
        value._device._tracker.await_access(value, True)
        return _in_place(host.over(value))
    return value
