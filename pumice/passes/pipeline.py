"""An ordered list of passes, which users can read and change."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.arg_spec import parse_pipeline
from xdsl.utils.exceptions import ArgSpecParseError

from pumice.dialects.building import clone
from pumice.dialects.extension import Extension
from pumice.passes import plugins
from pumice.passes.base import Compilation
from pumice.passes.calls.inliner import inline_all
from pumice.passes.lowering.lower_extensions import LowerExtensions
from pumice.passes.lowering.lower_views import LowerViews, lower_views
from pumice.passes.reproducers import Trail, is_ours
from pumice.passes.rewriting import find
from pumice.passes.validation import Validate
from pumice.plan import backends

Watch = Callable[[str, ModuleOp], object]
"""A callback that is given the name of a pass, and the IR after that pass."""


def unknown_pass(name: str, known: Iterable[str]) -> ValueError:
    nearest = difflib.get_close_matches(name, list(known), 1)
    return ValueError(
        f"there is no pass {name!r}" + "".join(f"; did you mean {x!r}?" for x in nearest)
    )


@dataclass(frozen=True, init=False)
class Pipeline:
    """An immutable list of passes. Each change returns a new pipeline.

    If a pass appears more than once, an insertion goes by its first appearance, and `replace` and
    `without` apply to all.
    """

    passes: tuple[ModulePass, ...]

    def __init__(self, passes: Iterable[ModulePass] = ()) -> None:
        object.__setattr__(self, "passes", tuple(passes))
        for step in self.passes:
            if not isinstance(step, ModulePass):  # pyright: ignore[reportUnnecessaryIsInstance]
                raise TypeError(f"a pipeline holds instances of xDSL's ModulePass, not {step!r}")

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(step.name for step in self.passes)

    def _position(self, name: str) -> int:
        if name not in self.names:
            raise unknown_pass(name, self.names)
        return self.names.index(name)

    def insert_before(self, name: str, *passes: ModulePass) -> Pipeline:
        at = self._position(name)
        return Pipeline((*self.passes[:at], *passes, *self.passes[at:]))

    def insert_after(self, name: str, *passes: ModulePass) -> Pipeline:
        at = self._position(name) + 1
        return Pipeline((*self.passes[:at], *passes, *self.passes[at:]))

    def replace(self, name: str, *passes: ModulePass) -> Pipeline:
        self._position(name)
        return Pipeline(
            new for old in self.passes for new in (passes if old.name == name else [old])
        )

    def without(self, *names: str) -> Pipeline:
        for name in names:
            self._position(name)
        return Pipeline(step for step in self.passes if step.name not in names)

    def run(
        self,
        module: ModuleOp,
        context: Context | None = None,
        after_each: Watch | None = None,
        stage: str | None = None,
    ) -> ModuleOp:
        """Run the passes on `module` in place, and return it.

        The IR is validated after each user's pass, and at the end if a `stage` is given. If a pass
        breaks the IR or crashes, the error names it, and a file that `pumice-opt` replays.
        """
        context = context or Compilation()
        if self.passes and not isinstance(self.passes[0], LowerViews):
            lower_views(module)  # which no other pass knows
        steps = [*self.passes, *([Validate(stage)] if stage else [])]
        trail, check = Trail(context, clone(module, {})), Validate("any")
        for number, step in enumerate(steps):
            if isinstance(context, Compilation):
                context.running = step.name
            # What `lower-extensions` writes is a user's work too.
            extends = isinstance(step, LowerExtensions) and bool(find(module, Extension))
            try:
                if not is_ours(step) and not getattr(step, "takes_functions", False):
                    inline_all(module)
                step.apply(context, module)
            except Exception as error:
                raise trail.explain_failure(error, step, module)  # noqa: B904
            if extends or not is_ours(step):
                trail.verify(step, check, module)
                lower_views(module)
                trail = Trail(context, clone(module, {}))
            else:
                trail.trusted.append(step)
                # A stage's rules, such as that a warp stays together, hold until we lower the IR.
                if not isinstance(step, LowerExtensions):
                    check = step if isinstance(step, Validate) else Validate("any")
            if after_each and number < len(self.passes):
                after_each(step.name, module)
        return module

    def __str__(self) -> str:
        return ",".join(map(str, self.passes))

    @staticmethod
    def parse(text: str, *more: type[ModulePass]) -> Pipeline:
        """Return the pipeline that prints as `text`, such as "fold,widen{bytes=8}".

        It may name Pumice's passes, those of installed packages, and `more`.
        """
        try:
            specs, known = list(parse_pipeline(text.strip())), known_passes(more)
        except ArgSpecParseError as error:
            raise ValueError(f"cannot read the list of passes: {error}") from None
        for spec in specs:
            if spec.name not in known:
                raise unknown_pass(spec.name, known)
        return Pipeline(known[spec.name]().from_spec(spec) for spec in specs)


@cache
def backend_passes() -> dict[str, type[ModulePass]]:
    """Return each pass that some backend may run, by its name."""
    pipelines = (x for backend in backends.installed() for x in backend.pipelines())
    return {step.name: type(step) for pipeline in pipelines for step in pipeline.passes}


def known_passes(more: Iterable[type[ModulePass]]) -> dict[str, Callable[[], type[ModulePass]]]:
    """Return, by name, a getter for each pass of the backends, of xDSL plugins, and of `more`."""
    kinds = *backend_passes().values(), *more
    return plugins.passes() | {kind.name: lambda kind=kind: kind for kind in kinds}
