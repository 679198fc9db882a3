"""Write out what a fault, a `print` and a poll do to the device's record, flag and log.

    assert ok, "{} is bad"(n)    ->    if not ok: fault(record, claim, flag, token, message, n)

    def fault(...):
        if not flag:
            flag = 1
            if claim(): record = message, values;  fence();  record.token = token

`pumice.plan.artifact` gives the layouts of the record and the log. This is the only place that
writes them, so an emitter sees only branches, calls and accesses.

Needs: lowered accesses, and on a CPU, vector code. Leaves: a `low.message` for each text, functions
for faults and prints, and local and shared arrays for the polls.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import ArrayAttr, StringAttr, UnitAttr, i1, i32, i64
from xdsl.ir import Operation, SSAValue

from pumice.dialects import collectives, cuda, kernel, low
from pumice.dialects.calls import add_function
from pumice.dialects.function import FuncOp
from pumice.dialects.types import ArrayType, Space
from pumice.dialects.writer import Writer, constant_of, name_value
from pumice.language.dtypes import INT32, INT64, DType
from pumice.passes.base import KernelPass
from pumice.passes.rewriting import erase, find, replace
from pumice.passes.threads import Threads, read, write
from pumice.plan.artifact import LOG_LENGTH, POLL_TRIPS

_FAULT_WORDS = "record", "claim", "flag", "token"
_PRINT_WORDS = "log", "token"
_ANY_IN_BLOCK = (
    "{ .reg .pred p; setp.ne.u32 p, %1, 0; bar.red.or.pred p, 0, p; selp.u32 %0, 1, 0, p; }"
)


@dataclass(frozen=True)
class ConvertReports(KernelPass):
    name = "convert-reports"

    trips: int = POLL_TRIPS
    """A loop looks at the flag once in so many trips, and at every trip once it is set."""
    has_ptx: bool = False
    """Whether a block can vote with one instruction, and so needs no shared memory to poll."""

    def run(self, context: Context, function: FuncOp) -> None:
        reports = find(function, (kernel.Reporting, *low.POLLS))
        checks = [op for op in reports if isinstance(op, kernel.AssertOp)]
        for kind in low.POLLS:
            if polls := [op for op in reports if isinstance(op, kind)]:
                self._convert_polls(function, polls, can_fault=bool(checks))
        if checks:
            _convert_checks(function, checks)
        _convert_prints(function, [op for op in reports if isinstance(op, kernel.PrintOp)])

    def _convert_polls(self, function: FuncOp, polls: Sequence[Operation], can_fault: bool) -> None:
        """`polls` are of one kind. They share a count of trips, which stays high after a fault."""
        look = self._way_to_look(function, polls[0]) if can_fault else None
        trips = _new_counter(function) if look and self.trips > 1 else None
        for op in polls:
            w = Writer.before(op)
            if look is None:
                replace(op, w.constant(True, i1))
            elif trips is None:
                replace(op, w.compare("eq", look(w), 0))
            else:
                replace(op, self._look_now_and_then(w, op, look, trips))

    def _way_to_look(self, function: FuncOp, poll: Operation) -> Callable[[Writer], SSAValue]:
        """Return what gives the flag, with one answer for all the threads that poll together."""
        if isinstance(poll, low.PollOp):
            return _flag
        if isinstance(poll, low.BlockPollOp) and self.has_ptx:
            text = StringAttr(_ANY_IN_BLOCK)
            return lambda w: _shared_by(
                poll, w.insert(cuda.PtxOp, [_flag(w)], [i32], text=text).results[0]
            )
        threads, is_cluster = Threads(function), isinstance(poll, low.ClusterPollOp)
        seen = threads.scratch(i32, 1, "seen")
        barrier = collectives.ClusterBarrierOp if is_cluster else collectives.BarrierOp

        def first_threads_flag(w: Writer) -> SSAValue:
            w.branch(w.compare("eq", threads.number(w), 0), lambda w: write(w, seen, 0, _flag(w)))
            w.insert(barrier)
            first = seen
            if is_cluster:
                operands = [seen, w.constant(0, i64)]
                first = w.insert(collectives.ClusterArrayOp, operands, [seen.type]).result
            flag = read(w, first, 0, i32)
            w.insert(barrier)
            return flag

        return first_threads_flag

    def _look_now_and_then(
        self, w: Writer, poll: Operation, look: Callable[[Writer], SSAValue], trips: SSAValue
    ) -> SSAValue:
        count = w.add(_shared_by(poll, read(w, trips, 0, i32)), 1)
        is_early = w.compare("slt", count, self.trips)

        def looked(w: Writer) -> list[SSAValue]:
            flag = look(w)
            return [w.multiply(flag, self.trips), w.compare("eq", flag, 0)]

        count, going = w.branch(is_early, lambda w: [count, w.constant(True, i1)], looked).results
        write(w, trips, 0, count)
        return going


def _shared_by(poll: Operation, value: SSAValue) -> SSAValue:
    """Mark a value as the same in all the threads that poll together, and return it."""
    if isinstance(poll, collectives.Collective) and isinstance(value.owner, Operation):
        value.owner.attributes[low.UNIFORM] = StringAttr(poll.LEVEL)
    return value


def _new_counter(function: FuncOp) -> SSAValue:
    top = Writer.at_start(function.body.block, function.location)
    trips = top.insert(low.AllocaOp, (), [ArrayType.get([1], INT32, Space.LOCAL)]).result
    name_value(trips, "trips")
    write(top, trips, 0, top.constant(0, i32))
    return trips


def _word(w: Writer, name: str) -> SSAValue:
    return w.insert(low.DeviceWordOp, (), [i64], word=StringAttr(name)).result


def _array_at(w: Writer, address: SSAValue, dtype: DType) -> SSAValue:
    return w.insert(low.ArrayAtOp, [address], [ArrayType.get([None], dtype, Space.GLOBAL)]).result


def _atomic(w: Writer, kind: str, address: SSAValue, *values: int) -> Sequence[SSAValue]:
    """Access the int32 at an address atomically, and return its old value if it is read."""
    operands = [_array_at(w, address, INT32), *(w.constant(x, i32) for x in (0, *values))]
    types = [] if kind == "store" else [i32]
    return w.insert(low.UpdateOp, operands, types, kind=StringAttr(kind)).results


def _flag(w: Writer) -> SSAValue:
    return _atomic(w, "load", _word(w, "flag"))[0]


def _reporting_function(caller: FuncOp, name: str, words: Sequence[str], count: int) -> FuncOp:
    """Return a function of some device words, a message and `count` values, with no body yet."""
    parameters = *words, "message", *(f"value{n}" for n in range(count))
    function = add_function(caller, name, dict.fromkeys(parameters, i64), ())
    function.attributes[low.RARE] = UnitAttr()
    Writer(function.body.block, function.location).return_(())
    return function


def _report(w: Writer, function: FuncOp, words: Sequence[str], op: kernel.Reporting) -> None:
    message = w.insert(
        low.MessageOp,
        (),
        [i64],
        template=op.template,
        types=ArrayAttr(map(StringAttr, op.message.types)),
        prints=UnitAttr() if isinstance(op, kernel.PrintOp) else None,
    )
    arguments = [*(_word(w, name) for name in words), message.result, *op.words]
    unused = len(function.body.block.args) - len(arguments)
    w.call(function, arguments + [w.constant(0, i64) for _ in range(unused)])


def _convert_checks(function: FuncOp, checks: Sequence[kernel.AssertOp]) -> None:
    fault = _fault_function(function, max(len(op.words) for op in checks))
    for op in checks:
        w = Writer.before(op)
        if constant_of(op.condition) == 0:
            _report(w, fault, _FAULT_WORDS, op)
        else:
            w.branch(w.not_(op.condition), lambda w, op=op: _report(w, fault, _FAULT_WORDS, op))
        erase(op)


def _fault_function(caller: FuncOp, count: int) -> FuncOp:
    """One function serves all of a kernel's checks. Those with fewer values pass zeros."""
    function = _reporting_function(caller, "fault", _FAULT_WORDS, count)
    record, claim, flag, token, *contents = function.body.block.args

    def write_record(w: Writer) -> None:
        words = _array_at(w, record, INT64)
        for place, word in enumerate(contents, 1):
            write(w, words, place, word)
        w.insert(collectives.FenceOp, scope=StringAttr("system"))
        write(w, words, 0, token)

    def raise_flag(w: Writer) -> None:
        _atomic(w, "store", flag, 1)
        w.branch(w.compare("eq", _atomic(w, "exchange", claim, 1)[0], 0), write_record)

    w = Writer.at_start(function.body.block, function.location)
    w.branch(w.compare("eq", _atomic(w, "load", flag)[0], 0), raise_flag)
    return function


def _convert_prints(function: FuncOp, prints: Sequence[kernel.PrintOp]) -> None:
    counts = dict.fromkeys(len(op.words) for op in prints)
    by_count = {count: _print_function(function, count) for count in counts}
    for op in prints:
        _report(Writer.before(op), by_count[len(op.words)], _PRINT_WORDS, op)
        erase(op)


def _print_function(caller: FuncOp, count: int) -> FuncOp:
    """Some devices have no atomics of 64 bits, so this adds to the low half of the log's count. It
    stops adding once the log is full, so that the half never wraps."""
    function = _reporting_function(caller, "print", _PRINT_WORDS, count)
    log, token, message, *values = function.body.block.args

    def append(w: Writer) -> None:
        first = w.add(_atomic(w, "add", log, 1 + count)[0], 1)

        def write_entry(w: Writer) -> None:
            words, head = _array_at(w, log, INT64), w.or_(w.apply(arith.ShLIOp, token, 32), message)
            for place, word in enumerate([head, *values]):
                write(w, words, w.add(first, place) if place else first, word)

        w.branch(w.compare("slt", first, LOG_LENGTH - count), write_entry)

    w = Writer.at_start(function.body.block, function.location)
    w.branch(w.compare("sle", _atomic(w, "load", log)[0], LOG_LENGTH), append)
    return function
