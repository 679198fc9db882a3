"""Maps each value of the scalar kernel to its form in the vector code.

A uniform value is still a scalar, a stepping one is its first lane as an `i64`, and a scattered one
is a vector.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import islice

from xdsl.dialects import arith
from xdsl.dialects.builtin import i32, i64
from xdsl.ir import Operation, SSAValue

from pumice.dialects.lanes import vector_of
from pumice.dialects.types import bit_width
from pumice.dialects.writer import Writer
from pumice.passes import threads
from pumice.passes.analyses.dependence import inputs_of, is_inside
from pumice.passes.analyses.integers.conditions import Comparison
from pumice.passes.analyses.shapes import Shapes
from pumice.passes.cpu import vectors
from pumice.passes.cpu.vectors import Mask, Vectors

_MAX_CLAUSES = 32


class LaneValues:
    def __init__(self, shapes: Shapes) -> None:
        self.shapes, self.vectors = shapes, Vectors(shapes.rows.width)
        self.became: dict[SSAValue, SSAValue] = {}

    def __getitem__(self, value: SSAValue) -> SSAValue:
        return self.became.get(value, value)

    def bind(self, values: Sequence[SSAValue], new: Sequence[SSAValue]) -> None:
        self.became.update(zip(values, new, strict=True))

    def first(self, w: Writer, value: SSAValue) -> SSAValue:
        """Return the first lane of an integer that is not scattered, as an `i64`."""
        return w.resize(self[value], i64)

    def vector(self, w: Writer, value: SSAValue) -> SSAValue:
        if (shape := self.shapes.of(value)) is None:
            return self[value]
        first = w.resize(self[value], value.type) if shape.step else self[value]
        return self.vectors.spread(w, first, shape.step)

    def operand(self, w: Writer, value: SSAValue) -> SSAValue:
        return self[value] if self.shapes.is_uniform(value) else self.vector(w, value)

    def passed(
        self, w: Writer, sources: Sequence[SSAValue], variables: Sequence[SSAValue]
    ) -> list[SSAValue]:
        """Return `sources`, each converted to the form of the variable that it is passed to."""
        return [
            self[source] if self.shapes.of(variable) else self.vector(w, source)
            for source, variable in zip(sources, variables, strict=True)
        ]

    def surely_all(self, w: Writer, condition: SSAValue, truth: bool = True) -> SSAValue:
        """Emit a scalar that is true only if `condition` equals `truth` in every lane.

        Every lane must be active. A value that steps is compared at just its two ends, so a guard
        costs no vector work.
        """
        clauses, scalars = [condition], list[SSAValue]()
        for clause in islice(clauses, _MAX_CLAUSES):
            op = clause.owner
            if self.shapes.is_uniform(clause):
                scalars.append(self[clause] if truth else w.not_(self[clause]))
            elif isinstance(op, arith.AndIOp if truth else arith.OrIOp):
                clauses += op.operands
            elif isinstance(op, arith.CmpiOp) and (
                found := self.compare_ends(w, *Comparison.of(op, truth))
            ):
                scalars.append(found)
            else:
                break
        else:
            if len(clauses) <= _MAX_CLAUSES:
                return reduce(w.and_, scalars)
        v = self.vectors
        return v.all(w, self[condition] if truth else v.unless(w, None, self[condition]))

    def compare_ends(
        self, w: Writer, predicate: str, left: SSAValue, right: SSAValue
    ) -> SSAValue | None:
        """Emit a scalar that is true only if a comparison holds in every lane.

        Return `None` unless it is an inequality with one uniform side and one that steps.
        """
        moving, still = (right, left) if self.shapes.is_uniform(left) else (left, right)
        shape = self.shapes.of(moving)
        if predicate in ("eq", "ne") or not (
            shape and shape.is_exact and self.shapes.is_uniform(still)
        ):
            return None
        ends = self[moving], w.add(self[moving], shape.step * (self.vectors.width - 1))
        least, most = ends if shape.step > 0 else reversed(ends)
        sides = (most, self.first(w, still)) if moving is left else (self.first(w, still), least)
        holds = w.compare(predicate, *sides)
        if predicate[0] == "s" and bit_width(moving.type) < 64:
            return holds
        return w.and_(holds, w.compare(f"{predicate[0]}le", least, most))  # or else they wrap

    def reader(self, w: Writer, value: SSAValue) -> Callable[[Writer, SSAValue], SSAValue]:
        """Return a function that emits the read of `value` in a lane known only at run time."""
        if (shape := self.shapes.of(value)) is None:
            buffer = self.vectors.spill(w, self[value])
            return lambda w, lane: threads.read(w, buffer, lane, value.type)
        if not shape.step:
            return lambda w, lane: self[value]
        return lambda w, lane: w.resize(
            w.add(self[value], w.multiply(w.resize(lane, i64), shape.step)), value.type
        )

    def lane_by_lane(self, w: Writer, op: Operation, mask: Mask, rolled: bool = True) -> None:
        """Run the scalar operation, which may be a whole loop, for each active lane in turn."""
        used = dict.fromkeys(x for x in inputs_of(op) if not is_inside(x, op))
        readers = {operand: self.reader(w, operand) for operand in used}
        buffers = {x: self.vectors.buffer(w, x.type) for x in op.results if x.uses}

        def one(w: Writer, lane: SSAValue) -> None:
            copies = {operand: read(w, lane) for operand, read in readers.items()}
            w.copy(op, copies)
            for result, buffer in buffers.items():
                threads.write(w, buffer, lane, copies[result])

        self.vectors.each_lane(w, mask, one, rolled)
        for result, buffer in buffers.items():
            type = vector_of(result.type, self.vectors.width)
            self.became[result] = vectors.read(w, buffer, w.constant(0, i32), type)
