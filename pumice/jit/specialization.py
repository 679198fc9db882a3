"""A kernel for one device, one form of launch and one set of argument types, and its variants."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from pumice.cache import layers
from pumice.cache.fingerprint import Fingerprint, Opaque
from pumice.cache.lookup import KernelLookup
from pumice.jit.arguments import conform, without_items
from pumice.jit.definitions import Definition, FunctionDefinition, TextDefinition
from pumice.jit.geometry import Geometry
from pumice.jit.recompiles import note_captures
from pumice.jit.variants.plan_code import meets
from pumice.jit.variants.variant import Prepared, Variant
from pumice.language.captures import Captured, Captures
from pumice.language.dtypes import FLOAT64
from pumice.language.errors import LaunchError, PerformanceWarning, compiling_for_launch
from pumice.language.python.bursts import burst
from pumice.language.python.forking import no_fork
from pumice.language.records import walk
from pumice.language.signature import Fixed, Form, Parameter, Spec, constants_in, without_constants
from pumice.plan.arguments import ArgumentTree
from pumice.plan.artifact import Artifact, Plan
from pumice.plan.formulas import Formula
from pumice.plan.items import check_item_shapes
from pumice.runtime.device import Device
from pumice.runtime.views.view import View

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

    from pumice.codegen.target import Target
    from pumice.jit.compiler import PipelineChoice
    from pumice.passes.pipeline import Watch

MAX_VARIANTS = 12
"""Past this many, a launch takes a variant that is right for it and was made for a similar bulk.
Failing that, it gets a new one. With each further such number, new ones are more general."""
_MUCH_LARGER = 16
"""The ratio at which two bulks are not similar. A launch that exceeds all before it by so much
always gets a variant, so small launches cannot leave a large one with their schedules."""


class Specialization:
    def __init__(
        self,
        definition: Definition,
        pipeline: PipelineChoice,
        form: Form,
        given: Sequence[Spec],
        captured: Sequence[Captured] = (),
    ) -> None:
        """`given` has a type for each parameter, and then for each of the `captured` arrays."""
        self._definition, self._pipeline, self._form = definition, pipeline, form
        parameters = [*definition.parameters, *(Parameter(x.parameter) for x in captured)]
        if is_array_operation(definition):
            given = [*map(without_items, given)]
        self.specs = [
            conform(x, spec, definition.options.float)
            for x, spec in zip(parameters, given, strict=True)
        ]
        self.tree = ArgumentTree([x.name for x in parameters], self.specs, definition.options.float)
        count = len(definition.parameters)
        self.explicit, self.passed = (
            self.specs[:count],
            dict(zip(captured, self.specs[count:], strict=True)),
        )
        """The types of the parameters, and of the captured arrays."""
        self.captures = Captures()
        self._module: ModuleOp | None = None
        self._variants: dict[Variant, int] = {}
        """Each with the bulk of the launch that it was made for."""

    @burst
    def compile(
        self,
        target: Target,
        launch_meets: Callable[[Formula], bool],
        watch: Watch | None = None,
    ) -> Artifact:
        from pumice.jit.compiler import compile_module
        from pumice.passes.base import Compilation

        specs = (x.spec for x in self.tree.leaves)
        typed = (x for x in specs if not isinstance(x, Fixed) and not getattr(x, "weak", False))
        is_meant = self._definition.options.float is not None or any(
            part == FLOAT64 for x in typed for _, part, _ in walk(x.dtype)
        )
        context = Compilation(launch_meets, float64_is_meant=is_meant)
        try:
            return compile_module(
                self._translated(target), self._form, target, self._pipeline, context, watch
            )
        finally:
            del context.launch_meets  # Cycles hold the context, which must not hold the arrays.

    def _translated(self, target: Target) -> ModuleOp:
        """Return a module for the passes to change. Most kernels need one, so none is kept."""
        module, self._module = self._module, None
        if module is None:
            captures = Captures(self.passed)
            module = self._definition.module(
                self.explicit, self._form.block, target.warp_size, captures, self._form.rank
            )
            self.captures = captures
        return module

    def select(
        self, values: Sequence[Any], geometry: Geometry, device: Device
    ) -> tuple[Variant, Prepared]:
        """Return the variant for a launch: from this kernel, the caches, or the compiler.

        `values` has a view or a number for each leaf of the tree.
        """
        if found := self._find(values, geometry, best=True):
            return found
        with no_fork():
            return self._add_variant(values, geometry, device)

    def _add_variant(
        self, values: Sequence[Any], geometry: Geometry, device: Device
    ) -> tuple[Variant, Prepared]:
        check_item_shapes(self.tree, values)
        lookup = self._lookup(device)
        with layers.compile_lock(lookup.group if lookup else self):
            bulk, made = _bulk_of(values, geometry), self._variants
            is_larger = bulk >= _MUCH_LARGER * max(made.values(), default=bulk)
            level = sum(len(made) >= n * MAX_VARIANTS for n in ((1,) if is_larger else (1, 2, 3)))
            # A reduction's bits follow from its schedule, and so from its launch alone.
            if isinstance(self._definition, TextDefinition):
                level = 0
            found = self._find(values, geometry, best=not level)
            if found and (level != 1 or bulk < _MUCH_LARGER * made[found[0]]):
                return found
            holds = partial(meets, tree=self.tree, values=values, geometry=geometry)

            def answer(condition: Formula) -> bool:
                return not _is_declined(condition, level) and holds(condition)

            def suits(plan: Plan) -> bool:
                return all(map(answer, plan.requires)) and not any(map(answer, plan.lacks))

            if cached := lookup and lookup.find(suits):
                artifact, self.captures = cached
            else:
                artifact = self._build(device, lookup, answer)
            if not self._variants:
                warn(artifact)
                definition = self._definition
                is_function = isinstance(definition, FunctionDefinition)
                if is_function and not is_array_operation(definition):
                    note_captures(definition, self.captures)
            variant = Variant(artifact, self.tree, device)
            if prepared := variant.prepare(values, geometry, False):
                # Replaced whole, since other threads may be reading it.
                self._variants = self._variants | {variant: bulk}
                return variant, prepared
        unmet = next(x for x in artifact.plan.requires if not holds(x))
        raise LaunchError(
            f"`{self._definition.name}` requires {unmet}, which this launch does not meet"
        )

    def _lookup(self, device: Device) -> KernelLookup | None:
        definition = self._definition
        if self._pipeline is not None:
            return None
        if definition.options.lineinfo:  # whose code says where the kernel stands
            return None
        if os.environ.get("PUMICE_DUMP_IR"):  # which asks to see the passes run
            return None
        constants = [*(x.value for x in constants_in(self.specs)), *self.passed]
        types = list(map(without_constants, self.specs))
        parameters = [(x.name, x.read_only) for x in definition.parameters]
        launch = device.max_shared_bytes, self._form, definition.options, parameters, types
        if isinstance(definition, TextDefinition):
            return KernelLookup.for_text(definition.text, definition.files, device.target, *launch)
        with suppress(Opaque):
            if isinstance(definition, FunctionDefinition):
                start = partial(Fingerprint, definition.function, definition.source, constants)
                return KernelLookup(start, device.target, *launch)
        return None

    @burst
    def _build(
        self, device: Device, lookup: KernelLookup | None, launch_meets: Callable[[Formula], bool]
    ) -> Artifact:
        from pumice.codegen.target import get_target
        from pumice.jit.compiler import with_cached_toolchain

        target = get_target(device.target, device.max_shared_bytes)
        with compiling_for_launch():
            self._module = self._translated(target)
            if lookup is None or not lookup.covers(self.captures):
                return self.compile(with_cached_toolchain(target), launch_meets)
            artifact = self.compile(target, launch_meets)
        layers.counts.compiles += 1
        lookup.keep(artifact, self.captures)
        return artifact

    def _find(
        self, values: Sequence[Any], geometry: Geometry, best: bool
    ) -> tuple[Variant, Prepared] | None:
        variants = self._variants
        if not best:  # The one that was made for the most similar launch is likely to be fastest.
            bulk = _bulk_of(values, geometry)
            variants = sorted(variants, key=lambda x: abs(math.log(self._variants[x] / bulk)))
        for variant in variants:
            if prepared := variant.prepare(values, geometry, best):
                layers.counts.memory_hits += 1
                return variant, prepared
        return None


def is_array_operation(definition: Definition) -> bool:
    """Return whether a kernel is an array operation's. It takes arrays of vectors as numbers."""
    if isinstance(definition, FunctionDefinition):
        return str(definition.function.__module__).startswith("pumice.array.")
    return isinstance(definition, TextDefinition)


def _is_declined(condition: Formula, level: int) -> bool:
    """Return whether a variant at some level of generality does without a condition."""
    return (
        level > 2
        or (level > 1 and _has_equality(condition))
        or (level > 0 and _fixes_length(condition))
    )


def _has_equality(condition: Formula) -> bool:
    parts = (x for x in condition.args if isinstance(x, Formula))
    return condition.head == "==" or any(map(_has_equality, parts))


def _fixes_length(condition: Formula) -> bool:
    """Return whether a condition is like `shape(a, 1) == 7`, which few other launches meet."""
    if condition.head != "==" or condition.args[1].head != "number":
        return False
    left, (number,) = condition.args[0], condition.args[1].args
    return number > 1 and all(part.head != "stride" for part in left.leaves())


def _bulk_of(values: Sequence[Any], geometry: Geometry) -> int:
    """Return a rough measure of a launch's work: its items or blocks, times its elements."""
    elements = sum(math.prod(x.layout.shape) for x in values if isinstance(x, View))
    return max(math.prod(geometry.size or geometry.grid) * elements, 1)


def warn(artifact: Artifact) -> None:
    for found in artifact.warnings:
        text = ": ".join(filter(None, (found.message, found.help)))
        warnings.warn_explicit(text, PerformanceWarning, found.file or "", found.line or 0)
