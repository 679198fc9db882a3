"""Run neighbouring threads of a block as the lanes of a vector, with masks for control flow.

    for t in threads:                for t in 0, 32, 64, ...:
        if t < n:             ->         mask = t + lanes < n
            c[t] = 2 * a[t]              if all(mask): c[t : t+32] = 2 * a[t : t+32]
                                         elif any(mask): the same, under the mask

What is the same in all lanes stays scalar, and an arm that no lane takes is skipped. Inactive lanes
compute, but touch no memory and never divide. At a width of 1 everything is the same in all lanes,
which gives the scalar form. A function that is called gets a vector form of its own. In a loop over
a cell list, the lanes sweep the union of their ranges with one counter.

Needs: `lanes.threads`, and warp operations only where each vector is a warp. Leaves: loops, vector
operations, and under `low.work` a bound on a block's cost if it has one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from xdsl.context import Context
from xdsl.dialects import arith, math, scf
from xdsl.dialects.builtin import StringAttr, UnitAttr, i1, i32, i64
from xdsl.ir import Block, Operation, SSAValue

from pumice.dialects import kernel, lanes, low
from pumice.dialects.calls import add_function, callee_of
from pumice.dialects.function import FuncOp, array_name
from pumice.dialects.types import Space
from pumice.dialects.writer import Arm, Writer
from pumice.passes.analyses.cell_lists import long_branch
from pumice.passes.analyses.dependence import enclosing
from pumice.passes.analyses.shapes import Rows, Shapes
from pumice.passes.analyses.work import work_of
from pumice.passes.base import KernelPass
from pumice.passes.channels import LOOPS
from pumice.passes.checks.spans import REPLAYS
from pumice.passes.cpu.lane_accesses import LaneAccesses, is_run
from pumice.passes.cpu.lane_operations import LaneOperations
from pumice.passes.cpu.lane_values import LaneValues
from pumice.passes.cpu.sweeps import Sweep
from pumice.passes.cpu.vectors import Mask
from pumice.passes.effects import can_speculate, written
from pumice.passes.remarks import remark, wants_remarks
from pumice.passes.rewriting import blocks_of, body_of, erase, find, ops_of, select, yielded
from pumice.passes.threads import multiply_array

Values = Sequence[SSAValue]
Test = Callable[[Writer, Mask, Values], tuple[SSAValue, Values]]
"""From a loop's state to its condition, and the thread's values that its body takes."""
Advance = Callable[[Writer, Mask, Values], Values]
"""From those values to the next state."""

_MAX_UNGUARDED = 8


@dataclass(frozen=True)
class Vectorize(KernelPass):
    name = "vectorize"

    masked_sizes: tuple[int, ...] = (1, 2, 4, 8)
    """The sizes of the elements that the processor can load and store under a mask."""
    max_copied: int = 1024
    """The most operations that get a second form, for when all lanes are active."""

    def run(self, context: Context, function: FuncOp) -> None:
        regions, rows = find(function, lanes.ThreadsOp), Rows.of(function)
        if regions and (work := work_of(function, rows.width)) is not None:
            function.attributes[low.WORK] = StringAttr(str(work))
        for region in regions if rows.width > 1 else ():
            _prepare(region, rows)
        vectorizer = _Vectorizer(function, rows, self.masked_sizes, self.max_copied, {})
        if regions and rows.width > 1 and wants_remarks(context):
            _describe(context, function, vectorizer.shapes)
        for region in regions:
            vectorizer.threads(Writer.before(region), region.body.block)
            erase(region)


def _describe(context: Context, function: FuncOp, shapes: Shapes) -> None:
    remark(context, function, f"vectorised, with {shapes.rows.width} threads to a vector")
    for op in filter(shapes.is_swept, find(function, scf.ForOp)):
        message = "lanes whose cells overlap share this loop's reads"
        remark(context, op, message, "let neighbouring work items take points that lie together")
    for op in find(function, (low.ReadOp, low.WriteOp)):
        if not shapes.is_uniform(op.offset) and not is_run(op, shapes.of(op.offset)):
            what = f"{'writes to' if op.writes else 'reads of'} {array_name(op.array)}"
            help = "let neighbouring work items take neighbouring elements, or try `lanes=1`"
            remark(context, op, f"a vector's {what} are strided or scattered", help)
    for op in find(function, (*math.Math.operations, kernel.LibmOp)):
        if op.name not in lanes.MAPPED and not shapes.is_uniform(*op.results):
            remark(context, op, "this calls the C library for one lane at a time")


def _prepare(region: lanes.ThreadsOp, rows: Rows) -> None:
    """Give each lane its own local arrays, and leave out the lanes past the end of a row."""
    for op in find(region, low.AllocaOp):
        multiply_array(
            op,
            Writer.before(op),
            Space.LOCAL,
            rows.width,
            lambda w: w.insert(lanes.IndexOp, (), [i32]).result,
        )
    if rows.length % rows.width:
        body, w = ops_of(region.body.block), Writer(region.body.block, region.location)
        exists = w.compare("slt", w.index(kernel.ThreadIdxOp, rows.axis, i32), rows.length)
        inside = Writer.at_start(w.branch(exists, lambda _: None).true_region.block, w.location)
        for op in body:
            inside.place(op)


def _only_divides(arm: Block) -> bool:
    ops = [op for op in body_of(arm) if op.operands]
    return 0 < len(ops) <= 2 and len(select(ops, (arith.DivfOp, math.SqrtOp))) == len(ops)


class _Vectorizer:
    def __init__(
        self,
        function: FuncOp,
        rows: Rows,
        masked_sizes: Sequence[int],
        max_copied: int,
        vector_forms: dict[FuncOp, FuncOp],
    ) -> None:
        self.masked_sizes, self.vector_forms = masked_sizes, vector_forms
        self.block_shape, self.shapes = function.block_shape or (), Shapes(function, rows)
        self.values, self.thread = LaneValues(self.shapes), list[SSAValue]()
        accesses = LaneAccesses(self.values, masked_sizes)
        self.operations = LaneOperations(self.values, accesses, self.thread)
        self.vectors, self.copies_left = self.values.vectors, max_copied

    def threads(self, w: Writer, block: Block, outer: Values = ()) -> None:
        """Loops over z, y and x, and the block's operations inside them."""
        axis, rows = 2 - len(outer), self.shapes.rows
        if axis < 0:
            self.thread[:] = outer
            self.block(w, block, None)
            return
        step, zero = rows.width if axis == rows.axis else 1, w.constant(0, i64)
        if self.block_shape[axis] <= step:
            self.threads(w, block, (zero, *outer))
            return
        bounds = zero, self.block_shape[axis], step
        loop = w.loop(bounds, lambda w, index: self.threads(w, block, (index, *outer)))
        loop.body.block.args[0].name_hint = "thread"
        if rows.width > 1:
            loop.attributes[low.ROLLED] = UnitAttr()

    def block(self, w: Writer, block: Block, mask: Mask) -> None:
        for op in body_of(block):
            at = Writer(w.block, op.location, w.anchor)
            if op.regions:
                write = {scf.IfOp: self._if, scf.ForOp: self._for, scf.WhileOp: self._while}
                self.values.bind(op.results, write[type(op)](at, op, mask))
            elif type(op) is low.PureCallOp and not self.shapes.is_uniform(*op.operands):
                self.values.bind(op.results, self._call(at, op, mask))
            else:
                self.operations.write(at, op, mask)

    def _call(self, w: Writer, op: low.PureCallOp, mask: Mask) -> Values:
        function = self._vector_form(callee_of(op))
        arguments = [self.values.vector(w, x) for x in op.operands]
        arguments.append(mask or self.vectors.filled(w, 1, i1))
        return w.call(function, arguments, low.PureCallOp)

    def _vector_form(self, scalar: FuncOp) -> FuncOp:
        """Return a function that takes a vector for each of the other's numbers, and a mask."""
        if scalar not in self.vector_forms:
            rows, body = self.shapes.rows, scalar.body.block
            types = [lanes.vector_of(x, rows.width) for x in (*body.arg_types, i1)]
            results = [lanes.vector_of(x, rows.width) for x in scalar.returned_types]
            parameters = {f"x{n}": type for n, type in enumerate(types)}
            made = add_function(scalar, f"{scalar.sym_name.data}_lanes", parameters, results)
            made.attributes = dict(scalar.attributes)
            *arguments, mask = made.body.block.args
            inner = _Vectorizer(scalar, rows, self.masked_sizes, 0, self.vector_forms)
            inner.values.bind(body.args, arguments)
            w = Writer(made.body.block, made.location)
            inner.block(w, body, mask)
            w.return_([inner.values.vector(w, x) for x in yielded(body)])
            self.vector_forms[scalar] = made
        return self.vector_forms[scalar]

    def _through(self, w: Writer, block: Block, mask: Mask, variables: Values) -> list[SSAValue]:
        """Write a block, and give what it yields in the form of the variables that get it."""
        self.block(w, block, mask)
        return self.values.passed(w, yielded(block), variables)

    def _gains_unmasked(self, block: Block) -> bool:
        """Masks cost only where memory is touched, and a sweep has its own anyway."""
        ops = [inner for op in body_of(block) for inner in (op, *find(op, Operation))]
        accesses = (op for op in ops if type(op) in (low.ReadOp, low.WriteOp, low.UpdateOp))
        if len(ops) > self.copies_left or any(map(self.shapes.is_swept, ops)):
            return False
        if all(self.shapes.is_uniform(*x.operands) for x in accesses):
            return False
        self.copies_left -= len(ops)
        return True

    def _if(self, w: Writer, op: Operation, mask: Mask) -> Values:
        v, arms, test = self.vectors, list(blocks_of(op)), op.operands[0]

        def arm(block: Block, mask: Mask) -> Arm:
            return lambda w: self._through(w, block, mask, op.results)

        if self.shapes.is_uniform(test):
            return w.branch(self.values[test], *(arm(block, mask) for block in arms)).results

        if REPLAYS in op.attributes:  # If one lane needs it all may take it, and no arm is masked.
            is_needed = v.any(w, v.where(w, mask, self.values[test]))
            branch = w.branch(is_needed, *(arm(block, mask) for block in arms))
            branch.attributes.update(op.attributes)
            return branch.results

        def masked(w: Writer) -> Values:
            """Each arm blends its lanes into the results. One that only yields gives the start."""
            working = list(zip(arms, (v.where, v.unless), strict=False))
            if idle := [x for x in working if not body_of(x[0])]:
                results = self.values.passed(w, yielded(idle[0][0]), op.results)
                working.remove(idle[0])
            else:
                results = [v.filled(w, 0, result.type) for result in op.results]
            for block, narrow in working:
                results = self._blend_in(
                    w, block, narrow(w, mask, self.values[test]), op.results, results
                )
            return results

        for block, truth in zip(arms, (True, False), strict=False):
            if mask is None and self._gains_unmasked(block):
                has_loops = any(find(x, LOOPS) or type(x) in LOOPS for x in body_of(block))
                is_unanimous = self.values.surely_all(w, test, truth)
                branch = w.branch(is_unanimous, arm(block, None), masked)
                # The masked form serves the last few items, so it is not worth unrolling.
                for loop in select(branch.false_region.walk(), LOOPS) if has_loops else ():
                    loop.attributes[low.ROLLED] = UnitAttr()
                return branch.results
        return masked(w)

    def _blend_in(
        self, w: Writer, arm: Block, own: SSAValue, variables: Values, so_far: Values
    ) -> Values:
        def taken(w: Writer) -> Values:
            pairs = zip(self._through(w, arm, own, variables), so_far, strict=True)
            return [self.vectors.blend(w, own, *pair) for pair in pairs]

        if self._is_cheaper_than_a_branch(arm):
            return taken(w)
        branch = w.branch(self.vectors.any(w, own), taken, lambda _: so_far)
        if (original := arm.parent_op()) and arm.parent is original.regions[0]:
            branch.attributes.update(original.attributes)
        if _only_divides(arm):  # LLVM would run so short an arm always, unless it seems rare.
            branch.attributes[low.RARE] = UnitAttr()
        return branch.results

    def _is_cheaper_than_a_branch(self, arm: Block) -> bool:
        """In a sweep, whether some lane takes an arm changes at random from trip to trip."""
        ops = body_of(arm)
        if len(ops) > _MAX_UNGUARDED or _only_divides(arm) or not all(map(can_speculate, ops)):
            return False
        return any(self.shapes.is_swept(outer) for op in ops[:1] for outer in enclosing(op))

    def _for(self, w: Writer, op: Operation, mask: Mask) -> Values:
        values, v, body = self.values, self.vectors, op.regions[0].block
        (start, stop, step, *initial), (counter, *carried) = op.operands, body.args

        def trip(w: Writer, mask: Mask, state: Values) -> list[SSAValue]:
            values.bind(body.args, state)
            return self._through(w, body, mask, carried)

        if isinstance(op, scf.ForOp) and self.shapes.is_swept(op):
            is_testable = long_branch(op) is not None and not written(op)
            test_ahead = partial(self._passing, body) if is_testable else None
            return Sweep(values, op, trip, test_ahead).emit(w, mask)
        state = values.passed(w, [start, *initial], body.args)
        if self.shapes.is_uniform(start, stop, step):
            bounds = state[0], values[stop], values[step]
            return w.loop(bounds, lambda w, *state: trip(w, mask, state), *state[1:]).results

        def test(w: Writer, mask: Mask, state: Values) -> tuple[SSAValue, Values]:
            values.bind(body.args, state)
            operands = [values.operand(w, counter), values.operand(w, stop)]
            return v.map(w, arith.CmpiOp, operands, i1, "slt"), body.args

        def advance(w: Writer, mask: Mask, state: Values) -> list[SSAValue]:
            following = trip(w, mask, state)
            if self.shapes.of(counter):
                return [w.add(state[0], w.resize(values[step], state[0].type)), *following]
            operands = [state[0], values.operand(w, step)]
            return [v.map(w, arith.AddiOp, operands, counter.type), *following]

        def all_go_on(w: Writer, *state: SSAValue) -> Values:
            condition, _ = test(w, None, state)
            return [values.compare_ends(w, "slt", counter, stop) or v.all(w, condition), *state]

        if mask is None and self._gains_unmasked(body):
            state = w.repeat(state, all_go_on, lambda w, *state: advance(w, None, state)).results
        return self._until_all_leave(w, mask, state, test, advance, carried)

    def _passing(self, body: Block, w: Writer, mask: Mask, counter: SSAValue) -> SSAValue:
        """Emit the lanes that would take the branch that ends a swept loop's body."""
        *before, branch = body_of(body)
        self.values.bind(body.args[:1], [counter])
        for op in before:
            self.operations.write(Writer(w.block, op.location, w.anchor), op, mask)
        return self.vectors.where(w, mask, self.values.vector(w, branch.operands[0]))

    def _while(self, w: Writer, op: Operation, mask: Mask) -> Values:
        values, (before, after) = self.values, blocks_of(op)
        (going, *passed), state = yielded(before), values.passed(w, op.operands, before.args)

        def test(w: Writer, mask: Mask, state: Values) -> tuple[SSAValue, Values]:
            values.bind(before.args, state)
            self.block(w, before, mask)
            return values.operand(w, going), passed

        def advance(w: Writer, mask: Mask, state: Values) -> list[SSAValue]:
            values.bind(after.args, state)
            return self._through(w, after, mask, before.args)

        if not self.shapes.is_uniform(going):
            return self._until_all_leave(w, mask, state, test, advance, passed)
        return w.repeat(
            state,
            lambda w, *state: [test(w, mask, state)[0], *(values[x] for x in passed)],
            lambda w, *state: advance(w, mask, state),
        ).results

    def _until_all_leave(
        self, w: Writer, mask: Mask, state: Values, test: Test, advance: Advance, taken: Values
    ) -> Values:
        """A loop that also carries who is still in it, and what each lane has `taken` out."""
        values, v, count = self.values, self.vectors, len(taken)

        def before(w: Writer, active: SSAValue, *rest: SSAValue) -> Values:
            condition, passed = test(w, active, rest[count:])
            latest = (values.operand(w, value) for value in taken)
            kept = [v.blend(w, active, *pair) for pair in zip(latest, rest, strict=False)]
            active = v.where(w, active, condition)
            return [v.any(w, active), active, *kept, *(values[x] for x in passed)]

        def after(w: Writer, active: SSAValue, *rest: SSAValue) -> Values:
            return [active, *rest[:count], *advance(w, active, rest[count:])]

        start = [mask or v.filled(w, 1, i1), *(v.filled(w, 0, x.type) for x in taken), *state]
        return w.repeat(start, before, after).results[1 : 1 + count]
