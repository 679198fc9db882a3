"""What it means to call a kernel from inside another: its function is inlined, like any other.

    @pm.kernel
    def scale(x, factor: pm.float32): ...

    scale(x, 2)    ->    scale.__wrapped__(x, pm.float32(2))

The callee's options count for nothing, since options belong to the kernel that is launched. Of its
annotations, only those of numbers count, which convert their arguments as they do in a launch.
"""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

from pumice.language.dtypes import KINDS
from pumice.language.python.annotations import forwarded_to, signature_of
from pumice.language.signature import Parameter, Scalar

Convert = Callable[[str, type, Any], Any]
"""Takes a parameter's name, the class of number that it is annotated with, and its argument."""


@dataclass(frozen=True)
class Callee:
    function: Any
    signature: inspect.Signature
    parameters: Sequence[Parameter]
    supplied: Mapping[str, Any] = field(default_factory=dict)
    """The arguments that no caller gives, such as those that autotuning chooses."""

    @property
    def conversions(self) -> dict[str, type]:
        """The class of number that each annotated parameter takes."""
        numbers = (x for x in self.parameters if x.kind is Scalar and x.dtype in KINDS)
        return {
            x.name: type(x.dtype.type(0).item()) if x.weak else x.dtype.type
            for x in numbers
            if x.dtype is not None
        }

    def arguments(
        self, args: Sequence[Any], keywords: Mapping[str, Any], convert: Convert
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Return what to call `function` with. A call that does not fit is a `TypeError`."""
        own = self.signature.parameters
        left = [x for x in own.values() if x.name not in self.supplied]
        bound = self.signature.replace(parameters=left).bind(*args, **keywords)
        bound.apply_defaults()
        given = {**self.supplied, **bound.arguments}
        given |= {name: convert(name, cls, given[name]) for name, cls in self.conversions.items()}
        return as_call(self.function, given)


class Launchable(ABC):
    """A kernel, tuned or not."""

    @abstractmethod
    def as_callee(self) -> Callee | None:
        """Return what a call inlines, or `None` if the kernel was not written as a function."""


def as_call(
    function: FunctionType, given: Mapping[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Return the arguments with which to call a kernel's function, given their values by name.

    The function may be a wrapper around the one that has those names. It gets each argument by
    position if it can, however the launch gave it.
    """
    signature = signature_of(forwarded_to(function))
    code = function.__code__
    room = len(given) if code.co_flags & inspect.CO_VARARGS else code.co_argcount
    positional = [x.name for x in signature.parameters.values() if x.kind is not x.KEYWORD_ONLY]
    keywords = {name: given[name] for name in signature.parameters if name not in positional[:room]}
    return tuple(given[name] for name in positional[:room]), keywords
