"""Finds the values that can differ between the threads of a warp, a block, a cluster or a grid."""

import math
from collections.abc import Sequence

from xdsl.dialects import arith
from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation, SSAValue

from pumice.dialects import collectives, graphics, kernel, low
from pumice.dialects.access import Access
from pumice.dialects.collectives import LEVELS, Collective, Level
from pumice.dialects.function import FuncOp
from pumice.dialects.types import Space, is_integer
from pumice.dialects.writer import constant_of, predicate_of
from pumice.language.python.lazy import cached_property
from pumice.passes.analyses.dependence import Dependences, inputs_of
from pumice.passes.analyses.integers.expressions import Expressions
from pumice.passes.analyses.integers.polynomial import Polynomial
from pumice.passes.channels import controls_of
from pumice.passes.effects import ARITHMETIC, is_removable

_MARKS_IMPLYING = {level: {*map(StringAttr, LEVELS[n:])} for n, level in enumerate(LEVELS)}
"""For each level, the values of the attribute `low.uniform` that imply uniformity at it.

A pass sets that attribute on an operation that it knows to be uniform at some level.
"""


def lane_exists(lane: SSAValue, function: FuncOp) -> bool:
    """Return whether every warp of the block surely has the lane with this number."""
    block = function.block_shape
    fewest = (math.prod(block) - 1) % function.warp_size + 1 if block else 1
    masked = lane.owner.operands[1] if isinstance(lane.owner, arith.AndIOp) else lane
    return constant_of(masked) in range(fewest)


def _causes_between_blocks(op: Operation) -> Sequence[SSAValue] | None:
    """Like `Uniformity._causes`, but for threads that have the same place in different blocks.

    So `block.sum(partial[thread_idx.x])` is the same in the whole grid, though its operand is not.
    """
    match op:
        case kernel.BlockIdxOp() | kernel.GlobalIdOp() | collectives.NthIdOp():
            return None
        case collectives.ClusterRankOp():
            return None
        case Access():
            is_own = getattr(op.array.type, "space", None) in (Space.LOCAL, Space.SHARED)
            return None if op.atomic_kind or is_own else op.operands
        case Collective() | kernel.CallOp():
            return inputs_of(op)
        case _:
            return op.operands if is_removable(op) else None


class Uniformity:
    """Divergence analysis: follows data and control dependences from the thread's index.

    Threads that load one address count as getting one value: if they do not, the kernel has a race.
    """

    def __init__(self, function: FuncOp, level: Level = "block") -> None:
        self._function, self._block = function, function.block_shape
        self._level: Level = "block" if level == "grid" else level
        self._size = function.warp_size
        dependences = Dependences(function, self._causes)
        self._varying = dependences.on(dependences.sources)
        if level == "grid":
            dependences = Dependences(function, _causes_between_blocks)
            self._varying |= dependences.on(dependences.sources)

    def is_uniform(self, value: SSAValue) -> bool:
        return value not in self._varying

    def divergence(self, op: Operation) -> SSAValue | None:
        """Return the outermost condition or loop bound that lets only some threads reach `op`."""
        found, outer = None, op.parent_op()
        while outer is not None:
            found = next((x for x in controls_of(outer) if not self.is_uniform(x)), found)
            outer = outer.parent_op()
        return found

    def _causes(self, op: Operation) -> Sequence[SSAValue] | None:
        """Return the values that must be uniform for the results of `op` to be uniform.

        Return `None` if the results may vary in any case.
        """
        level = self._level
        match op:
            case _ if type(op) in ARITHMETIC and level != "warp":
                return op.operands
            case _ if op.attributes.get(low.UNIFORM) in _MARKS_IMPLYING[level]:
                return ()
            case kernel.CallOp():
                return op.operands
            case kernel.ThreadIdxOp():
                return () if self._shares_index(op.axis.data) else None
            case kernel.GlobalIdOp() | collectives.LaneOp() | collectives.ScanOp():
                return None
            case collectives.NthIdOp():
                return None
            case kernel.BlockIdxOp() | collectives.ClusterRankOp() if level == "cluster":
                return None
            case graphics.ReadOp():  # The group is then the fragments of one primitive.
                is_flat = op.port.data == "input" and is_integer(op.type)
                return () if is_flat or op.port.data in graphics.OF_A_PRIMITIVE else None
            case collectives.ShuffleOp():
                return (
                    [op.lane]
                    if level == "warp" and lane_exists(op.lane, self._function)
                    else op.operands
                )
            case low.ShuffleOp():
                return [op.lane] if level == "warp" else None
            case Collective():
                return () if LEVELS.index(op.LEVEL) >= LEVELS.index(level) else None
            case Access():
                own = (Space.LOCAL, Space.SHARED) if level == "cluster" else (Space.LOCAL,)
                is_own = getattr(op.array.type, "space", None) in own
                is_own &= not isinstance(op.array.owner, collectives.ClusterArrayOp)
                return None if op.atomic_kind or is_own else op.operands
            case _ if level == "warp" and (causes := self._causes_without_lane(op)) is not None:
                return causes
            case _:
                return op.operands if is_removable(op) else None

    def _shares_index(self, axis: int) -> bool:
        block = self._block
        if block is None or block[axis] == 1:
            return block is not None
        return self._level == "warp" and math.prod(block[:axis]) % self._size == 0

    @cached_property
    def _expressions(self) -> Expressions:
        return Expressions(self._function)

    def _causes_without_lane(self, op: Operation) -> Sequence[SSAValue] | None:
        """Return the causes of an operation that discards the lane, or `None` for any other.

        Examples are `t // 32` and `t < 64`, where `t` counts threads.
        """
        if len(op.operands) != 2 or not self._block or not is_integer(op.operands[0].type):
            return None
        number = constant_of(op.operands[1])
        match op:
            case kernel.FloorDivOp() | arith.AndIOp() if number and number % self._size == 0:
                return self._atoms_beside_lane(self._expressions.of(op.operands[0]))
            case arith.ShRSIOp() | arith.ShRUIOp() if number in range(
                self._size.bit_length() - 1, 64
            ):
                return self._atoms_beside_lane(self._expressions.of(op.operands[0]))
            case arith.CmpiOp() if (order := predicate_of(op)[-2:]) not in ("eq", "ne"):
                left, right = map(self._expressions.of, op.operands)
                # Each is `x < 0` or its negation, and so is `-1 - x < 0`.
                x = left - right - int(order in ("le", "gt"))
                found = self._atoms_beside_lane(x)
                return self._atoms_beside_lane(-x - 1) if found is None else found
            case _:
                return None

    def _atoms_beside_lane(self, value: Polynomial) -> list[SSAValue] | None:
        """If `value` is the lane plus a multiple of the warp size, return that multiple's atoms."""
        assert self._block is not None
        x, y, _ = self._block
        factors, others = [0, 0, 0], []
        for monomial, factor in value.terms.items():
            atoms = [self._expressions.values[atom] for atom in monomial if atom >= 0]
            owner = atoms[0].owner if len(monomial) == len(atoms) == 1 else None
            if isinstance(owner, kernel.GlobalIdOp) and x % self._size == 0:
                factors[0] += factor
            elif isinstance(owner, kernel.ThreadIdxOp) and self._block[owner.axis.data] == 1:
                continue
            elif isinstance(owner, kernel.ThreadIdxOp) and not self._shares_index(owner.axis.data):
                factors[owner.axis.data] += factor
            elif factor % self._size:
                return None
            else:
                others += atoms
        wanted = [0 if self._shares_index(axis) else n for axis, n in enumerate((1, x, x * y))]
        return others if factors == wanted else None
