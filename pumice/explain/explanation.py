"""The report on one compiled kernel, and its form for a terminal."""

from collections.abc import Callable, Iterator, Sequence

from pumice.explain import page, panes
from pumice.explain.step import Line, Step
from pumice.language.errors import Diagnostic
from pumice.language.python.lazy import cached_property
from pumice.plan import backends
from pumice.plan.artifact import Artifact


def _table(passes: Sequence[Step]) -> Iterator[str]:
    rows = [(x.name, x.seconds, "changed" if x.changed else "-") for x in passes]
    changes = f"{sum(x.changed for x in passes)} changed the IR"
    rows.append((f"all {len(passes)} passes", sum(x.seconds for x in passes), changes))
    width = max(len(name) for name, _, _ in rows)
    for name, seconds, change in rows:
        yield f"  {name:{width}} {seconds * 1e3:8.2f} ms  {change}"


class Explanation:
    def __init__(
        self,
        name: str,
        artifact: Artifact,
        steps: Sequence[Step],
        annotate: Callable[[], Sequence[Line]],
        earlier: Sequence[Step] = (),
    ) -> None:
        self._earlier = earlier
        self._name, self._artifact, self._steps, self._annotate = name, artifact, steps, annotate

    @cached_property
    def _assembly(self) -> Sequence[Line]:
        """The assembly with its source lines, which takes a second compile with line tables."""
        return self._annotate()

    @property
    def _findings(self) -> list[tuple[str, Diagnostic]]:
        found = [("warning", x) for x in self._artifact.warnings]
        found += [("remark", x) for x in self._artifact.remarks]
        return sorted(found, key=lambda entry: (entry[1].file or "", entry[1].line or 0))

    @property
    def _resources(self) -> list[tuple[str, str]]:
        """The kernel's use of resources, as pairs of a figure and what it counts."""
        x = self._artifact
        if x.shared_bytes is not None and x.registers is None:
            return [
                (f"{len(x.binary):,}", "bytes of code"),
                (f"{x.shared_bytes:,}", "bytes of shared memory"),
            ]
        if x.registers is None:
            return [
                (f"{len(x.binary):,}", "bytes of code"),
                (f"{x.plan.pool_bytes:,}", "bytes of scratch memory a block"),
            ]
        return [
            (f"{x.registers}", "registers"),
            (f"{x.spill_bytes:,}", "bytes spilled"),
            (f"{x.shared_bytes:,}", "bytes of shared memory"),
            (f"{x.occupancy:.0%}", "occupancy"),
        ]

    @property
    def _launch(self) -> str:
        block = "x".join(map(str, self._artifact.plan.block)).removesuffix("x1").removesuffix("x1")
        return f"for {self._artifact.target}, in blocks of {block}"

    def _report(self) -> Iterator[str]:
        yield f"{self._name} {self._launch}"
        yield ", ".join(map(" ".join, self._resources)) + "\n"
        yield from _table(self._steps[1:])
        for severity, found in self._findings:
            yield f"\n{found.render(severity)}"

    def __repr__(self) -> str:
        return "\n".join(self._report())

    def html(self) -> str:
        """One page that needs no other file: the Python, the IR, the source and the assembly."""
        x = self._artifact
        source = list(zip(x.source.split("\n"), x.lines, strict=False))
        steps = [*self._earlier, *self._steps]
        contents = panes.contents(steps, source, self._assembly, self._findings)
        contents["languages"] = backends.of(x.target).languages
        return page.render(self._name, self._launch, self._resources, contents)

    def _repr_html_(self) -> str:
        return page.embed(self.html())


class Explanations:
    """The report on a fused function: the passes over its arrays, and then each of its kernels."""

    def __init__(
        self,
        name: str,
        steps: Sequence[Step],
        remarks: Sequence[Diagnostic],
        kernels: Sequence[Explanation],
    ) -> None:
        self._name, self._steps, self._remarks, self._kernels = name, steps, remarks, kernels

    def __repr__(self) -> str:
        count = len(self._kernels)
        parts = [f"{self._name} becomes {count} kernel{'s' * (count != 1)}"]
        parts += ["\n".join(_table(self._steps)), *(x.render("remark") for x in self._remarks)]
        return "\n\n".join([*parts, *map(repr, self._kernels)])

    def html(self) -> str:
        """Each kernel's page, one under another. Its passes begin with those over the arrays."""
        if len(self._kernels) == 1:
            return self._kernels[0].html()
        return page.stack(self._name, [x.html() for x in self._kernels])

    def _repr_html_(self) -> str:
        return "".join(x._repr_html_() for x in self._kernels)
