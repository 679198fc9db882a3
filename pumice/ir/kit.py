"""The parts of the kit for pass authors that Pumice's own passes reach in other ways."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any, TypeVar

from xdsl.ir import Operation, SSAValue

from pumice.dialects.access import Access
from pumice.dialects.collectives import Collective
from pumice.dialects.extension import Extension
from pumice.dialects.types import ArrayType
from pumice.dialects.writer import Writer
from pumice.frontend.extensions import Binding
from pumice.language.names import OPERATION
from pumice.passes import effects
from pumice.passes.rewriting import find, replace

Op = TypeVar("Op", bound=Operation)
Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Effects:
    """What an operation, with all that is inside it, does besides giving its results."""

    reads: frozenset[SSAValue]
    writes: frozenset[SSAValue]
    """Both hold arrays. Any two of a kernel's array arguments may overlap."""
    may_fault: bool
    is_collective: bool
    """Whether several threads must reach it together, so that it cannot be moved or copied."""
    is_pure: bool
    """Whether its results depend on its operands alone, and nothing else happens."""
    can_speculate: bool
    """Whether it may run where the kernel would not have run it."""

    @staticmethod
    def of(op: Operation) -> "Effects":
        ops = list(op.walk())
        accesses = [x for x in ops if isinstance(x, Access)]
        unknown = [x for x in ops if isinstance(x, Extension) and not effects.is_pure(x)]
        arrays = {x for other in unknown for x in other.operands if isinstance(x.type, ArrayType)}
        return Effects(
            reads=frozenset(arrays | {x.array for x in accesses if x.reads}),
            writes=frozenset(arrays | {x.array for x in accesses if x.writes}),
            may_fault=bool(unknown) or any(map(effects.can_fault, ops)),
            is_collective=bool(unknown) or any(isinstance(x, Collective) for x in ops),
            is_pure=effects.is_pure(op),
            can_speculate=effects.can_speculate(op),
        )


def rewrite(
    root: Operation,
    kinds: type[Op] | tuple[type[Op], ...],
    rule: Callable[[Writer, Op], SSAValue | Sequence[SSAValue] | None],
) -> int:
    """Apply a rule once to each operation of some kinds, and say how many it replaced.

    The rule gets a writer that stands before the operation and gives everything the operation's
    location. It returns the values that replace the results, or `None` to keep the operation.
    """
    count = 0
    for op in find(root, kinds):
        if root.is_ancestor(op) and (found := rule(Writer.before(op), op)) is not None:
            values = [found] if isinstance(found, SSAValue) else list(found)
            if len(values) != len(op.results):
                raise ValueError(f"`{op.name}` has {len(op.results)} results, not {len(values)}")
            if not values or values != list(op.results):
                replace(op, *values)
                count += 1
    return count


def stands_for(kind: type[Extension]) -> Callable[[Function], Function]:
    """Make a kernel's calls of a function into operations of a kind, on the same arguments.

    The body is what Python and the debug device run. A number has the type that its parameter is
    annotated with. The others are promoted to one type, which is also the result's, unless the
    function is annotated with another, or with `None`.
    """
    if not (isinstance(kind, type) and issubclass(kind, Extension)):  # pyright: ignore
        raise TypeError(f"`stands_for` takes a subclass of `ir.Extension`, not {kind!r}")

    def decorate(function: Function) -> Function:
        plain: object = function
        if not isinstance(plain, FunctionType):
            raise TypeError(f"`stands_for` decorates a plain Python function, not {function!r}")
        setattr(function, OPERATION, Binding(plain, kind))
        return function

    return decorate
