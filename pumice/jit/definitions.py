"""What a kernel is made from: a Python function, or a module of IR.

The compiler is imported only when something has to be compiled, since importing xDSL is slow.
"""

from __future__ import annotations

import inspect
import typing
from collections.abc import Sequence
from types import FunctionType
from typing import TYPE_CHECKING, Any, Protocol

from pumice.jit.parameters import or_none, read_parameter
from pumice.language.captures import Captures
from pumice.language.errors import CompileError, Diagnostic, Location
from pumice.language.python.annotations import Annotations, forwarded_to, signature_of
from pumice.language.python.lazy import cached_property
from pumice.language.python.scopes import Unknown
from pumice.language.python.source import Source
from pumice.language.signature import ArraySpec, Dim3, Options, Parameter, Scalar, Spec

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

_NO_RESULT = (None, type(None), Any, typing.NoReturn, typing.Never)


class Definition(Protocol):
    name: str
    options: Options
    signature: Any
    parameters: Any
    """An `inspect.Signature`, and a sequence of `Parameter`."""

    def module(
        self,
        specs: Sequence[Spec],
        block: Dim3 | None,
        warp_size: int,
        captures: Captures,
        rank: int | None = None,
    ) -> ModuleOp:
        """A new module for arguments of these types. It records what it reads in `captures`."""
        ...


class FunctionDefinition:
    def __init__(self, function: FunctionType, options: Options) -> None:
        self.name, self.options = function.__name__, options
        self.function, self.source = function, Source.of(function)
        self._declaration = forwarded_to(function)
        self.annotations = Annotations(self._declaration)

    @property
    def location(self) -> Location:
        code = self._declaration.__code__
        return Location(code.co_filename, code.co_firstlineno)

    def _refuse(self, code: str, message: str, help: str) -> CompileError:
        return CompileError([Diagnostic(code, message, self.location, help)])

    @cached_property
    def signature(self) -> inspect.Signature:
        return signature_of(self._declaration)

    @cached_property
    def parameters(self) -> Sequence[Parameter]:
        self._check_returns_nothing()
        return [self._parameter(given) for given in self.signature.parameters.values()]

    def _check_returns_nothing(self) -> None:
        written, result = self.annotations.written.get("return"), self.annotations["return"]
        if not isinstance(result, Unknown) and not any(result is x for x in _NO_RESULT):
            shown = written if isinstance(written, str) else inspect.formatannotation(written)
            message = f"a kernel returns nothing, but `{self.name}` is annotated `-> {shown}`"
            help = "write the result to an array, and annotate the kernel `-> None`"
            raise self._refuse("kernel-return", message, help)

    def check_named(self, given: inspect.Parameter) -> None:
        if given.kind in (given.VAR_POSITIONAL, given.VAR_KEYWORD):
            help = "name each parameter; a wrapper takes its function's with `@functools.wraps`"
            raise self._refuse("parameter", f"a kernel cannot take `{given}`", help)

    def _parameter(self, given: inspect.Parameter) -> Parameter:
        self.check_named(given)
        asked = read_parameter(self.annotations, given.name, self.location)
        return or_none(asked) if given.default is None else asked

    def module(
        self,
        specs: Sequence[Spec],
        block: Dim3 | None,
        warp_size: int,
        captures: Captures,
        rank: int | None = None,
    ) -> ModuleOp:
        from pumice.frontend.growth import translate_within_limit
        from pumice.frontend.translate import Translator

        arguments = dict(zip(self.parameters, specs, strict=True))

        def translate(attempt: Any) -> ModuleOp:
            translator = Translator(self.name, self.options, block, warp_size)
            translator.trace.rank = rank
            return translator.translate(self.function, self.source, arguments, captures, attempt)

        return translate_within_limit(translate)


class ModuleDefinition:
    """A module with one kernel, whose parameters have their types already."""

    def __init__(
        self, module: ModuleOp, options: Options, parameters: Sequence[Parameter] = ()
    ) -> None:
        from pumice.dialects.function import kernels
        from pumice.dialects.types import ArrayType

        (function,) = kernels(module)
        self._module, self.name, self.options = module, function.sym_name.data, options
        self.parameters = list(parameters) or [
            Parameter(name, ArraySpec, value.type.dtype, len(value.type.shape))
            if isinstance(value.type, ArrayType)
            else Parameter(name, Scalar, function.dtype_of(value))
            for name, value in function.parameters.items()
        ]
        self.signature = _positional(self.parameters)

    def module(
        self,
        specs: Sequence[Spec],
        block: Dim3 | None,
        warp_size: int,
        captures: Captures,
        rank: int | None = None,
    ) -> ModuleOp:
        return self._module.clone()

    def __reduce__(self) -> tuple[Any, ...]:
        """As text, since xDSL's modules do not pickle."""
        from pumice.dialects.text import print_module

        return _parse, (print_module(self._module, locations=True), self.options, self.parameters)


def _parse(text: str, options: Options, parameters: Sequence[Parameter]) -> ModuleDefinition:
    from pumice.passes.base import Compilation

    return ModuleDefinition(Compilation().parse(text, "<ir>"), options, parameters)


class TextDefinition:
    """A kernel that Pumice has written as IR text. The caches know it by that text, so it is parsed
    only to be compiled."""

    options = Options()

    def __init__(
        self,
        name: str,
        text: str,
        names: Sequence[str],
        files: Sequence[str],
        module: ModuleOp | None = None,
    ) -> None:
        """`files` are those that its locations name. A `module` saves the first parse."""
        self.name, self.text, self.files = name, text, files
        self._spare = [module] if module else []
        self.parameters = [Parameter(x) for x in names]
        self.signature = _positional(self.parameters)

    def module(
        self,
        specs: Sequence[Spec],
        block: Dim3 | None,
        warp_size: int,
        captures: Captures,
        rank: int | None = None,
    ) -> ModuleOp:
        from pumice.passes.base import Compilation

        return self._spare.pop() if self._spare else Compilation().parse(self.text, "<ir>")


def _positional(parameters: Sequence[Parameter]) -> inspect.Signature:
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    return inspect.Signature([inspect.Parameter(x.name, kind) for x in parameters])
