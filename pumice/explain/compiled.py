"""What `compile` returns: an artifact, with the record of the passes that made it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from pumice.explain.explanation import Explanation, Explanations
from pumice.explain.step import Line, Step
from pumice.language.errors import Diagnostic
from pumice.plan.artifact import Artifact


@dataclass(frozen=True, repr=False, kw_only=True)
class Compiled(Artifact):
    _name: str
    _steps: Sequence[Step] = field(compare=False)
    _annotate: Callable[[], Sequence[Line]] = field(compare=False)
    _earlier: Sequence[Step] = field(compare=False, default=())
    """For a fused function's kernel, the passes that made it."""

    @property
    def name(self) -> str:
        """The kernel's name in Python, which may differ from its `symbol`."""
        return self._name

    def explain(self) -> Explanation:
        """Report what each pass did. Print it, show it in a notebook, or save its `.html()`."""
        return Explanation(self._name, self, self._steps, self._annotate, self._earlier)

    def _repr_html_(self) -> str:
        return self.explain()._repr_html_()


class CompiledKernels:
    """The kernels of a fused function, in the order of their launches."""

    def __init__(
        self,
        name: str,
        steps: Sequence[Step],
        remarks: Sequence[Diagnostic],
        kernels: Sequence[Compiled],
    ) -> None:
        self._name, self._steps = name, steps
        self.kernels, self.remarks = tuple(kernels), tuple(remarks)
        own = ((step.name, step.text) for step in steps)
        self.stages = (*own, *(stage for x in kernels for stage in x.stages))
        """The IR after each pass over the arrays, and then after each pass of every kernel."""
        self.source = "\n".join(x.source for x in kernels)

    def explain(self) -> Explanations:
        """Report what each pass did. Print it, show it in a notebook, or save its `.html()`."""
        parts = [x.explain() for x in self.kernels]
        return Explanations(self._name, self._steps, self.remarks, parts)

    def __repr__(self) -> str:
        return f"<{self._name}, compiled to {[x.name for x in self.kernels]}>"

    def _repr_html_(self) -> str:
        return self.explain()._repr_html_()
