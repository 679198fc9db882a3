"""Compiles a kernel's module for a form of launch. Importing this imports xDSL."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from xdsl.dialects.builtin import ModuleOp

from pumice.cache.disk import Entry
from pumice.cache.lookup import by_emitted_code
from pumice.codegen.listing import Binary, Listing
from pumice.codegen.target import Target
from pumice.dialects import graphics, kernel, tile
from pumice.dialects.collectives import NthIdOp
from pumice.dialects.function import FuncOp, kernels
from pumice.language.errors import LaunchError
from pumice.language.signature import Form, Tiling
from pumice.passes.base import Compilation
from pumice.passes.pipeline import Pipeline, Watch
from pumice.passes.rewriting import find
from pumice.plan.artifact import Artifact

PipelineChoice = Pipeline | Callable[[Pipeline], Pipeline] | None


def _usual_form(function: FuncOp) -> Form:
    if find(function, tile.TileOp):
        return Form(tiles=Tiling())
    axes = (op.axis.data for op in find(function, (kernel.GlobalIdOp, kernel.GlobalSizeOp)))
    ranks = (op.rank.data for op in find(function, NthIdOp) if op.result.uses)
    return Form(rank=max([max(axes, default=0) + 1, *ranks]))


def compile_module(
    module: ModuleOp,
    form: Form,
    target: Target,
    choice: PipelineChoice,
    context: Compilation,
    watch: Watch | None = None,
) -> Artifact:
    """With an empty `form`, the launch is the one that the module states, or else its usual one."""
    (function,) = kernels(module)
    if function.form == Form():
        function.set_form(form if form != Form() else _usual_form(function))
    elif form not in (Form(), function.form):
        raise LaunchError(
            f"the text of `{function.sym_name.data}` is for {function.form}, not for {form}"
        )
    own = (graphics.stage_of(function) and target.stage_pipeline) or target.pipeline
    pipeline = choice(own) if callable(choice) else choice or own
    if not isinstance(pipeline, Pipeline):
        raise TypeError(f"`pipeline=` must be, or return, an `ir.Pipeline`, not {pipeline!r}")
    return target.compile(module, context, pipeline, watch)


def with_cached_toolchain(target: Target) -> Target:
    """For a kernel whose passes must run in each process."""

    def build(listing: Listing) -> Entry:
        made = target.toolchain(listing, False)
        return Entry({"source": listing.text, "log": made.log, "options": made.options}, made.code)

    def toolchain(listing: Listing, with_assembly: bool) -> Binary:
        code = listing.lines if listing.lineinfo else listing.text
        key = code, listing.fastmath, listing.contracts
        data, code = by_emitted_code(target.name, key, partial(build, listing))
        return Binary(code, "", data["log"], tuple(data["options"]))

    return replace(target, toolchain=toolchain)
