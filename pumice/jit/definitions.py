"""What a kernel is made from: a Python function, or a module of IR.

The compiler is imported only when something has to be compiled, since importing xDSL is slow.
"""

from __future__ import annotations

import inspect
import typing
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from types import FunctionType
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from pumice.language import records
from pumice.language.captures import Captures, contents
from pumice.language.errors import CompileError, Diagnostic, Location
from pumice.language.python.annotations import signature_of
from pumice.language.python.lazy import cached_property
from pumice.language.python.source import Source
from pumice.language.signature import (
    COMPILE_TIME,
    READ_ONLY,
    ArraySpec,
    Bundle,
    Dim3,
    Fixed,
    Group,
    Options,
    Parameter,
    Scalar,
    Spec,
)
from pumice.runtime.views.view import View

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

# A constant of the first class may be any of these.
_CONSTANT_CLASSES: dict[type, tuple[type, ...]] = {
    int: (int, np.integer),
    float: (float, int, np.floating),
    bool: (bool, np.bool_),
}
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
        # An annotation that is text may name a variable of the enclosing function.
        closure = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        self._cells = dict(closure)
        # From 3.14, Python would evaluate `pm.Array[dtype]` at the first launch, and by then a loop
        # may have bound `dtype` again. An annotation that fails here is reported at that launch.
        with suppress(Exception):
            inspect.get_annotations(function)

    @property
    def location(self) -> Location:
        return Location(self.function.__code__.co_filename, self.function.__code__.co_firstlineno)

    def _refuse(self, code: str, message: str, help: str) -> CompileError:
        return CompileError([Diagnostic(code, message, self.location, help)])

    @cached_property
    def signature(self) -> inspect.Signature:
        return signature_of(self.function)

    @cached_property
    def parameters(self) -> Sequence[Parameter]:
        self._check_returns_nothing()
        return [self._parameter(given) for given in self.signature.parameters.values()]

    def _check_returns_nothing(self) -> None:
        written = self.signature.return_annotation
        result = inspect.Parameter("result", inspect.Parameter.POSITIONAL_ONLY, annotation=written)
        if not any(self.annotation(result) is x for x in _NO_RESULT):
            shown = written if isinstance(written, str) else inspect.formatannotation(written)
            message = f"a kernel returns nothing, but `{self.name}` is annotated `-> {shown}`"
            help = "write the result to an array, and annotate the kernel `-> None`"
            raise self._refuse("kernel-return", message, help)

    def check_named(self, given: inspect.Parameter) -> None:
        if given.kind in (given.VAR_POSITIONAL, given.VAR_KEYWORD):
            raise self._refuse(
                "parameter", f"a kernel cannot take `{given}`", "name each parameter"
            )

    @contextmanager
    def _reading(self, given: inspect.Parameter) -> Iterator[None]:
        try:
            yield
        except (TypeError, NameError, AttributeError, SyntaxError) as error:
            help = "use `pm.Array[dtype]`, `pm.In[dtype]`, `pm.Const[int]`, a scalar type or none"
            raise self._refuse(
                "annotation", f"the annotation of `{given.name}` means nothing here: {error}", help
            ) from None

    def annotation(self, given: inspect.Parameter) -> Any:
        """`Any` if it has none."""
        if not isinstance(given.annotation, str):
            return Any if given.annotation is given.empty else given.annotation
        with self._reading(given):
            outer = {name: contents(cell) for name, cell in self._cells.items()}
            return eval(given.annotation, self.function.__globals__, outer)

    def _parameter(self, given: inspect.Parameter) -> Parameter:
        self.check_named(given)
        annotation = self.annotation(given)
        with self._reading(given):
            return Parameter(given.name) if annotation is Any else _read(given.name, annotation)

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


def _read(name: str, annotation: Any) -> Parameter:
    origin, arguments = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if origin is typing.Annotated:
        inner, *marks = arguments
        if COMPILE_TIME not in marks:
            return replace(_read(name, inner), read_only=READ_ONLY in marks)
        kind = typing.get_origin(inner) or inner
        classes = (
            _CONSTANT_CLASSES.get(kind, (kind,))
            if isinstance(kind, type) and kind is not Any
            else (object,)
        )
        return Parameter(name, Fixed, classes=classes)
    if isinstance(origin, type) and issubclass(origin, View):
        is_typed = (
            arguments and not isinstance(arguments[0], typing.TypeVar) and arguments[0] is not Any
        )
        return Parameter(name, ArraySpec, records.as_element(arguments[0]) if is_typed else None)
    if origin is np.ndarray:
        return Parameter(name, ArraySpec)
    if isinstance(origin, type) and issubclass(origin, tuple):
        return Parameter(name, Group, classes=(origin,))
    if bundle := Bundle.named(annotation):
        return Parameter(name, Bundle, bundle.dtype, weak=bundle.weak)
    scalar = Scalar.named(annotation)
    return Parameter(name, Scalar, scalar.dtype, weak=scalar.weak)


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
