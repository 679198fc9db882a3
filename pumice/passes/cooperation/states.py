"""Turns a kernel into a state machine, so that a block can pause at a barrier of the grid.

    x = a[i]                 if state == 0:  x = a[i];  save x;  state = 1
    while more[0]:           if state == 1:  state = 2 if more[0] else 4
        f(x)           ->    if state == 2:  load x;  f(x);  state = 3 | PAUSED
        grid_barrier()       if state == 3:  g();  state = 1
        g()                  if state == 4:  state = FINISHED

That repeats until the state is paused or finished. A device that cannot run all blocks at once
then lets each run to its next pause in turn. A value that passes from one state to another is
computed again if that is cheap, and otherwise kept in a local array of one element, its *cell*.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from xdsl.dialects import scf
from xdsl.dialects.builtin import StringAttr, i32
from xdsl.ir import Block, Operation, OpResult, SSAValue

from pumice.dialects import kernel, low
from pumice.dialects.function import FuncOp
from pumice.dialects.types import DTYPES, ArrayType, Space
from pumice.dialects.writer import Writer
from pumice.passes.analyses.uniformity import Uniformity
from pumice.passes.channels import channels_of
from pumice.passes.effects import is_pure
from pumice.passes.rewriting import blocks_of, body_of, erase, find, ops_of, substitute, yielded
from pumice.passes.threads import read, write
from pumice.plan.artifact import FINISHED

PAUSED = 1 << 30
"""The bit of a state's number that ends a block's turn. `FINISHED` has it too."""
_MAX_RECOMPUTED = 12


@dataclass(eq=False)
class _State:
    number: int
    repeats: bool
    """Whether it is part of a loop."""
    block: Block = field(default_factory=Block)
    assigned: dict[SSAValue, SSAValue] = field(default_factory=dict)
    """The values that it gives, as it ends, to the variables of the branches and loops."""
    following: int = FINISHED
    condition: SSAValue | None = None
    otherwise: int = FINISHED
    """What follows if there is a condition, and it fails."""


class StateMachine:
    """Takes a kernel apart, and leaves only its arrays in it. `write` puts the rest back.

    The caller must give each block its own `kept` arrays, and replace each `low.grid_barrier`,
    which then stands where a block resumes.
    """

    def __init__(self, function: FuncOp) -> None:
        self._function, self._uniformity = function, Uniformity(function)
        self._states: list[_State] = []
        self._variables: set[SSAValue] = set()
        self._cells: dict[SSAValue, low.AllocaOp] = {}
        self._costs: dict[SSAValue, float] = {}
        self.kept: list[kernel.Allocation] = []
        """The local and shared arrays whose contents must outlast a pause."""
        self.uniform: set[kernel.Allocation] = set()
        """Those of them that hold one value, on which all the threads of a block agree."""

        self._cut(function.body.block, self._new_state(False))
        emptied = ops_of(function.body.block)
        self._homes = {op: state for state in self._states for op in state.block.walk()}
        self._place_arrays()
        # Each state fetches first, since it may copy the others' operations as they are now.
        for rewired in [self._fetch_inputs(state) for state in self._states]:
            for op, operands in rewired.items():
                op.operands = operands
        for state in self._states:
            self._save_outputs(state)
        for op in reversed(emptied):
            erase(op)

    def write(self, w: Writer, resumed: SSAValue) -> SSAValue:
        """Emit one turn of a block, from the state that its last turn gave. Return the new one."""

        def each_state(w: Writer, number: SSAValue) -> list[SSAValue]:
            for state in self._states:
                (number,) = w.branch(
                    w.compare("eq", number, state.number),
                    lambda w, state=state: _run(w, state),
                    lambda _, number=number: [number],
                ).results
            return [number]

        start = w.and_(resumed, PAUSED - 1)
        return w.repeat([start], lambda w, x: [w.compare("ult", x, PAUSED), x], each_state).results[
            0
        ]

    # Control flow becomes states.

    def _new_state(self, repeats: bool) -> _State:
        self._states.append(_State(len(self._states), repeats))
        return self._states[-1]

    def _after(self, earlier: _State, repeats: bool) -> _State:
        state = self._new_state(repeats)
        earlier.following = state.number
        return state

    def _cut(self, block: Block, state: _State) -> _State:
        """Move a block's operations into `state` and new ones, and return the state it ends in."""
        for op in body_of(block):
            if type(op) is low.GridBarrierOp:
                paused, state = state, self._after(state, state.repeats)
                paused.following |= PAUSED
            if op.regions and find(op, low.GridBarrierOp):
                cut = {scf.IfOp: self._cut_if, scf.ForOp: self._cut_for}.get(type(op))
                state = (cut or self._cut_while)(op, state)
            else:
                Writer(state.block, op.location).place(op)
        return state

    def _variables_of(self, op: Operation) -> list[SSAValue]:
        """Let one value stand for each variable of an `scf` operation, and return those."""
        variables = []
        for channel in channels_of(op):
            variables.append(channel.values[0])
            for other in channel.values[1:]:
                substitute(other, variables[-1])
        self._variables.update(variables)
        return variables

    def _cut_if(self, op: Operation, before: _State) -> _State:
        variables, starts, ends = self._variables_of(op), list[int](), list[_State]()
        for arm in blocks_of(op):
            starts.append((start := self._new_state(before.repeats)).number)
            ends.append(self._cut(arm, start))
            ends[-1].assigned = dict(zip(variables, yielded(arm), strict=True))
        after = self._new_state(before.repeats)
        for end in ends:
            end.following = after.number
        before.condition = op.operands[0]
        before.following, before.otherwise, *_ = *starts, after.number
        return after

    def _cut_for(self, op: Operation, before: _State) -> _State:
        body, (start, stop, step, *initial) = op.regions[0].block, op.operands
        variables = [counter := body.args[0], *self._variables_of(op)]
        self._variables.add(counter)
        before.assigned = dict(zip(variables, (start, *initial), strict=True))
        test = self._after(before, True)
        test.condition = Writer(test.block, op.location).compare("slt", counter, stop)
        end = self._cut(body, self._after(test, True))
        following = Writer(end.block, op.location).add(counter, step)
        end.assigned = dict(zip(variables, (following, *yielded(body)), strict=True))
        return self._close_loop(before, test, end)

    def _cut_while(self, op: Operation, before: _State) -> _State:
        (head, body), variables = blocks_of(op), self._variables_of(op)
        carried, passed = variables[: len(head.args)], variables[len(head.args) :]
        before.assigned = dict(zip(carried, op.operands, strict=True))
        test = self._cut(head, self._after(before, True))
        test.condition, *values = yielded(head)
        test.assigned = dict(zip(passed, values, strict=True))
        end = self._cut(body, self._after(test, True))
        end.assigned = dict(zip(carried, yielded(body), strict=True))
        return self._close_loop(before, test, end)

    def _close_loop(self, before: _State, test: _State, end: _State) -> _State:
        after = self._new_state(before.repeats)
        end.following, test.otherwise = before.following, after.number
        return after

    # Values pass between states through memory.

    def _top(self) -> Writer:
        return Writer.at_start(self._function.body.block, self._function.location)

    def _place_arrays(self) -> None:
        for op, home in self._homes.items():
            if not isinstance(op, kernel.Allocation):
                continue
            users = {self._homes[use.operation] for use in op.result.uses}
            if op.SPACE == Space.LOCAL and users <= {home}:
                continue
            self._top().place(op)
            spans_states = len(users) > 1 or any(state.repeats for state in users)
            if op.SPACE == Space.LOCAL or (op.SPACE == Space.SHARED and spans_states):
                self.kept.append(op)

    def _is_foreign(self, value: SSAValue, state: _State) -> bool:
        """Return whether a state must fetch a value, which is a variable or another state's."""
        if value in self._variables:
            return True
        if not isinstance(value, OpResult) or isinstance(value.op, kernel.Allocation):
            return False
        return self._homes.get(value.op, state) is not state

    def _cost(self, value: SSAValue, depth: int = 0) -> float:
        """Return how many operations would compute a value again from uniform ones."""
        if not isinstance(value, OpResult) or value in self._variables or not is_pure(value.op):
            return 1 if self._uniformity.is_uniform(value) else math.inf
        if depth > _MAX_RECOMPUTED:
            return math.inf
        if value not in self._costs:
            operands = value.op.operands
            self._costs[value] = bool(operands) + sum(self._cost(x, depth + 1) for x in operands)
        return self._costs[value]

    def _cell(self, value: SSAValue) -> SSAValue:
        if value not in self._cells:
            type = ArrayType.get([1], DTYPES[value.type], Space.LOCAL)
            cell = self._cells[value] = self._top().insert(low.AllocaOp, (), [type])
            cell.result.name_hint = value.name_hint
            self.kept.append(cell)
            if self._uniformity.is_uniform(value):
                self.uniform.add(cell)
        return self._cells[value].result

    def _fetch_inputs(self, state: _State) -> dict[Operation, list[SSAValue]]:
        """Load or compute what a state takes from others. Return its operations' new operands."""
        w = Writer.at_start(state.block, self._function.location)
        copies: dict[SSAValue, SSAValue] = {}

        def fetch(value: SSAValue) -> SSAValue:
            if value in copies or not self._is_foreign(value, state):
                return copies.get(value, value)
            op = value.owner
            if isinstance(op, Operation) and is_pure(op) and self._cost(value) <= _MAX_RECOMPUTED:
                for operand in op.operands:
                    fetch(operand)
                w.copy(op, copies)
                return copies[value]
            loaded = copies[value] = read(w, self._cell(value), 0, value.type)
            loaded.name_hint = value.name_hint
            if self._uniformity.is_uniform(value):
                loaded.owner.attributes[low.UNIFORM] = StringAttr("block")  # pyright: ignore
            return loaded

        rewired = {op: list(map(fetch, op.operands)) for op in list(state.block.walk())}
        state.assigned = {variable: fetch(x) for variable, x in state.assigned.items()}
        state.condition = state.condition and fetch(state.condition)
        return rewired

    def _save_outputs(self, state: _State) -> None:
        own = (
            x for x in self._cells if x not in self._variables and not self._is_foreign(x, state)
        )
        outputs = {x: x for x in own} | state.assigned
        cells = {self._cells[key]: x for key, x in outputs.items() if key in self._cells}
        w = Writer(state.block, self._function.location)
        for cell in (x for x in cells if x not in self.uniform):
            write(w, cell.result, 0, cells[cell])
        w.insert(
            kernel.BarrierOp
        )  # The threads may share a uniform cell, which all must have read.
        for cell in (x for x in cells if x in self.uniform):
            write(w, cell.result, 0, cells[cell])


def _run(w: Writer, state: _State) -> list[SSAValue]:
    for op in ops_of(state.block):
        w.place(op)
    following = w.constant(state.following, i32)
    return [w.select(state.condition, following, state.otherwise) if state.condition else following]
