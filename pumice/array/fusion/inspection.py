"""Compiles a fused function to be looked at. Importing this imports xDSL."""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pumice.array.array import Array
from pumice.array.creation import zeros
from pumice.array.fusion.recorder import Recorder
from pumice.array.programs import running
from pumice.array.programs.lowering import Lowered
from pumice.codegen.target import get_target
from pumice.explain import recorder
from pumice.explain.compiled import Compiled, CompiledKernels
from pumice.explain.step import Step
from pumice.jit.inspection import inspect_launch
from pumice.language.captures import Captures
from pumice.language.errors import Diagnostic
from pumice.language.python.forking import no_fork
from pumice.language.signature import ArraySpec
from pumice.runtime import devices

_SPEC_SHAPE = (*[2] * 14, 1024, 1024)


class Inspector(Recorder):
    """It launches only what the function needs before it returns, unless the rest would be missed:
    by an array that the function has kept somewhere, or by one that is not a copy."""

    def __init__(self, name: str, fastmath: bool, target: str, locations: bool) -> None:
        super().__init__(name, fastmath)
        self._target, self._locations, self._has_returned = (
            get_target(target).name,
            locations,
            False,
        )
        self.steps: list[Step] = []
        self.remarks: list[Diagnostic] = []
        self.kernels: list[Compiled] = []
        self._copies: dict[int, Array[Any]] = {}
        self._unlaunched: list[tuple[running.Plan, Sequence[Any]]] = []
        self._results: list[weakref.ref[Any]] = []
        self._writes_others = False

    def inspect(
        self, function: Callable[..., Any], args: Sequence[Any], keywords: dict[str, Any]
    ) -> CompiledKernels:
        try:
            self.call(function, self._stand_in([*args]), self._stand_in(keywords))
        finally:
            if self._writes_others or any(x() is not None for x in self._results):
                self._catch_up()
        return CompiledKernels(self._name, self.steps, self.remarks, self.kernels)

    def _stand_in(self, x: Any) -> Any:
        kind: Any = type(x)
        if kind is dict:
            return {key: self._stand_in(item) for key, item in x.items()}
        if kind in (tuple, list):
            return kind(map(self._stand_in, x))
        if isinstance(x, ArraySpec):  # One spec may stand for several arrays.
            copy = zeros(_SPEC_SHAPE[len(_SPEC_SHAPE) - x.ndim :], x.dtype, device="cpu")
            return self._copies.setdefault(id(copy), copy)
        if isinstance(x, Array | np.ndarray):
            return self._copies.setdefault(id(x), _copy(x))
        return x

    def _catch_up(self) -> None:
        token = self._device.current_timeline.set(self._timeline)
        try:
            for plan, arguments in self._unlaunched:
                plan.run(arguments)
        finally:
            self._device.current_timeline.reset(token)

    def _finish(self) -> None:
        self._has_returned = True
        own = [x.owner for x in self._copies.values()]
        self._results = [view for buffer in self._live() for view in buffer.views]
        self._writes_others = any(x.owner not in own for _, x in self._writes.values())
        super()._finish()

    def _launch(self, plan: running.Plan, arguments: Sequence[Any]) -> None:
        with no_fork():
            self._compile(plan, arguments)
        if self._has_returned:
            self._unlaunched.append((plan, arguments))
        else:
            super()._launch(plan, arguments)

    def _compile(self, plan: running.Plan, arguments: Sequence[Any]) -> None:
        target = get_target(self._target)
        graph = plan.graph._replace(has_lanes=target.has_lanes, chains_blocks=target.chains_blocks)
        lowered = Lowered(graph, Captures(), watch := recorder.Recorder(self._locations))
        self.steps += watch.steps[1:]
        self.remarks += lowered.remarks
        program = running.Program(lowered.data, Captures(), lowered.modules)
        values = plan.values(steps := plan.steps(program), arguments)
        for launch in steps.launches:
            kernel, geometry = launch.launcher.kernel, launch.launcher.geometry
            given = launch.given(values)
            found = inspect_launch(kernel, given, geometry, self._target, self._locations)
            self.kernels.append(replace(found, _earlier=watch.steps))


def _copy(x: Array[Any] | np.ndarray) -> Array[Any]:
    """With the same steps."""
    if isinstance(x, Array) and x.device.driver.properties.interprets:
        x = x.numpy()
    if isinstance(x, np.ndarray):
        x = Array.of_host(devices.device("cpu"), x.copy("K"))
    if not x.size:
        return x
    below = (x.address - x.low_address) // x.dtype.itemsize
    copy = x.subview(-below, [x.layout.span], None).copy().subview(below, x.shape, x.layout.steps)
    vars(copy).update(x.traits())
    return copy
