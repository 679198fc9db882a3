"""A launch on the debug device, which runs the kernel's Python once the compiler accepts it."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from pumice.debug.launch import Arguments, HostArray, run
from pumice.debug.machine import Launch
from pumice.jit.definitions import Definition, FunctionDefinition
from pumice.jit.geometry import Geometry
from pumice.jit.hidden import Passed
from pumice.jit.refusals import check_launch
from pumice.jit.specialization import Specialization
from pumice.language.errors import CompileError, Diagnostic, KernelError, LaunchError, PumiceError
from pumice.runtime.device import Device
from pumice.runtime.views import host
from pumice.runtime.views.view import View

_SHOWN_BY_A_RUN = {"divergent-barrier", "divergent-collective", "racing-update"}
"""The compile errors for which a run can name the threads that are at fault."""


class WitnessedRefusal(CompileError, KernelError):
    """The compiler refuses a kernel, and a trial run on the debug device has met the fault."""

    def __init__(self, diagnostics: Sequence[Diagnostic], fault: KernelError) -> None:
        KernelError.__init__(self, fault.message, fault.location)
        self.diagnostics = tuple(diagnostics)
        self.args = self.diagnostics, fault

    def __str__(self) -> str:
        return f"{CompileError.__str__(self)}\n\n{KernelError.__str__(self)}"


def interpret(
    definition: Definition,
    specialization: Specialization,
    passed: Passed,
    geometry: Geometry,
    device: Device,
) -> None:
    """Run a launch. The work is done, and any fault raised, when this returns."""
    if not isinstance(definition, FunctionDefinition):
        raise LaunchError(
            f"{device} runs a kernel's Python function, and `{definition.name}` has none, since "
            'it was made from IR: launch it on another device, such as `pm.device("cpu")`'
        )
    tree = specialization.tree
    values = tree.flatten(passed.values)
    in_place = list(map(_in_place, values))
    if geometry.is_empty:
        return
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
        "ignore" if _is_array_operation(definition) else np.geterr()["over"],
    )
    arguments = Arguments(definition.parameters, tree, in_place, passed.given)
    start = partial(run, definition.function, definition.source, launch, arguments)
    try:
        check_launch(definition, specialization, values, geometry, device)
    except CompileError as refusal:
        if all(found.code in _SHOWN_BY_A_RUN for found in refusal.diagnostics):
            try:
                start(is_trial=True)
            except KernelError as fault:
                raise WitnessedRefusal(refusal.diagnostics, fault) from None
            except PumiceError:
                pass  # The refusal comes first, as on any other device.
        raise
    start()


def _is_array_operation(definition: FunctionDefinition) -> bool:
    """NumPy's arrays wrap in silence, so these do too, even in a function that the user gave."""
    return str(definition.function.__module__).startswith("pumice.")


def _in_place(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        address, is_writable = value.ctypes.data, value.flags.writeable
        return HostArray(address, value.dtype, value.shape, value.strides, is_writable)
    if isinstance(value, View):
        host.await_host(value, writes=True)
        if value.layout.is_writable and (tell := value.owner.memory.on_write):
            tell()  # Whether the kernel will write it is not known.
        return _in_place(host.over(value))
    return value
