"""Translates a Python function, given its arguments' types, to a module in the `kernel` dialect."""

from collections.abc import Iterable
from dataclasses import replace
from types import FunctionType
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from pumice.frontend import stages
from pumice.frontend.builder import Builder
from pumice.frontend.growth import Attempt
from pumice.frontend.outlining.extraction import finished_module
from pumice.frontend.outlining.outliner import Outliner
from pumice.frontend.syntax.frames import Frame, Translation
from pumice.frontend.syntax.statements import run
from pumice.frontend.values import objects
from pumice.frontend.values.trace import Trace
from pumice.language.callees import as_call
from pumice.language.captures import Captures
from pumice.language.errors import CompileError, Location
from pumice.language.python.annotations import forwarded_to
from pumice.language.python.source import Source
from pumice.language.signature import Group, Parameter, Spec
from pumice.plan.arguments import argument_node


class Translator(Builder):
    """A builder that a function's syntax tree drives."""

    @property
    def trace(self) -> Trace:
        return self._trace

    def translate(
        self,
        python: FunctionType,
        source: Source,
        arguments: dict[Parameter, Spec],
        captures: Captures,
        attempt: Attempt | None = None,
    ) -> ModuleOp:
        t = self._trace
        t.source = Location(python.__code__.co_filename, python.__code__.co_firstlineno)
        shortcuts = attempt and (Outliner(attempt) if attempt.may_call else attempt.growth)
        t.captures, translation = captures, Translation(t, shortcuts)
        try:
            frame = Frame(translation, translation.function_of(python, source), None)
            t.source = frame.locate(frame.function.node)
            t.function.location = t.locate()
            given = {x.name: self._argument(x, spec) for x, spec in arguments.items()}
            hidden = captures.passed.items()
            captures.show({x: self._argument(Parameter(x.parameter), spec) for x, spec in hidden})
            if t.stage:
                given |= {x.name: stages.bound(t, x) for x in t.stage.bindings}
                handed = stages.begin(t, t.stage)
                given |= {x: handed for x in frame.function.signature.parameters if x not in given}
            elif forwarded_to(python) is not python:
                given = frame.function.bind(t, *as_call(python, given))
            run(frame, given)
        except RecursionError:
            help = "give the parts of a long expression names of their own"
            raise t.error(
                "too-deep", "this nests more deeply than the compiler can follow", help
            ) from None
        except CompileError as error:
            # It shows the user's line. The walk down to that line would fill a screen above it.
            raise _with_remedy(error, arguments.values()).with_traceback(None)  # noqa: B904
        finally:
            captures.show({})
        self._check_finished()
        return finished_module(t)

    def _argument(self, parameter: Parameter, spec: Spec) -> Any:
        """Add an argument's parameters, and return it as the kernel sees it."""
        node = argument_node(parameter.name, spec, read_only=parameter.read_only)
        return objects.admit(self._trace, self._declare(node), parameter.name)


def _with_remedy(error: CompileError, specs: Iterable[Spec]) -> CompileError:
    """Say how a number in a state can be a constant, if one was needed and there are states."""
    first, *others = error.diagnostics
    if first.code != "not-constant" or not any(isinstance(x, Group) for x in specs):
        return error
    remedy = "if it is an attribute, annotate it `pm.Const` in its class, as in `n: pm.Const[int]`"
    return CompileError(
        [replace(first, help="; or ".join(filter(None, (first.help, remedy)))), *others]
    )
