"""Makes a kernel ask now and then whether it must stop, at a cost too small to measure.

    while x[0] != 5:    ->    while x[0] != 5:
        ...                       if (budget := budget - 12) < 0:
                                      if must_stop(): return
                                      budget = BUDGET
                                  ...

Each block, and each trip of a loop that may be long, pays for its operations from a budget. That
would keep LLVM from unrolling or vectorizing an innermost counted loop, which has two other forms:

    for k in range(n):    ->    if n is small:
        ...                         budget -= 8 * n; ask, if it is spent
                                    for k in range(n): ...
                                else:
                                    while k < n:
                                        while k < n and budget >= 0: budget -= 8; ...
                                        ask, if it is spent

In the first the loop is untouched. In the second, LLVM can still work out the inner loop's trips.
"""

from xdsl.dialects import arith, scf
from xdsl.ir import Block, Operation, SSAValue

from pumice.codegen.cpu.body import Body
from pumice.dialects import low
from pumice.dialects.calls import callee_of
from pumice.dialects.types import bit_width
from pumice.dialects.writer import constant_of
from pumice.language.processors import Processor
from pumice.passes.analyses.work import most_trips, operations_run
from pumice.passes.effects import is_pure
from pumice.passes.rewriting import blocks_of, body_of, yielded

BUDGET = 1 << 20
"""The number of operations between two checks. They take around a millisecond."""
_MAX_COPIED = 64
"""The highest price per trip at which a loop is copied. Above it, startup costs do not show."""
_RARELY = f'!prof !{{!"branch_weights", i32 1, i32 {BUDGET}}}'

_OPAQUE = "nounwind willreturn memory(inaccessiblemem: readwrite)"
"""The stop check touches none of the kernel's memory, so values may stay in registers."""

START = f"""\
  %.budget = alloca i64
  store i64 {BUDGET}, ptr %.budget
  %.place.must.stop = getelementptr i64, ptr %.share, i64 6
  %.must.stop = load ptr, ptr %.place.must.stop
"""
END = """\
  br label %.return
.return:
  ret void
"""


def keeping_vectors(processor: Processor) -> str:
    """Return the attribute that a `preserve_allcc` function needs.

    On x86, LLVM would otherwise clear the vectors' upper halves after it has restored them.
    """
    return processor.attribute_with("-vzeroupper" if processor.architecture == "x86_64" else "")


def functions(processor: Processor) -> str:
    """Return the LLVM text of `@.ask`, the function that checks whether the kernel must stop.

    It preserves vector registers, or a loop that may call it would spill them.
    """
    attributes = f"cold noinline {_OPAQUE} {keeping_vectors(processor)}"
    return f"""
define internal preserve_allcc i1 @.ask(ptr %must.stop, ptr %share) {attributes} {{
  %is.unwatched = icmp eq ptr %must.stop, null
  br i1 %is.unwatched, label %go.on, label %ask
ask:
  %answer = call zeroext i1 %must.stop(ptr %share) {_OPAQUE}
  ret i1 %answer
go.on:
  ret i1 false
}}
"""


class Budget:
    def __init__(self, body: Body, kernel: Block) -> None:
        """Price a kernel's loops. A function of numbers ends soon, so its caller pays for it."""
        self._body = body
        self._prices: dict[Operation, int] = {}
        """The price of a trip of each loop that pays for itself. Parents pay for short loops."""
        self._price(kernel)

    def _price(self, block: Block) -> int:
        total = 0
        for op in body_of(block):
            price, trips = 1 + sum(map(self._price, blocks_of(op))), most_trips(op)
            if type(op) is low.PureCallOp:
                price += int(operations_run(callee_of(op).body.block))
            if trips is None or (trips > 1 and trips * price > BUDGET):
                self._prices[op], trips = price, 1
            total += trips * price
        return total

    def can_prepay(self, loop: scf.ForOp) -> bool:
        """Return whether a loop is worth a second, prepaid copy, for when it has few trips."""
        is_cheap = self._is_counted(loop) and self._prices[loop] <= _MAX_COPIED
        return is_cheap and most_trips(loop) is None and low.ROLLED not in loop.attributes

    def prepay(self, loop: scf.ForOp, otherwise: str) -> None:
        """Pay for all of a loop's trips, or go to the label `otherwise` if they are many."""
        body, price, step = self._body, self._prices[loop], constant_of(loop.operands[2])
        start, stop = (self._wide(bound) for bound in loop.operands[:2])
        last = body.value(body.call("i64", "llvm.smax.i64", [("i64", start), ("i64", stop)], True))
        # A shift stands in for the division by the step, and overcharges by less than twice.
        trips = body.value(
            f"lshr i64 {body.value(f'sub i64 {last}, {start}')}, {step.bit_length() - 1}"
        )
        are_few, few = body.value(f"icmp ule i64 {trips}, {BUDGET // price}"), body.fresh("few")
        body.line(f"br i1 {are_few}, label {few}, label {otherwise}")
        body.label(few)
        self._pay(body.value(f"mul i64 {trips}, {price}"))

    def pay_for_trip(self, loop: Operation | None) -> None:
        if loop and loop in self._prices:
            self._pay(str(self._prices[loop]))

    def start_trip(self, loop: Operation | None, going: str, again: str, done: str) -> None:
        """Emit a branch to `done` unless `going`, and otherwise pay for a trip.

        `again` is the label that repeats the loop's test. `loop` is `None` if it has been prepaid.
        """
        body, trip = self._body, self._body.fresh("trip")
        if loop is None or not self._is_counted(loop):
            body.line(f"br i1 {going}, label {trip}, label {done}")
            body.label(trip)
            return self.pay_for_trip(loop)
        left, out, spent = body.value("load i64, ptr %.budget"), *map(body.fresh, ("out", "spent"))
        can_go = body.value(f"and i1 {going}, {body.value(f'icmp sge i64 {left}, 0')}")
        body.line(f"br i1 {can_go}, label {trip}, label {out}")
        body.label(out)
        body.line(f"br i1 {going}, label {spent}, label {done}, {_RARELY}")
        self._ask(spent, again)
        body.label(trip)
        price = 1 << self._prices[loop].bit_length()  # so that LLVM need not divide
        body.line(f"store i64 {body.value(f'sub nsw i64 {left}, {price}')}, ptr %.budget")

    def _is_counted(self, loop: Operation) -> bool:
        """Return whether a loop pays for itself, no inner one does, and LLVM knows its trips."""
        if [op for op in loop.walk() if op in self._prices] != [loop]:
            return False
        if isinstance(loop, scf.ForOp):
            return (constant_of(loop.operands[2]) or 0) > 0
        return isinstance(loop, scf.WhileOp) and _tests_a_counter(loop)

    def _wide(self, value: SSAValue) -> str:
        if bit_width(value.type) == 64:
            return self._body.names[value]
        return self._body.value(f"sext {self._body.typed(value)} to i64")

    def _pay(self, price: str) -> None:
        body = self._body
        spent, paid = body.fresh("spent"), body.fresh("paid")
        left = body.value(f"sub i64 {body.value('load i64, ptr %.budget')}, {price}")
        body.line(f"store i64 {left}, ptr %.budget")
        is_spent = body.value(f"icmp slt i64 {left}, 0")
        body.line(f"br i1 {is_spent}, label {spent}, label {paid}, {_RARELY}")
        self._ask(spent, paid)
        body.label(paid)

    def _ask(self, label: str, then: str) -> None:
        body = self._body
        body.label(label)
        body.line(f"store i64 {BUDGET}, ptr %.budget")
        must_stop = body.value("call preserve_allcc i1 @.ask(ptr %.must.stop, ptr %.share)")
        body.line(f"br i1 {must_stop}, label %.return, label {then}")


def _tests_a_counter(loop: Operation) -> bool:
    """Return whether a `while` only compares a variable that each trip steps by a constant."""
    before, after = blocks_of(loop)
    going, *passed = yielded(before)
    if not isinstance(test := going.owner, arith.CmpiOp) or not all(map(is_pure, body_of(before))):
        return False
    earlier: dict[SSAValue, SSAValue] = dict(zip(after.args, passed, strict=True))
    counters = [
        variable
        for variable, following in zip(before.args, yielded(after), strict=True)
        if isinstance(step := following.owner, arith.AddiOp | arith.SubiOp)
        and earlier.get(step.lhs) is variable
        and constant_of(step.rhs) is not None
    ]
    return any(operand in counters for operand in test.operands)
