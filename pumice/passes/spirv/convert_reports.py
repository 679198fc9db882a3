"""Write out what a fault, a `print` and a poll do to the device's record, flag and log.

    assert ok    ->    if not ok and not flag:
                           flag = 1
                           if claim(): record = site, values;  fence();  record.token = token

Needs: nothing. Leaves: the sites' numbers, and local and shared arrays for the polls.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import StringAttr, i1, i32, i64
from xdsl.ir import Attribute, SSAValue

from pumice.dialects import kernel, low, spirv
from pumice.dialects.function import FuncOp
from pumice.dialects.types import ArrayType, Space, bit_width
from pumice.dialects.writer import Writer, constant_of
from pumice.language.dtypes import INT32
from pumice.passes.base import KernelPass
from pumice.passes.rewriting import erase, find, replace
from pumice.passes.spirv.instructions import Pointer, at_address, barrier, fence
from pumice.passes.threads import Threads, read, write
from pumice.plan.artifact import LOG_LENGTH, POLL_TRIPS


@dataclass(frozen=True)
class ConvertReports(KernelPass):
    name = "convert-reports"

    def run(self, context: Context, function: FuncOp) -> None:
        checks = find(function, kernel.AssertOp)
        for op in find(function, low.POLLS):
            w = Writer.before(op)
            together = isinstance(op, low.BlockPollOp)
            replace(op, _poll(w, Threads(function), together) if checks else w.constant(True, i1))
        for op in checks:
            w = Writer.before(op)
            if constant_of(op.condition) == 0:
                _fault(w, op)
            else:
                w.branch(w.not_(op.condition), lambda w, op=op: _fault(w, op))
            erase(op)
        for op in find(function, kernel.PrintOp):
            _print(Writer.before(op), op)
            erase(op)


def _word(w: Writer, name: str) -> SSAValue:
    return w.insert(spirv.DeviceWordOp, (), [i64], word=StringAttr(name)).result


def _at(w: Writer, address: SSAValue, type: Attribute = i32) -> Pointer:
    return at_address(w, address, type, bit_width(type) // 8)


def _flag(w: Writer) -> SSAValue:
    return _at(w, _word(w, "flag")).atomic(w, "Load", "device")


def _site(w: Writer, kind: type[spirv.Site], op: kernel.Reporting) -> SSAValue:
    return w.insert(kind, op.words, [i64], template=op.template, types=op.types).result


def _fill(w: Writer, start: SSAValue, words: Sequence[SSAValue]) -> None:
    for number, word in enumerate(words):
        _at(w, w.add(start, 8 * number), i64).store(w, word)


def _fault(w: Writer, op: kernel.AssertOp) -> None:
    def record(w: Writer) -> None:
        start = _word(w, "record")
        _fill(w, w.add(start, 8), [_site(w, spirv.FaultSiteOp, op), *op.words])
        fence(w, "system")
        _fill(w, start, [_word(w, "token")])

    def claim(w: Writer) -> None:
        one = w.constant(1, i32)
        _at(w, _word(w, "flag")).atomic(w, "Store", "device", one)
        taken = _at(w, _word(w, "claim")).atomic(w, "Exchange", "device", one)
        w.branch(w.compare("eq", taken, 0), record)

    w.branch(w.compare("eq", _flag(w), 0), claim)


def _print(w: Writer, op: kernel.PrintOp) -> None:
    """Only the low half of the count is added to, and not once the log is full, lest it wrap."""
    log, count = _word(w, "log"), 1 + len(op.words)
    asked = _at(w, log)

    def append(w: Writer) -> None:
        first = w.add(w.resize(asked.atomic(w, "IAdd", "device", w.constant(count, i32)), i64), 1)
        head = w.or_(w.apply(arith.ShLIOp, _word(w, "token"), 32), _site(w, spirv.PrintSiteOp, op))
        w.branch(
            w.compare("sle", first, LOG_LENGTH - count),
            lambda w: _fill(w, w.add(log, w.multiply(first, 8)), [head, *op.words]),
        )

    w.branch(w.compare("sle", asked.atomic(w, "Load", "device"), LOG_LENGTH), append)


def _poll(w: Writer, threads: Threads, together: bool) -> SSAValue:
    top = Writer.at_start(threads.function.body.block, threads.function.location)
    trips = top.insert(low.AllocaOp, (), [ArrayType.get([1], INT32, Space.LOCAL)]).result
    write(top, trips, 0, top.constant(0, i32))

    def first_threads_flag(w: Writer) -> SSAValue:
        seen = threads.scratch(i32, 1, "seen")
        w.branch(w.compare("eq", threads.number(w), 0), lambda w: write(w, seen, 0, _flag(w)))
        barrier(w)
        flag = read(w, seen, 0, i32)
        barrier(w)
        return flag

    def look(w: Writer) -> list[SSAValue]:
        return [w.multiply(first_threads_flag(w) if together else _flag(w), POLL_TRIPS)]

    count = w.add(read(w, trips, 0, i32), 1)
    (count,) = w.branch(w.compare("slt", count, POLL_TRIPS), lambda _: [count], look).results
    write(w, trips, 0, count)
    return w.compare("slt", count, POLL_TRIPS)
