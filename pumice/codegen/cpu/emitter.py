"""Prints a lowered kernel as LLVM IR.

    void kernel(void* arguments, void* pool, Share* share)
    struct Share { i64 x, y, z, first, last; bool (*more)(Share*), (*must_stop)(Share*); }

The entry point runs the blocks from `first` to before `last` of a grid of x by y by z. Then, if
there is a `more`, it asks that for another range, until there is none. If there is a
`must_stop`, it asks that now and then, and returns at once if so: see `budget.py`.

A variable that control flow carries is a stack slot, which LLVM turns into a register.
"""

import re
from collections.abc import Sequence

from xdsl.dialects import arith, scf
from xdsl.ir import Block, Operation, SSAValue

from pumice.codegen.cpu import budget, instructions, memory, reporting
from pumice.codegen.cpu.body import Body, type_name
from pumice.codegen.interface import Interface
from pumice.codegen.listing import Listing
from pumice.dialects import collectives, kernel, lanes, low
from pumice.dialects.locations import location_of
from pumice.dialects.types import bit_width
from pumice.dialects.writer import constant_of
from pumice.language.processors import Processor
from pumice.passes.analyses.effects import ARITHMETIC
from pumice.passes.rewriting import blocks_of, body_of, yielded
from pumice.plan.artifact import FAULT_VALUES

_FAULT_PARAMETERS = dict.fromkeys(("%.record", "%.claim", "%.flag", "%.log"), "ptr") | {
    "%.token": "i64"
}

_READ_SHARE = """\
  %.grid.0 = load i64, ptr %.share
  %.place.y = getelementptr i64, ptr %.share, i64 1
  %.grid.1 = load i64, ptr %.place.y
  %.place.z = getelementptr i64, ptr %.share, i64 2
  %.grid.2 = load i64, ptr %.place.z
"""
_BEFORE_BLOCK = """\
  br label %.range
.range:
  %.place.first = getelementptr i64, ptr %.share, i64 3
  %.first = load i64, ptr %.place.first
  %.place.last = getelementptr i64, ptr %.share, i64 4
  %.last = load i64, ptr %.place.last
  %.row = udiv i64 %.first, %.grid.0
  %.first.x = urem i64 %.first, %.grid.0
  %.first.y = urem i64 %.row, %.grid.1
  %.first.z = udiv i64 %.row, %.grid.1
  br label %.block
.block:
  %.number = phi i64 [%.first, %.range], [%.next, %.following]
  %.block.0 = phi i64 [%.first.x, %.range], [%.next.x, %.following]
  %.block.1 = phi i64 [%.first.y, %.range], [%.next.y, %.following]
  %.block.2 = phi i64 [%.first.z, %.range], [%.next.z, %.following]"""
_AFTER_BLOCK = """\
  br label %.following
.following:
  %.next = add i64 %.number, 1
  %.x = add i64 %.block.0, 1
  %.ends.x = icmp eq i64 %.x, %.grid.0
  %.next.x = select i1 %.ends.x, i64 0, i64 %.x
  %.carry.x = zext i1 %.ends.x to i64
  %.y = add i64 %.block.1, %.carry.x
  %.ends.y = icmp eq i64 %.y, %.grid.1
  %.next.y = select i1 %.ends.y, i64 0, i64 %.y
  %.carry.y = zext i1 %.ends.y to i64
  %.next.z = add i64 %.block.2, %.carry.y
  %.goes.on = icmp ult i64 %.next, %.last
  br i1 %.goes.on, label %.block, label %.range.done, !llvm.loop !{loop}
.range.done:
  %.place.more = getelementptr i64, ptr %.share, i64 5
  %.more = load ptr, ptr %.place.more
  %.is.alone = icmp eq ptr %.more, null
  br i1 %.is.alone, label %.done, label %.ask
.ask:
  %.has.more = call zeroext i1 %.more(ptr %.share) nounwind
  br i1 %.has.more, label %.range, label %.done
.done:"""
# Under `fastmath`, LLVM's own estimate would make NaN of `1 / sqrt(0)`.
_ATTRIBUTES = 'noinline nounwind "reciprocal-estimates"="none"'
_ROLLED = """\
!0 = !{!"llvm.loop.disable_nonforced"}
"""


def emit(processor: Processor, interface: Interface) -> Listing:
    return _Emitter(processor, interface).listing()


class _Emitter:
    def __init__(self, processor: Processor, interface: Interface) -> None:
        self.interface, self.function, self.body = interface, interface.function, Body(processor)
        self.budget = budget.Budget(self.body, self.function.body.block)
        self.rolled_loops = 0

    def listing(self) -> Listing:
        function, interface, body = self.function, self.interface, self.body
        types: list[str] = []
        parameters: list[str] = []
        for value in interface.arguments:
            body.names[value] = name = body.fresh(value.name_hint)
            types.append(type_name(value.type))
            parameters.append(f"{types[-1]} {'noalias ' * (value in interface.unwritten)}{name}")
        if interface.sites:
            types += _FAULT_PARAMETERS.values()
            parameters += (f"{type} {name}" for name, type in _FAULT_PARAMETERS.items())
            body.slots.append(f"%.words = alloca [{1 + FAULT_VALUES} x i64]")
        self._block(function.body.block)

        name = re.sub(r"\W", "_", function.sym_name.data, flags=re.ASCII)
        listing = Listing(f"pumice_{name}", function.fastmath is not None)
        parameters += ["ptr noalias align 64 %.pool", "ptr %.share"]
        listing.add_text("\n".join(body.declarations) + reporting.FUNCTIONS * bool(interface.sites))
        listing.add_text(budget.functions(body.processor))
        # Only a parameter can be `noalias`. Inlined, the body would be optimised a second time.
        header = f"define internal void @.blocks({', '.join(parameters)}) {_ATTRIBUTES} {{"
        listing.add_text("\n".join(["", header, *(f"  {x}" for x in body.slots), _READ_SHARE]))
        listing.add_text(budget.START)
        listing.lines += body.lines
        listing.add_text(f"{budget.END}}}\n{_entry(listing.symbol, types)}\n{_ROLLED}")
        for number in range(1, 1 + self.rolled_loops):
            listing.add_text(f"!{number} = distinct !{{!{number}, !0}}")
        return listing

    def _slots(self, values: Sequence[SSAValue]) -> list[str]:
        return [self.body.slot(type_name(value.type), value.name_hint) for value in values]

    def _store(self, slots: Sequence[str], values: Sequence[SSAValue]) -> None:
        for slot, value in zip(slots, values, strict=True):
            self.body.line(f"store {self.body.typed(value)}, ptr {slot}")

    def _load(self, slots: Sequence[str], values: Sequence[SSAValue]) -> None:
        for slot, value in zip(slots, values, strict=True):
            load = f"load {type_name(value.type)}, ptr {slot}"
            self.body.names[value] = self.body.value(load, value.name_hint)

    def _block(self, block: Block) -> None:
        body = self.body
        for op in body_of(block):
            if type(op) is arith.ConstantOp:
                (result,) = op.results
                body.names[result] = instructions.literal(constant_of(result), result.type)
                continue
            body.location = location_of(op)
            if type(op) in ARITHMETIC or type(op) in (lanes.MapOp, kernel.LibmOp):
                value = instructions.compute(body, op, self.function)
            elif write := instructions.MOVES.get(type(op)):
                value = write(body, op)
            else:
                value = self._statement(op)
            if value is not None:
                body.names[op.results[0]] = value

    def _statement(self, op: Operation) -> str | None:
        """Print an operation, and give its result if it has just one."""
        body = self.body
        match op:
            case low.FlatAccess():
                memory.access(body, op)
            case scf.IfOp():
                self._if(op)
            case scf.ForOp():
                self._for(op)
            case scf.WhileOp():
                self._while(op)
            case kernel.LaunchIndex():
                index = (
                    f"%.{'grid' if isinstance(op, kernel.GridDimOp) else 'block'}.{op.axis.data}"
                )
                is_wide = bit_width(op.result.type) == 64
                return index if is_wide else body.value(f"trunc i64 {index} to i32")
            case low.PooledOp():
                place = f"getelementptr i8, ptr %.pool, i64 {op.offset.value.data}"
                return body.value(place, op.result.name_hint)
            case low.AllocaOp():
                alignment = 64 if (size := op.array_type.nbytes) >= 64 else 16
                return body.slot(f"[{size} x i8], align {alignment}", op.result.name_hint)
            case kernel.ConstantOp():
                name, type = f"@.table.{next(body.numbers)}", f"[{op.array_type.nbytes} x i8]"
                data = "".join(f"\\{byte:02X}" for byte in op.contents)
                body.declarations[f'{name} = private constant {type} c"{data}", align 16'] = None
                return name
            case lanes.BlocksOp():
                body.lines += ((line, None) for line in _BEFORE_BLOCK.splitlines())
                self.budget.pay_for_trip(op)
                self._block(op.body.block)
                after = _AFTER_BLOCK.format(loop=self._rolled_loop())
                body.lines += ((line, None) for line in after.splitlines())
            case collectives.FenceOp():
                body.line("fence seq_cst")
            case kernel.PrintOp():
                self._report("print", op)
            case kernel.AssertOp():
                self._assert(op)
            case low.PollOp():
                load = "load atomic i32, ptr %.flag monotonic, align 4"
                return body.value(
                    f"icmp eq i32 {body.value(load) if self.interface.sites else 0}, 0"
                )
            case _:
                assert isinstance(op, low.LaunchValueOp)  # which is a parameter
        return None

    def _if(self, op: scf.IfOp) -> None:
        body, slots, arms = self.body, self._slots(op.results), list(blocks_of(op))
        labels = [body.fresh(name) for name in (*("then", "else")[: len(arms)], "done")]
        weights = ', !prof !{!"branch_weights", i32 1, i32 1000}' * (low.RARE in op.attributes)
        body.line(f"br {body.typed(op.cond)}, label {labels[0]}, label {labels[1]}{weights}")
        for label, arm in zip(labels, arms, strict=False):
            body.label(label)
            self._block(arm)
            self._store(slots, yielded(arm))
            body.line(f"br label {labels[-1]}")
        body.label(labels[-1])
        self._load(slots, op.results)

    def _rolled_loop(self) -> int:
        """The number of the metadata for one more loop that LLVM must leave as it is."""
        self.rolled_loops += 1
        return self.rolled_loops

    def _end_trip(self, loop: Operation, test: str) -> None:
        metadata = f", !llvm.loop !{self._rolled_loop()}" if low.ROLLED in loop.attributes else ""
        self.body.line(f"br label {test}{metadata}")

    def _start_test(self) -> tuple[str, str]:
        """Give two labels of a loop's test: from outside the loop, and from the end of a trip."""
        again, test = labels = self.body.fresh("again"), self.body.fresh("test")
        for label in labels:
            self.body.line(f"br label {label}")
            self.body.label(label)
        return again, test

    def _for(self, op: scf.ForOp) -> None:
        body, slots, done = self.body, self._slots(op.body.block.args), self.body.fresh("done")
        self._store(slots, [op.lb, *op.operands[3:]])
        if self.budget.can_prepay(op):
            self.budget.prepay(op, otherwise=(many := body.fresh("many")))
            self._trips(op, slots, done, is_prepaid=True)
            body.label(many)
        self._trips(op, slots, done, is_prepaid=False)
        body.label(done)
        self._load(slots[1:], op.results)

    def _trips(self, op: scf.ForOp, slots: Sequence[str], done: str, is_prepaid: bool) -> None:
        body, variables = self.body, op.body.block.args
        again, test = self._start_test()
        self._load(slots, variables)
        counter = body.typed(variables[0])
        going = body.value(f"icmp slt {counter}, {body.names[op.operands[1]]}")
        self.budget.start_trip(None if is_prepaid else op, going, again, done)
        self._block(op.body.block)
        self._store(slots[1:], yielded(op.body.block))
        following = body.value(f"add nsw {counter}, {body.names[op.operands[2]]}")
        body.line(f"store {type_name(variables[0].type)} {following}, ptr {slots[0]}")
        self._end_trip(op, test)

    def _while(self, op: scf.WhileOp) -> None:
        body, (before, after) = self.body, blocks_of(op)
        slots, done = self._slots(before.args), body.fresh("done")
        self._store(slots, op.operands)
        again, test = self._start_test()
        self._load(slots, before.args)
        self._block(before)
        condition, *passed = yielded(before)
        for result, argument, value in zip(op.results, after.args, passed, strict=True):
            body.names[result] = body.names[argument] = body.names[value]
        self.budget.start_trip(op, body.names[condition], again, done)
        self._block(after)
        self._store(slots, yielded(after))
        self._end_trip(op, test)
        body.label(done)

    def _assert(self, op: kernel.AssertOp) -> None:
        body = self.body
        failed, done = body.fresh("failed"), body.fresh("done")
        body.line(f"br {body.typed(op.condition)}, label {done}, label {failed}")
        body.label(failed)
        self._report("fault", op)
        body.line(f"br label {done}")
        body.label(done)

    def _report(self, function: str, op: kernel.Reporting) -> None:
        body = self.body
        words = [str(self.interface.site_number(op)), *(body.names[word] for word in op.words)]
        for position, word in enumerate(words):
            place = body.value(f"getelementptr i64, ptr %.words, i64 {position}")
            body.line(f"store i64 {word}, ptr {place}")
        faults = ", ".join(f"{type} {name}" for name, type in _FAULT_PARAMETERS.items())
        body.line(f"call void @.{function}({faults}, ptr %.words, i64 {len(words)})")


def _entry(symbol: str, types: list[str]) -> str:
    layout = f"{{{', '.join(types)}}}"
    loads = "".join(
        f"  %place.{n} = getelementptr {layout}, ptr %arguments, i32 0, i32 {n}\n"
        f"  %argument.{n} = load {type}, ptr %place.{n}, align 1\n"
        for n, type in enumerate(types)
    )
    arguments = "".join(f"{type} %argument.{n}, " for n, type in enumerate(types))
    return (
        f"\ndefine void @{symbol}(ptr %arguments, ptr %pool, ptr %share) nounwind {{\n{loads}"
        f"  call void @.blocks({arguments}ptr %pool, ptr %share)\n  ret void\n}}\n"
    )
