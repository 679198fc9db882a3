"""Compiles the variants of an exported kernel for one target."""

from dataclasses import dataclass, replace
from functools import partial

from xdsl.context import Context

from pumice.aot.entries import Entry
from pumice.aot.variants import Compile, variants
from pumice.codegen.target import Target
from pumice.dialects.function import FuncOp
from pumice.jit.specialization import Specialization
from pumice.language.errors import CompileError
from pumice.passes.loops.weigh_launch import WeighLaunch
from pumice.passes.pipeline import Pipeline
from pumice.passes.spirv.check_features import CheckFeatures
from pumice.plan.artifact import Artifact


@dataclass(frozen=True)
class _ForbidFloat64(CheckFeatures):
    name = "forbid-float64"

    float64: bool = False

    def run(self, context: Context, function: FuncOp) -> None:
        message = "this is a float64, which the profile forbids"
        help = 'use arrays of float32, and put `float = "float32"` in the profile'
        if found := [replace(x, message=message, help=help) for x in self._findings(function)]:
            raise CompileError(found)


def compile_variants(entry: Entry, target: Target, allows_float64: bool) -> list[Artifact]:
    """The quickest first."""

    def pipeline(usual: Pipeline, schedules: bool) -> Pipeline:
        own = entry.pipeline(usual) if callable(entry.pipeline) else entry.pipeline or usual
        if not schedules and WeighLaunch.name in own.names:
            own = own.without(WeighLaunch.name)
        if allows_float64:
            return own
        # Ahead of a target's own check, which would blame the device.
        first = next(x for x in own.names if x in (CheckFeatures.name, "remove-checks"))
        return own.insert_before(first, _ForbidFloat64())

    def compiler(schedules: bool) -> Compile:
        choice, specs = partial(pipeline, schedules=schedules), list(entry.specs.values())
        made = Specialization(entry.definition, choice, entry.form, specs, entry.arguments.captured)
        return partial(made.compile, target)

    return variants(compiler(schedules=True), compiler(schedules=False), entry)
