"""The `pumice-opt` command: run passes on IR text, and print the IR or a target's source."""

import argparse
import atexit
import gc
import inspect
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from pumice.cli import expectations, loading
from pumice.codegen import library
from pumice.codegen.target import Target, get_target
from pumice.dialects import array
from pumice.dialects.text import print_module
from pumice.language.errors import CompileError, Diagnostic, Location, PumiceError
from pumice.language.python.bursts import burst
from pumice.passes.base import Compilation
from pumice.passes.pipeline import Pipeline, known_passes
from pumice.passes.pipelines.arrays import array_pipeline
from pumice.passes.validation import Validate

_SEPARATOR = "// -----"
_FLAGS = {
    "--print-after-all": "print the IR after each pass",
    "--print-locations": "print where each operation came from",
    "--print-pipeline": "print the list of passes, and exit",
    "--list-passes": "list every pass that there is, and exit",
    "--remarks": "print what the passes say of their work",
    "--split-input-file": f"treat the parts between '{_SEPARATOR}' lines apart",
    "--verify-diagnostics": "fail on any warning that no comment expects",
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pumice-opt",
        description="Run passes on Pumice's IR text.",
        epilog="Text with `// expected-error {{...}}` comments must get just those diagnostics.",
    )
    add = parser.add_argument
    add("file", nargs="?", default="-", help="the IR; by default, standard input")
    add("-p", "--passes", help="such as 'fold,widen{bytes=8}'; with --target, by default its own")
    add("-t", "--target", help="print source for a target (cpu, vulkan, cuda:sm_80, ...), not IR")
    add("-o", "--output", type=Path, help="write here, once everything has succeeded")
    add(
        "--load", action="append", default=[], help="a module or .py file with passes or operations"
    )
    for flag, help in _FLAGS.items():
        add(flag, action="store_true", help=help)
    return parser


def _parts(text: str) -> Iterator[str]:
    """Each part, behind enough empty lines to keep its line numbers."""
    lines = 0
    for part in re.split(rf"(?m)^{_SEPARATOR}$", text):
        yield "\n" * lines + part
        lines += part.count("\n")


@dataclass(frozen=True)
class _Job:
    arguments: argparse.Namespace
    pipeline: Pipeline
    target: Target | None

    def process(self, text: str) -> tuple[str, bool]:
        """What to print, and whether the diagnostics were the expected ones."""
        file = "<stdin>" if self.arguments.file == "-" else self.arguments.file
        context, (expected, errors) = Compilation(), expectations.read(text, file)
        context.library = self.target.library if self.target else library.maths
        context.remarks, context.leaves_reproducers, output = {}, False, ""
        if errors:
            expected = []
        else:
            try:
                output = self._run(context, context.parse(text, file), file)
            except CompileError as error:
                errors = list(error.diagnostics)
        said = {"remark": context.remarks, "warning": context.warnings, "error": errors}
        given = [(severity, x) for severity, found in said.items() for x in found]
        if expected or self.arguments.verify_diagnostics:
            shown = failures = list(expectations.mismatches(expected, given))
        else:
            hidden = None if self.arguments.remarks else "remark"
            shown, failures = [x.render(kind) for kind, x in given if kind != hidden], errors
        if shown:
            print("\n\n".join(shown), file=sys.stderr)
        return output, not failures

    def _run(self, context: Compilation, module: ModuleOp, file: str) -> str:
        printed, locations = list[str](), self.arguments.print_locations
        if not module.ops:
            message = "this text holds no `kernel.func`"
            raise CompileError([Diagnostic("malformed-ir", message, Location(file, 1, 1))])

        def show(name: str, module: ModuleOp) -> None:
            printed.append(f"// after {name}\n{print_module(module, locations)}")

        if [x for x in self.pipeline.names if x != "lower-views"][:1] != ["validate"]:
            Validate("any").apply(context, module)
        watch = show if self.arguments.print_after_all else None
        if self.target:
            if array.functions(module) and self.arguments.passes is None:
                array_pipeline(self.target.has_lanes, self.target.chains_blocks).run(
                    module, context, watch
                )
            printed += [
                listing.text
                for _, listing in self.target.emit(module, context, self.pipeline, watch)
            ]
        else:
            self.pipeline.run(module, context, watch, stage="any")
        return "\n".join(printed or [print_module(module, locations)])


def _load(name: str) -> dict[str, Any]:
    """A file in a package is imported as part of it, so that its relative imports work."""
    if name.endswith(".py") and (path := Path(name).absolute()).is_file():
        root = next(x for x in path.parents if not (x / "__init__.py").exists())
        if root != path.parent:
            sys.path.insert(0, str(root))
            name = ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    return loading.load(name)


def _passes_in(scope: dict[str, Any]) -> list[type[ModulePass]]:
    kinds = (x for x in scope.values() if isinstance(x, type) and issubclass(x, ModulePass))
    return [x for x in kinds if hasattr(x, "name")]


def _list_passes(loaded: Sequence[type[ModulePass]]) -> None:
    for name, get in sorted(known_passes(loaded).items()):
        text = vars(kind := get()).get("__doc__") or ""
        if text.startswith(f"{kind.__name__}(") or not text:  # which `dataclass` wrote
            text = inspect.getdoc(sys.modules.get(kind.__module__)) or ""
        print(f"{name:22} {text.partition(chr(10))[0]}")


@burst
def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    arguments = parser.parse_args(argv)
    try:
        scopes = [*map(_load, arguments.load)]  # which keep their operations defined
        loaded = [kind for scope in scopes for kind in _passes_in(scope)]
        if arguments.list_passes:
            _list_passes(loaded)
            return 0
        target, given = get_target(arguments.target) if arguments.target else None, arguments.passes
        is_own = target and given is None
        pipeline = target.pipeline if target and is_own else Pipeline.parse(given or "", *loaded)
        if arguments.print_pipeline:
            print(pipeline)
            return 0
        is_piped = arguments.file == "-"
        data = sys.stdin.buffer.read() if is_piped else Path(arguments.file).read_bytes()
        text = TextIOWrapper(BytesIO(data), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        parser.exit(1, f"pumice-opt: {arguments.file} is not UTF-8 text: {error}\n")
    except (ValueError, OSError, PumiceError) as error:
        parser.exit(1, f"pumice-opt: {error}\n")

    job = _Job(arguments, pipeline, target)
    try:
        done = [job.process(x) for x in (_parts(text) if arguments.split_input_file else [text])]
        result = f"{_SEPARATOR}\n".join(output for output, _ in done if output)
        succeeded = all(is_right for _, is_right in done)
        if arguments.output is None:
            sys.stdout.write(result)
        elif succeeded:
            arguments.output.write_text(result, encoding="utf-8")
    except (OSError, PumiceError) as error:
        parser.exit(1, f"pumice-opt: {error}\n")
    return int(not succeeded)


def command() -> int:
    """Run as a process of its own, which would spend a quarter of its time collecting at exit."""
    atexit.register(gc.freeze)
    return main()
