"""`pumice explain FILE:KERNEL`: find a kernel and the types of its arguments, and report on it."""

import argparse
import difflib
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from functools import reduce
from itertools import chain, repeat
from pathlib import Path
from types import ModuleType
from typing import Any

from pumice.aot.arguments import type_text
from pumice.aot.arguments.examples import Examples, Undeclared, parts_of
from pumice.array.fusion.fused import Fused
from pumice.cli import loading
from pumice.explain.compiled import Compiled, CompiledKernels
from pumice.jit.geometry import Geometry, form_of
from pumice.jit.kernel import Kernel
from pumice.jit.launcher import observed_by
from pumice.language.errors import CompileError, DeviceError, PerformanceWarning, PumiceError
from pumice.language.python.classes import MISSING
from pumice.language.signature import Form
from pumice.runtime import devices

_TYPES = "--types 'float32[:, :], int32[:], float, 16'"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE:KERNEL [options] [-- ARGUMENT ...]"
    add = parser.add_argument
    add("kernel", metavar="FILE:KERNEL", help="the file is run as far as the kernel's first launch")
    # With `nargs="*"`, argparse would settle for none as soon as it met an option.
    add(
        "arguments", metavar="ARGUMENT", nargs="+", default=[], help="for the file"
    ).required = False
    add("--types", help=f"of the arguments; the file is then only imported: {_TYPES}")
    add("--block", help="the shape of a block, for a launch by blocks: 256, or 16,16")
    add(
        "--target",
        help="cpu, vulkan, cuda:sm_80, ...; by default this machine's GPU, or else cuda:sm_90",
    )
    add("--html", type=Path, metavar="PAGE", help="write a page with every stage side by side")
    parser.set_defaults(run=explain)


def explain(given: argparse.Namespace) -> None:
    file, _, name = given.kernel.rpartition(":")
    if not file or not all(map(str.isidentifier, name.split("."))):
        raise PumiceError(f"write FILE:KERNEL, such as blur.py:sobel, not {given.kernel!r}")
    page = given.html and given.html.resolve()  # before the file can change the folder
    if page == Path(file).resolve():
        raise PumiceError(f"the page would overwrite {file}")
    target = _target(given.target)
    form = None if given.block is None else _form(given.block)
    with redirect_stdout(sys.stderr), warnings.catch_warnings():
        warnings.simplefilter("ignore", PerformanceWarning)  # the report has them
        sys.argv = [file, *given.arguments]
        explanation = _compile(file, name, given.types, form, target).explain()
    if page:  # first, so that a pipe that closes early does not lose it
        try:
            page.write_text(explanation.html(), "utf-8")
        except OSError as error:
            raise PumiceError(f"cannot write {given.html}: {error.strerror}") from None
    print(explanation)
    if page:
        print(f"\nwrote {given.html}")


def _target(name: str | None) -> str:
    from pumice.codegen.target import get_target  # xDSL, which the other commands do without

    try:
        return get_target(devices.device("cuda").target if name is None else name).name
    except DeviceError:
        return "cuda"
    except ValueError as error:
        raise PumiceError(str(error)) from None


def _form(block: str) -> Form:
    try:
        extents = tuple(int(x) for x in re.split("[,x]", block))
    except ValueError:
        raise PumiceError(f"write --block 256 or --block 16,16, not {block!r}") from None
    return form_of(extents, None)


class _Launched(BaseException):
    """Ends the user's program, past its handlers of `Exception`."""


@dataclass
class _Interceptor:
    """Stops a program at the first use of a kernel or fused function, and compiles that instead."""

    name: str
    scope: dict[str, Any]
    """The program's globals."""
    types: str | None
    form: Form | None
    target: str
    outcome: Future[Compiled | CompiledKernels] = field(default_factory=Future)
    seen: dict[str, None] = field(default_factory=dict)
    """The names of all that the program has launched or called, in order."""

    def before_launch(self, kernel: Kernel[Any], geometry: Geometry, args: Sequence[Any]) -> None:
        self.seen[kernel.__name__] = None
        named = _find(self.scope, self.name)
        if kernel is named if isinstance(named, Kernel) else kernel.__name__ == self.name:
            launch = geometry if self.types is None else geometry.form
            self._stop(lambda: self.compile_kernel(kernel, args, launch))

    def before_fused_call(
        self, function: Any, args: Sequence[Any], keywords: dict[str, Any]
    ) -> None:
        self.seen[function.__name__] = None
        name, scope = self.name, self.scope
        is_named = scope[name] is function if name in scope else function.__name__ == name
        if is_named and not self.outcome.running():
            self._stop(lambda: self.compile_fused(function, args, keywords))

    def _stop(self, compile: Callable[[], Compiled | CompiledKernels]) -> None:
        """Compile now, while the arrays are open and the globals are what the launch would see."""
        if not self.outcome.done():
            self.outcome.set_running_or_notify_cancel()
            try:
                self.outcome.set_result(compile())
            except Exception as error:
                self.outcome.set_exception(error)
        raise _Launched

    def compile_kernel(
        self, kernel: Kernel[Any], args: Sequence[Any], launch: Form | Geometry
    ) -> Compiled:
        """Compile for these arguments and this launch, unless the command line gives others."""
        from pumice.jit.inspection import inspect_launch

        if self.types is not None:
            names = list(kernel.definition.signature.parameters)
            args = kernel.bind(tuple(_read(self.types, self.scope, names)), {})
        try:
            return inspect_launch(kernel, args, self.form or launch, self.target)
        except CompileError as error:
            is_guess = self.form is None and launch == Form()
            if is_guess and any("under `over`" in x.message for x in error.diagnostics):
                message = (
                    f"`{self.name}` is launched by blocks: give their shape, as in --block 256"
                )
                raise PumiceError(message) from None
            raise

    def compile_fused(
        self, function: Fused[..., Any], args: Sequence[Any], keywords: dict[str, Any]
    ) -> CompiledKernels:
        if self.types is not None:
            args, keywords = _read(self.types, self.scope), {}
        return function.compile(*args, target=self.target, **keywords)


def _compile(
    file: str, name: str, types: str | None, form: Form | None, target: str
) -> Compiled | CompiledKernels:
    module = ModuleType("__main__" if types is None else Path(file).stem)
    interceptor = _Interceptor(name, scope := vars(module), types, form, target)
    outcome = interceptor.outcome
    try:
        with observed_by(interceptor):
            loading.run_as(module, file)
    except (_Launched, PumiceError) as error:
        # Once the launch is known, it does not matter what the program made of being stopped.
        if isinstance(error, loading.Exited) and not outcome.done():
            help = "its own arguments go after `--`; with `--types` it is only imported"
            raise PumiceError(f"{error}\nhelp: {help}" if types is None else error) from None
        if not outcome.done():
            raise
    if outcome.done():
        return outcome.result()
    if isinstance(function := scope.get(name), Fused):
        if types is None:
            raise PumiceError(f"`{name}` was not called\nhelp: give its arguments, as in {_TYPES}")
        return interceptor.compile_fused(function, (), {})
    if not isinstance(kernel := _find(scope, name), Kernel):
        names = [
            *{key: None for key, x in scope.items() if isinstance(x, Kernel)} | interceptor.seen
        ]
        raise PumiceError(f"{file} has no kernel `{name}`; {_suggestion(name, names)}")
    return interceptor.compile_kernel(kernel, _annotated(kernel) if types is None else (), Form())


def _find(scope: dict[str, Any], name: str) -> Any:
    """Return a global, or a member of one such as `Wave.step`, or else `None`."""
    first, *rest = name.split(".")
    return reduce(lambda owner, step: getattr(owner, step, None), rest, scope.get(first))


def _suggestion(name: str, names: Sequence[str]) -> str:
    if nearest := difflib.get_close_matches(name, names, 1):
        return f"did you mean `{nearest[0]}`?"
    return f"it has {', '.join(f'`{x}`' for x in names) or 'none'}"


def _annotated(kernel: Kernel[Any]) -> list[Any]:
    """Make example arguments from a kernel's annotations. An array is 1-D unless they say."""
    examples = Examples()
    try:
        return [
            examples.of(x) if x.default is MISSING else x.default
            for x in parts_of(kernel, kernel.definition.parameters)
        ]
    except Undeclared as error:
        raise PumiceError(
            f"`{kernel.__name__}` was not launched in this process, so {error}\n"
            f"help: give each argument's type, or a constant's value, as in {_TYPES}"
        ) from None


def _read(text: str, scope: dict[str, Any], names: Sequence[str] = ()) -> list[Any]:
    """Make example arguments from `--types`, for parameters of these names."""
    examples = Examples(scope=scope)
    try:
        listed: Any = type_text.parse(f"[{text}]")
        labels = chain(names, repeat("argument"))
        return list(map(examples.of_syntax, listed.elts, labels))
    except (SyntaxError, TypeError, ValueError, AttributeError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else error
        raise PumiceError(f"cannot read {text!r}: {reason}\nhelp: write as in {_TYPES}") from None
