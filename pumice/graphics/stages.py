"""A user's function as one stage of a pipeline. It is compiled and cached as a kernel is."""

from __future__ import annotations

import inspect
import typing
from collections.abc import Sequence
from dataclasses import replace
from types import FunctionType
from typing import Any

from pumice.cache.layers import BoundedCache
from pumice.jit.definitions import FunctionDefinition
from pumice.jit.kernel import MAX_SPECIALIZATIONS, Kernel
from pumice.language import records
from pumice.language.dtypes import DType
from pumice.language.errors import CompileError, Diagnostic, LaunchError, Note
from pumice.language.python.scopes import Unknown
from pumice.language.signature import Options
from pumice.language.stages import FIRST, Kind, Stage


class _Definition(FunctionDefinition):
    """A stage's function, with only the parameters that take arrays, numbers and constants."""

    def __init__(self, whole: FunctionDefinition, stage: Stage, names: Sequence[str]) -> None:
        super().__init__(whole.function, replace(whole.options, stage=stage))
        self.source, self.annotations = whole.source, whole.annotations
        self.signature = inspect.Signature([whole.signature.parameters[x] for x in names])


class StageFunction:
    def __init__(self, kind: Kind, function: Any, options: Options) -> None:
        if not isinstance(function, FunctionType):
            raise TypeError(f"the {kind} stage must be a plain Python function, not {function!r}")
        self.kind: Kind = kind
        self._whole = FunctionDefinition(function, options)
        parameters = list(self._whole.signature.parameters.values())
        for given in parameters:
            self._whole.check_named(given)
        has_positional = any(x.kind is not x.KEYWORD_ONLY for x in parameters)
        self._input_parameter = parameters.pop(0) if has_positional and kind not in FIRST else None
        self.defaults = {x.name: x.default for x in parameters}
        """For each parameter that takes an argument."""
        self._kernels = BoundedCache(MAX_SPECIALIZATIONS)

    def kernel(self, stage: Stage, previous: StageFunction | None) -> Kernel[...]:
        if (found := self._kernels.get(stage)) is None:
            if previous and stage.takes is not None:
                self._check_annotation(stage.takes, previous)
            bound = {x.name for x in stage.bindings}
            names = [name for name in self.defaults if name not in bound]
            found = self._kernels.keep(stage, Kernel(_Definition(self._whole, stage, names)))
        return found

    def _check_annotation(self, takes: DType, previous: StageFunction) -> None:
        if self._input_parameter is None:
            return
        annotation = self._whole.annotations[self._input_parameter.name]
        if annotation is Any or isinstance(annotation, Unknown):
            return
        is_several = tuple in (annotation, typing.get_origin(annotation))
        for one in set(typing.get_args(annotation)) - {...} if is_several else [annotation]:
            wanted = records.spelling(one.dtype) if records.is_struct(one) else None
            if wanted != records.spelling(takes):
                message = (
                    f"`{self._input_parameter.name}` is annotated as {wanted or 'no struct'}, "
                    f"and the {previous.kind} stage gives {records.spelling(takes)}"
                )
                help = "a stage's first parameter is for the struct that it is handed"
                note = Note(f"the {previous.kind} stage is here", previous._whole.location)
                raise CompileError(
                    [Diagnostic("interface", message, self._whole.location, help, (note,))]
                )

    def refuse(self, message: str, help: str) -> CompileError:
        return CompileError([Diagnostic("interface", message, self._whole.location, help)])


class Parameters:
    """The parameters of all the stages, in order of first appearance. One name is one argument."""

    def __init__(self, stages: Sequence[StageFunction]) -> None:
        self._names = list(dict.fromkeys(name for x in stages for name in x.defaults))
        self._needed = {
            name for x in stages for name, y in x.defaults.items() if y is inspect.Parameter.empty
        }

    def bind(self, args: Sequence[Any], keywords: dict[str, Any]) -> dict[str, Any]:
        given = dict(zip(self._names, args, strict=False))
        problems = [f"{len(args)} are given by position"] * (len(args) > len(self._names))
        problems += (f"`{x}` is given twice" for x in keywords if x in given)
        problems += (f"no stage has a parameter `{x}`" for x in keywords if x not in self._names)
        given |= keywords
        problems += (f"`{x}` is missing" for x in sorted(self._needed - given.keys()))
        if problems:
            raise LaunchError(
                f"the pipeline takes ({', '.join(self._names)}), but {problems[0]}. "
                "After the first stage, a first parameter is for the struct that is handed on."
            )
        return given
