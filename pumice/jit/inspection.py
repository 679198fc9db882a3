"""Compiles a kernel to be looked at, and not launched. Importing this imports xDSL."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from pumice.codegen.target import get_target
from pumice.explain.compiled import Compiled
from pumice.explain.recorder import Recorder
from pumice.jit.geometry import Geometry
from pumice.jit.hidden import Passed, until_learned
from pumice.jit.specialization import Specialization, warn
from pumice.jit.variants.plan_code import meets
from pumice.language.signature import ArraySpec, Form, Parameter
from pumice.plan.formulas import Formula
from pumice.runtime import devices
from pumice.runtime.interop import foreign
from pumice.runtime.views.view import View

if TYPE_CHECKING:
    from pumice.jit.kernel import Kernel

_OF_THE_GEOMETRY = {"size", "grid", "shared_bytes"}


def as_example(_: Parameter, x: Any) -> Any:
    return foreign.example(x) if foreign.is_array(x) and not isinstance(x, View) else x


def inspect_launch(
    kernel: Kernel[...],
    arguments: Sequence[Any],
    launch: Form | Geometry,
    target: str,
    locations: bool = False,
) -> Compiled:
    """Compile for a launch. What is not known of it is taken to suit the fastest variant."""
    return until_learned(partial(_inspect, kernel, arguments, launch, target, locations))


def _inspect(
    kernel: Kernel[...],
    arguments: Sequence[Any],
    launch: Form | Geometry,
    target: str,
    locations: bool,
) -> Compiled:
    form, geometry = (launch, None) if isinstance(launch, Form) else (launch.form, launch)
    definition = kernel.definition
    passed = Passed(kernel.hidden, definition.parameters, arguments, as_example, is_example=True)
    specialization = Specialization(
        definition, kernel.pipeline, form, passed.specs, passed.captured
    )
    tree = specialization.tree
    values = tree.flatten(passed.values)
    values = [
        View.of_host(devices.device("cpu"), x) if isinstance(x, np.ndarray) else x for x in values
    ]
    unknown = {name for name, n in tree.numbers.items() if isinstance(values[n], ArraySpec)}

    def example_meets(condition: Formula) -> bool:
        is_open = geometry is None and any(x.head in _OF_THE_GEOMETRY for x in condition.leaves())
        if is_open or condition.parameters() & unknown:
            return True
        return meets(condition, tree, values, geometry)

    recorder, chosen = Recorder(locations), get_target(target)
    with passed.learning():
        artifact = specialization.compile(chosen, example_meets, recorder)
    warn(artifact)
    stages = tuple((step.name, step.text) for step in recorder.steps[1:])
    return Compiled(
        **vars(replace(artifact, stages=stages)),
        _name=kernel.__name__,
        _steps=recorder.steps,
        _annotate=partial(chosen.annotate, artifact),
    )
