"""Translates the loops of `pumice.library.templates` to IR, for `lower-arrays`."""

from typing import Any

from pumice.dialects.function import FuncOp, kernels
from pumice.frontend.translate import Translator
from pumice.language.captures import Captures
from pumice.language.python.source import Source
from pumice.language.signature import Fixed, Parameter, Spec
from pumice.library.templates import rows
from pumice.library.templates.variadic import OPTIONS, gathering
from pumice.passes.calls.inliner import inline_all
from pumice.plan.schedules import Schedule


def instantiate(schedule: Schedule, work: tuple[Any, ...], parameters: dict[str, Spec]) -> FuncOp:
    function = gathering(rows.hold if schedule.holds else rows.stream, tuple(parameters))
    specs = {"settings": Fixed((work, *schedule.settings)), **parameters}
    block = (schedule.threads, 1, 1) if schedule.threads else None
    module = Translator(function.__name__, OPTIONS, block).translate(
        function, Source.of(function), {Parameter(x): spec for x, spec in specs.items()}, Captures()
    )
    inline_all(module)  # since the kernel moves to another module
    (made,) = kernels(module)
    made.set_form(schedule.form(work[0]))
    made.detach()
    return made
