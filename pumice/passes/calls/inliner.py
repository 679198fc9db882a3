"""Replaces each call with a copy of the function's body, unless the copies would be too long.

A function that stays out of line is copied once into the kernel's module. There it takes the
kernel's flags, and is lowered beside it by the passes that set `takes_functions`. Its calls become
`low.pure_call`, which every analysis may treat as arithmetic.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import LocationAttr, ModuleOp
from xdsl.ir import Operation, SSAValue

from pumice.dialects import kernel, low
from pumice.dialects.calls import Call, CallOp, add_function, functions
from pumice.dialects.function import FuncOp, kernels
from pumice.dialects.locations import called_from
from pumice.dialects.writer import Writer
from pumice.language.errors import CompileError
from pumice.passes.analyses.work import length_of, operations_run
from pumice.passes.calls import losses
from pumice.passes.effects import is_removable, is_terminator
from pumice.passes.finding import finding
from pumice.passes.rewriting import erase, find, inline, replace

MAX_INLINED = 1 << 20
"""The most operations that inlining may add to one kernel."""
_MAX_RUN = 1 << 12
"""The most operations that one call of a kept function may run. Nothing can stop it midway."""


class Limits(NamedTuple):
    """A function that is past both stays out of line. One of half the length may too."""

    min_ops: int
    """Its length. Below this, a call costs too much beside the function's own work."""
    max_growth: int
    """The operations that its second and later copies would add to the caller."""
    weighs_losses: bool = True
    """Whether a call is inlined all the same where other passes would gain from seeing into it."""


class _Extent(NamedTuple):
    height: int
    """The depth of the calls below a function."""
    length: int
    """Its operations with all its calls inlined, not counting constants."""


@dataclass
class Inliner:
    """Settles the calls of one kernel."""

    kinds: tuple[type[Operation], ...]
    """The operations that may be calls."""
    callee_of: Callable[[Operation], FuncOp | None]
    limits: Limits | None = None
    """With none, every call is inlined."""
    simplify: Callable[[FuncOp], object] = lambda _: None
    """Is given a function that may be kept, to remove the checks in it that cannot fail."""
    shows_indices: bool = False
    """Whether the analyses of indices are still to come, and must see through calls."""

    _extents: dict[FuncOp, _Extent] = field(default_factory=dict)
    _kept: dict[FuncOp, FuncOp | None] = field(default_factory=dict)
    _added: int = 0
    _has_calls: bool = False

    def settle(self, caller: FuncOp) -> None:
        waiting: dict[FuncOp, list[Operation]] = {}

        def enlist(ops: Sequence[Operation]) -> None:
            for op in ops:
                if callee := self.callee_of(op):
                    waiting.setdefault(callee, []).append(op)

        enlist(find(caller, self.kinds))
        has_calls = bool(waiting)
        while waiting:
            # No other waiting function calls the highest one, so all its calls are known by now.
            callee = max(waiting, key=self._extent)
            calls = waiting.pop(callee)
            staying = self._calls_to_keep(caller, callee, calls)
            if staying and (kept := self._keep(callee, caller, staying)):
                for call in staying:
                    replace(call, *Writer.before(call).call(kept, call.operands[:], low.PureCallOp))
                self._has_calls |= not self._is_rare(callee)
                calls = [call for call in calls if call.parent]
            self._check_growth(callee, calls)
            for call in calls:
                enlist([op for op in _inline(call, callee) if isinstance(op, self.kinds)])
        if has_calls:
            _share_tables(caller)

    def _extent(self, function: FuncOp) -> _Extent:
        if function not in self._extents:
            length = height = 0
            for op in find(function, Operation):
                if callee := isinstance(op, self.kinds) and self.callee_of(op):
                    inner = self._extent(callee)
                    length += 1 if self._is_rare(callee) else inner.length
                    height = max(height, inner.height + 1)
                elif type(op) is not arith.ConstantOp:
                    length += length_of(op)
            self._extents[function] = _Extent(height, length)
        return self._extents[function]

    def _is_rare(self, function: FuncOp) -> bool:
        return self.limits is not None and low.RARE in function.attributes

    def _calls_to_keep(
        self, caller: FuncOp, callee: FuncOp, calls: Sequence[Operation]
    ) -> Sequence[Operation]:
        if self._is_rare(callee):
            return calls
        if not self._is_worth_keeping(callee, calls):
            return []
        if self.limits and not self.limits.weighs_losses:
            return calls
        calls = losses.with_fresh_work(caller, callee, calls, self.callee_of)
        if not self._is_worth_keeping(callee, calls) or (
            self.shows_indices and losses.steers(calls)
        ):
            return []
        return calls

    def _is_worth_keeping(self, callee: FuncOp, calls: Sequence[Operation]) -> bool:
        if self.limits is None:
            return False
        length = self._extent(callee).length
        growth, limits = (len(calls) - 1) * length, self.limits
        if length >= limits.min_ops:
            return growth > limits.max_growth
        # A call costs a shorter function a tenth of its speed, mostly to save the caller's
        # registers. A caller that has other calls pays for that anyway.
        factor = 1 if self._has_calls else 8
        return 2 * length >= limits.min_ops and growth > factor * limits.max_growth

    def _check_growth(self, callee: FuncOp, calls: Sequence[Operation]) -> None:
        own = len(find(callee, Operation))
        self._added += len(calls) * own
        expected = 0 if self.limits else len(calls) * self._extent(callee).length
        if max(self._added, expected) > MAX_INLINED:
            message = f"with its calls inlined, the kernel would pass {MAX_INLINED:,} operations"
            raise CompileError([finding(calls[0], "too-large", message, "use a loop")])

    def _keep(self, callee: FuncOp, caller: FuncOp, calls: Sequence[Operation]) -> FuncOp | None:
        """Return the kernel's own copy of a function, or `None` if it cannot stay out of line."""
        if callee not in self._kept:
            types = {name: value.type for name, value in callee.parameters.items()}
            copy = add_function(caller, callee.sym_name.data, types, callee.returned_types)
            copy.attributes, copy.location = dict(callee.attributes), calls[0].location
            w = Writer(copy.body.block, copy.location)
            _, results = _copy_body(w, callee, copy.body.block.args)
            w.return_(results)
            self.settle(copy)
            self.simplify(copy)
            self._kept[callee] = copy if _can_stand_alone(copy) else erase(copy)
        return self._kept[callee]


def _can_stand_alone(function: FuncOp) -> bool:
    """Return whether a function is pure and ends soon, so that it may stay out of line.

    A fault must name the call that led to it, and a long loop must ask whether to stop.
    """
    ops = find(function, Operation)
    is_pure = all(
        type(op) in (scf.IfOp, scf.ForOp) or is_terminator(op) or is_removable(op) for op in ops
    )
    has_memory = any(type(op) in (kernel.LocalOp, low.AllocaOp) for op in ops)
    return is_pure and not has_memory and operations_run(function.body.block) <= _MAX_RUN


def _share_tables(function: FuncOp) -> None:
    """Keep one of each constant array, since every inlined call has brought its own."""
    first: dict[object, kernel.ConstantOp] = {}
    for op in find(function, kernel.ConstantOp):
        if (kept := first.setdefault((op.hex, op.result.type), op)) is not op:
            if kept is not function.body.block.first_op:
                Writer.at_start(function.body.block, kept.location).place(kept)
            replace(op, kept.result)


def _copy_body(
    w: Writer, function: FuncOp, arguments: Sequence[SSAValue]
) -> tuple[list[Operation], list[SSAValue]]:
    """Write a function's body as called from `w.location`. Return its operations and results."""
    before = w.anchor.prev_op if w.anchor else w.block.last_op
    results = inline(w, function.body.block, arguments)
    made: list[Operation] = []
    op = before.next_op if before else w.block.first_op
    while op is not None and op is not w.anchor:
        made += (op, *find(op, Operation)) if op.regions else (op,)
        op = op.next_op
    located: dict[int, LocationAttr] = {}
    for op in made:
        key = id(op.location)
        if key not in located:
            located[key] = called_from(op.location, w.location)
        op.location = located[key]
    return made, results


def _inline(call: Operation, callee: FuncOp) -> list[Operation]:
    made, results = _copy_body(Writer.before(call), callee, call.operands[:])
    replace(call, *results)
    return made


def by_name(known: dict[str, FuncOp]) -> Callable[[Operation], FuncOp | None]:
    return lambda op: known[op.callee_name] if isinstance(op, Call) else None


def inline_all(module: ModuleOp) -> None:
    """Inline every call in a valid module, and remove its functions of numbers."""
    if known := functions(module):
        for function in kernels(module):
            Inliner((CallOp, low.PureCallOp), by_name(known)).settle(function)
        for function in known.values():
            erase(function)
