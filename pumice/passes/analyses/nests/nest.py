"""A launch by size, seen as a nest of parallel axes with serial loops inside."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue

from pumice.dialects import graphics, kernel, low, schedule
from pumice.dialects.access import Access
from pumice.dialects.function import FuncOp
from pumice.dialects.types import Space
from pumice.language.python.lazy import cached_property
from pumice.passes.analyses.dependence import Dependences, enclosing
from pumice.passes.analyses.integers.bounds import Bounds
from pumice.passes.analyses.integers.ranges import Ranges
from pumice.passes.channels import LOOPS, controls_of
from pumice.passes.effects import can_fault
from pumice.passes.rewriting import body_of, find, select

Coordinate: TypeAlias = int | scf.ForOp
"""An axis of the launch, by its number, or a loop."""

_SELDOM = frozenset((low.RARE, schedule.EDGE, schedule.FEW))


class Obstacle(NamedTuple):
    """Why a kernel cannot have some schedule, and what the user could change."""

    op: Operation
    reason: str
    help: str | None = None


def is_nest(function: FuncOp) -> bool:
    """Return whether a kernel is launched by size, and has a loop or several axes."""
    if function.over is None or graphics.stage_of(function):
        return False
    return len(function.over) > 1 or bool(find(function, LOOPS))


def touches_memory(loop: Operation) -> bool:
    return any(op.array_type.space == Space.GLOBAL for op in find(loop, kernel.IndexedAccess))


def wants_schedule(function: FuncOp) -> bool:
    """Return whether `weigh-launch` has found a launch by size to be worth a schedule."""
    return schedule.WANTED in function.attributes and function.over is not None


def is_formed(function: FuncOp) -> bool:
    """Return whether a kernel has a schedule, whose blocks `form-blocks` has made."""
    return schedule.AXES in function.attributes and bool(find(function, schedule.ItemOp))


def exit_of(loop: Operation) -> schedule.ExitOp | None:
    return next(iter(select(body_of(loop.regions[0].block)[-1:], schedule.ExitOp)), None)


def is_ragged(nest: "Nest", loop: scf.ForOp) -> bool:
    """Return whether a loop's bounds may differ between work items."""
    return not nest.own.isdisjoint(controls_of(loop))


def is_rare(op: Operation) -> bool:
    """Return whether an operation runs seldom: on the way to a fault, say, or at an edge."""
    marks = (outer.attributes for outer in (*enclosing(op), op))
    return any(not _SELDOM.isdisjoint(x) for x in marks)


def _causes(op: Operation) -> Sequence[SSAValue]:
    """A round's origin is the same for all its trips."""
    return () if type(op) is schedule.RoundOp else op.operands


class Nest:
    """Answers what varies with what. It holds only as long as the kernel is not changed."""

    def __init__(self, function: FuncOp) -> None:
        self.function, self.ops = function, find(function, Operation)
        self.dependences = Dependences(function, _causes)
        self.accesses = [x for x in select(self.ops, Access) if x.array_type.space == Space.GLOBAL]
        self.written = {op.array for op in self.accesses if op.writes}
        self.loops = select(self.ops, scf.ForOp)
        self._varying: dict[Coordinate, set[SSAValue]] = {}

    @cached_property
    def has_folds(self) -> bool:
        return bool(select(self.ops, schedule.TermOp))

    @cached_property
    def bounds(self) -> Bounds:
        return Bounds(Ranges(self.function))

    def varying(self, coordinate: Coordinate) -> set[SSAValue]:
        """Return the values that may differ between items along an axis, or between trips."""
        if coordinate not in self._varying:
            if isinstance(coordinate, int):
                ids = select(self.ops, (kernel.GlobalIdOp, schedule.ItemOp))
                makers = [x for x in ids if x.axis.data == coordinate]
                seeds = list[SSAValue](x for op in (*makers, *self._locals) for x in op.results)
            else:
                rounds = select(self.ops, schedule.RoundOp)
                counter = coordinate.body.block.args[0]
                seeds = list[SSAValue](coordinate.body.block.args)
                seeds += (op.place for op in rounds if op.counter is counter)
            self._varying[coordinate] = self.dependences.on(seeds)
        return self._varying[coordinate]

    @cached_property
    def _locals(self) -> list[kernel.LocalOp]:
        return select(self.ops, kernel.LocalOp)

    @cached_property
    def own(self) -> set[SSAValue]:
        """The values that may differ between any two work items."""
        ids = select(self.ops, (kernel.GlobalIdOp, schedule.ItemOp))
        seeds = (x for op in (*ids, *self._locals) for x in op.results)
        return self.dependences.on(seeds) | self.read_back

    @cached_property
    def loaded(self) -> set[SSAValue]:
        """The values that depend on data."""
        return self.dependences.on(x for op in select(self.ops, Access) for x in op.results)

    @cached_property
    def read_back(self) -> set[SSAValue]:
        """The values that depend on what is read from an argument that the kernel also writes."""
        seeds = [
            x for op in self.accesses if op.array in self.written for x in op.results if x.uses
        ]
        return self.dependences.on(seeds + [op.result for op in self._locals if seeds])

    def is_together(self, op: Operation) -> bool:
        """Return whether all work items reach an operation, and equally often."""
        around = enclosing(op)
        is_even = all(self.own.isdisjoint(controls_of(outer)) for outer in around)
        return is_even and not any(type(x) is scf.WhileOp or exit_of(x) for x in around)

    @cached_property
    def is_idempotent(self) -> bool:
        """Whether a work item that runs twice leaves what it would have left once."""
        return not any(op.reads and op.array in self.written for op in self.accesses)

    @cached_property
    def can_run_twice(self) -> bool:
        """Whether it is harmless to run a work item a second time, with its writes left out.

        It may then read anything from the arrays that the kernel writes. That must not be able to
        cause a fault, or a long loop.
        """
        deciding = [x for op in select(self.ops, LOOPS) for x in controls_of(op)]
        for op in filter(can_fault, self.ops) if self.read_back else ():
            deciding += op.indices if isinstance(op, Access) else op.operands
            deciding += (x for outer in enclosing(op) for x in controls_of(outer))
        return self.read_back.isdisjoint(deciding)
