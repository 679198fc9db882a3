"""Writes reference.md from the definitions of the dialect and the passes."""

import ast
import dataclasses
import inspect
import itertools
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

from xdsl.ir import Operation, TypeAttribute
from xdsl.irdl import IRDLOperation, OptionalDef, VariadicDef
from xdsl.passes import ModulePass

from pumice import ir
from pumice.dialects import schedule
from pumice.dialects.array import Array
from pumice.dialects.kernel import Kernel
from pumice.dialects.tile import Tile, TileOp, Window
from pumice.language.vulkan import Features
from pumice.passes.pipeline import backend_passes
from pumice.passes.pipelines.arrays import array_pipeline
from pumice.passes.pipelines.vulkan import stage_pipeline
from pumice.passes.validation.stages import SOURCE

PAGE = Path(__file__).with_suffix(".md")
COMMAND = "python docs/reference.py"


def _own_doc(kind: type) -> str:
    return inspect.cleandoc(vars(kind).get("__doc__") or "")


def _is_family(kind: type) -> bool:
    is_ours = kind.__module__.startswith("pumice.") and kind.__name__ != "Access"
    return is_ours and issubclass(kind, Operation) and bool(_own_doc(kind))


def _parts(kind: type[IRDLOperation]) -> str:
    def spell(name: str, part: object) -> str:
        mark = "?" if isinstance(part, OptionalDef) else "..." * isinstance(part, VariadicDef)
        return f"`{name}{mark}`"

    found = kind.get_irdl_definition()
    groups = {"Operands": found.operands, "Properties": found.properties.items()}
    groups |= {"Results": found.results, "Regions": found.regions}
    listed = {title: ", ".join(itertools.starmap(spell, x)) for title, x in groups.items()}
    return " ".join(f"{title}: {text}." for title, text in listed.items() if text)


def _dialect() -> Iterator[str]:
    yield "## The kernel dialect"
    yield (
        "Each heading gives the class in `ir.kernel`. `?` marks what is optional, and `...` a list."
        " A kernel may also hold these operations of xDSL's, on scalars:"
    )
    for dialect in ("arith", "math", "scf"):
        names = (x.name.partition(".") for x in SOURCE.legal)
        legal = " ".join(sorted(name for home, _, name in names if home == dialect))
        yield textwrap.fill(f"- `{dialect}`: {legal}", 100, subsequent_indent="  ")
    for kind in Kernel.attributes:
        yield from (f"### `!{kind.name}` ({kind.__name__})", _own_doc(kind))
    families: dict[type, None] = {}
    for kind in Kernel.operations:
        bases = [x for x in kind.__mro__[1:] if _is_family(x)]
        families |= dict.fromkeys(bases)
        links = ", ".join(f"[{x.__name__}](#{x.__name__.lower()})" for x in bases)
        yield from (f"### `{kind.name}` ({kind.__name__})", _own_doc(kind))
        yield f"{_parts(kind)}{links and f' Family: {links}.'}".strip()
    yield "## Families of operations"
    for family in families:
        yield from (f"### {family.__name__}", _own_doc(family))


def _array_dialect() -> Iterator[str]:
    yield "## The array dialect"
    yield "What [a fused function](fusion.md) becomes. Its regions hold the operations of a kernel."
    for kind in Array.attributes:
        mark = "!" if issubclass(kind, TypeAttribute) else "#"
        yield from (f"### `{mark}{kind.name}`", _own_doc(kind))
    for kind in Array.operations:
        yield from (f"### `{kind.name}`", *(_own_doc(x) for x in kind.__mro__ if _is_family(x)))
        yield _parts(kind)


def _tile_dialect() -> Iterator[str]:
    yield "## The tile dialect"
    yield from (
        "It is for [kernels on tiles](tiles.md). The classes are in `ir.tile`.",
        _own_doc(TileOp),
    )
    for kind in (*Tile.attributes, *Tile.operations):
        yield f"### `{'!' * issubclass(kind, TypeAttribute)}{kind.name}` ({kind.__name__})"
        yield from (_own_doc(x) for x in kind.__mro__ if x in (kind, Window))


def _schedule_dialect() -> Iterator[str]:
    yield "## The schedule dialect"
    yield "[A schedule](scheduling.md) is these attributes. The dialect's operations are private."
    docs = _docs_of_names(ast.parse(inspect.getsource(schedule)).body)
    keys = "AXES", "LANES", "TRIPS", "CHUNK", "STAGED", "AHEAD", "CORES"
    rows = (f"| `{getattr(schedule, key)}` | {docs[key]} |" for key in keys)
    yield "\n".join(["| Attribute | |", "|---|---|", *rows])
    yield from (_own_doc(schedule.SplitAttr), _own_doc(schedule.Split))


def _docs_of_names(statements: list[ast.stmt]) -> dict[str, str]:
    """The strings under assignments, which Python keeps only in the source."""
    found = {}
    for pair in itertools.pairwise(statements):
        match pair:
            case (
                ast.AnnAssign(ast.Name(name)) | ast.Assign([ast.Name(name)]),
                ast.Expr(ast.Constant(str(text))),
            ):
                found[name] = " ".join(text.split())
    return found


def _pass(kind: type[ModulePass]) -> Iterator[str]:
    yield f"### `{kind.name}`"
    yield inspect.getdoc(sys.modules[kind.__module__])
    docs = _docs_of_names(ast.parse(inspect.getsource(kind)).body[0].body)
    rows = [
        f"| `{x.name}` | `{x.default!r}` | {docs.get(x.name, '')} |"
        for x in dataclasses.fields(kind)
    ]
    if rows:
        yield "\n".join(["| Option | Default | |", "|---|---|---|", *rows])


def _paragraphs() -> Iterator[str]:
    yield "# Reference: the dialects and the passes"
    yield f"`{COMMAND}` generates this page from the definitions."
    yield from _dialect()
    yield from _tile_dialect()
    yield from _array_dialect()
    yield from _schedule_dialect()
    yield "## Pipelines"
    yield "`pumice-opt --target TARGET --print-pipeline` prints one with its options."
    for target in ("cuda", "cpu", "vulkan"):
        names = ", ".join(ir.pipeline(target).names)
        yield textwrap.fill(
            f"- `{target}`: {names}", 100, subsequent_indent="  ", break_on_hyphens=False
        )
    own = [x for x in stage_pipeline(Features()).names if x not in ir.pipeline("vulkan").names]
    yield f"- `vulkan`, on a [stage](graphics.md), in place of those for blocks: {', '.join(own)}"
    yield f"- before any, on a function of arrays: {', '.join(array_pipeline(False, False).names)}"
    yield "## Passes"
    for _, kind in sorted(backend_passes().items()):
        yield from _pass(kind)


def page() -> str:
    return "\n\n".join(filter(None, _paragraphs())) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")
