"""Asks the compiler whether it refuses a launch on the debug device, and generates no code.

The front end runs, and then the first passes of the CPU's pipeline, which are the ones that can
refuse a kernel. The debug device differs from the CPU in that it has clusters, and in that it runs
the Python body of an extension's function instead of its lowering.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pumice.cache import layers
from pumice.debug.syntax import DEBUGGER_FUNCTIONS, DEBUGGER_METHOD
from pumice.dialects import kernel
from pumice.dialects.function import kernels
from pumice.jit.definitions import FunctionDefinition
from pumice.jit.geometry import Geometry
from pumice.jit.specialization import Specialization
from pumice.jit.variants.plan_code import meets
from pumice.jit.variants.variant import check_shared_bytes
from pumice.language.captures import Captures
from pumice.language.errors import compiling_for_launch
from pumice.language.signature import Form
from pumice.passes.base import Compilation
from pumice.passes.pipeline import Pipeline
from pumice.passes.pipelines.cpu import cpu_pipeline
from pumice.passes.rewriting import find
from pumice.passes.validation import Validate
from pumice.plan.formulas import Formula
from pumice.plan.items import check_item_shapes
from pumice.runtime.device import Device
from pumice.runtime.views.view import View


@dataclass(frozen=True)
class _Acceptance:
    """The compiler accepts a kernel for as long as what it read and asked stays the same."""

    captures: Captures
    answers: dict[Formula, bool]
    """What the passes asked about the launch."""
    shared_bytes: int

    def covers(self, launch_meets: Callable[[Formula], bool]) -> bool:
        is_alike = all(launch_meets(asked) == answer for asked, answer in self.answers.items())
        return is_alike and self.captures.current()


_accepted = layers.BoundedCache()


def check_launch(
    definition: FunctionDefinition,
    specialization: Specialization,
    values: Sequence[Any],
    geometry: Geometry,
    device: Device,
) -> None:
    """Raise the error with which a device that compiles would refuse this launch, if any.

    `values` has an array or a number for each leaf of the specialization's tree.
    """
    tree = specialization.tree
    values = [View.of_host(device, x) if isinstance(x, np.ndarray) else x for x in values]
    check_item_shapes(tree, values)
    launch_meets = partial(meets, tree=tree, values=values, geometry=geometry)
    key = definition, device, geometry.form, *specialization.specs, *specialization.passed
    known = _accepted.get(key)
    if known is None or not known.covers(launch_meets):
        with compiling_for_launch():
            known = _accept(definition, specialization, geometry.form, device, launch_meets)
        _accepted.keep(key, known)
    check_shared_bytes(known.shared_bytes, geometry, device)


def _accept(
    definition: FunctionDefinition,
    specialization: Specialization,
    form: Form,
    device: Device,
    launch_meets: Callable[[Formula], bool],
) -> _Acceptance:
    captures, answers = _CapturesWithoutDebuggers(specialization.passed), dict[Formula, bool]()
    specs = specialization.explicit
    module = definition.module(specs, form.block, device.warp_size, captures, form.rank)
    (function,) = kernels(module)
    function.set_form(form)
    shared_bytes = sum(op.array_type.padded_bytes for op in find(module, kernel.SharedOp))
    context = Compilation(lambda asked: answers.setdefault(asked, launch_meets(asked)))
    try:
        _refusing_passes(device).run(module, context)
    finally:
        del context.launch_meets  # Cycles hold the context, which must not hold the arrays.
    return _Acceptance(captures, answers, shared_bytes)


def _refusing_passes(device: Device) -> Pipeline:
    pipeline = cpu_pipeline((), device.max_shared_bytes).without("lower-extensions")
    return Pipeline(
        replace(step, target=str(device), has_clusters=True, warp_size=device.warp_size)
        if isinstance(step, Validate)
        else step
        for step in pipeline.passes[: pipeline.names.index("plan-shared") + 1]
    )


def _stay_out_of_debugger(*args: Any, header: Any = None, commands: Any = None) -> None:
    pass


class _CapturesWithoutDebuggers(Captures):
    """Shows the front end a function that does nothing, where a kernel would enter a debugger."""

    def name(self, namespace: dict[str, Any], name: str) -> Any:
        is_debugger = name in DEBUGGER_FUNCTIONS
        return _stay_out_of_debugger if is_debugger else super().name(namespace, name)

    def attribute(self, owner: object, name: str) -> Any:
        return _stay_out_of_debugger if name == DEBUGGER_METHOD else super().attribute(owner, name)
