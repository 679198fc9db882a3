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
from xdsl.dialects.builtin import IntAttr
from xdsl.ir import Attribute, Block, Operation, SSAValue

from pumice.codegen.cpu import budget, instructions, memory
from pumice.codegen.cpu.body import Body, type_name
from pumice.codegen.cpu.llvm import NEEDS_NO_LOOP_PASSES
from pumice.codegen.interface import Interface
from pumice.codegen.listing import Listing
from pumice.dialects import collectives, kernel, lanes, low
from pumice.dialects.calls import Call
from pumice.dialects.function import FuncOp
from pumice.dialects.locations import location_of
from pumice.dialects.types import bit_width
from pumice.dialects.writer import constant_of
from pumice.language.errors import Location
from pumice.language.processors import Processor
from pumice.passes.channels import LOOPS
from pumice.passes.effects import ARITHMETIC
from pumice.passes.rewriting import blocks_of, body_of, find, yielded
from pumice.plan.artifact import DEVICE_WORDS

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
        self._attributes = _ATTRIBUTES
        if any(low.RARE not in x.attributes for x in interface.callees):
            # Vectors are saved around each call, and LLVM would let them straddle cache lines.
            self._attributes += " alignstack(64)"
        if interface.function.lanes == IntAttr(1) and processor.architecture == "x86_64":
            # LLVM would vectorize scalar code with gathers, which are several times slower.
            self._attributes += f" {processor.attribute_with('+prefer-no-gather')}"
        names = (x.sym_name.data for x in interface.callees)
        self.callees = {name: f"@.{_ascii(name)}.{n}" for n, name in enumerate(names)}

    def listing(self) -> Listing:
        function, interface, body = self.function, self.interface, self.body
        types: list[str] = []
        parameters: list[str] = []
        for value in interface.arguments:
            body.names[value] = name = body.fresh(value.name_hint)
            types.append(type_name(value.type))
            noalias = "noalias " if value in interface.unwritten else ""
            parameters.append(f"{types[-1]} {noalias}{name}")
        for word in DEVICE_WORDS if interface.messages else ():
            types.append("i64")
            parameters.append(f"i64 %.{word}")
        parameters += ["ptr noalias align 64 %.pool", "ptr %.share"]
        self._block(function.body.block)
        # Only a parameter can be `noalias`. Inlined, the body would be optimised a second time.
        header = f"define internal void @.blocks({', '.join(parameters)}) {self._attributes} {{"
        lines = body.finish(header, _READ_SHARE + budget.START, budget.END)
        for callee in interface.callees:
            lines += self._function(callee)

        listing = Listing(f"pumice_{_ascii(function.sym_name.data)}", function.fastmath is not None)
        if all(map(_is_straight, (function, *interface.callees))):
            listing.add_text(NEEDS_NO_LOOP_PASSES)
        listing.add_text("\n".join(body.declarations))
        listing.add_text(budget.functions(body.processor))
        listing.lines += lines
        listing.add_text(f"{_entry(listing.symbol, types)}\n{_ROLLED}")
        for number in range(1, 1 + self.rolled_loops):
            listing.add_text(f"!{number} = distinct !{{!{number}, !0}}")
        return listing

    def _function(self, function: FuncOp) -> list[tuple[str, Location | None]]:
        body, block = self.body, function.body.block
        body.names |= {value: body.fresh(value.name_hint) for value in block.args}
        returned, name = (
            _returned_type(function.returned_types),
            self.callees[function.sym_name.data],
        )
        attributes = f"cold {_ATTRIBUTES}" if low.RARE in function.attributes else self._attributes
        if function.returned_types:  # The others report faults, and print.
            attributes += " willreturn memory(none)"
        else:
            attributes += f" {budget.keeping_vectors(body.processor)}"
        parameters = ", ".join(map(body.typed, block.args))
        self._block(block)
        values = yielded(block)
        result = body.names[values[0]] if len(values) == 1 else "poison" if values else ""
        for number, value in enumerate(values if len(values) > 1 else ()):
            result = body.value(f"insertvalue {returned} {result}, {body.typed(value)}, {number}")
        convention = _convention(function.returned_types)
        header = f"define internal {convention} {returned} {name}({parameters}) {attributes} {{"
        return body.finish(header, "", f"  ret {returned} {result}".rstrip())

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
        """Print an operation, and return the name of its result if it has just one."""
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
            case Call():
                return self._call(op)
            case low.MessageOp():
                return str(self.interface.number_of(op))
            case low.DeviceWordOp():
                return f"%.{op.word.data}"
            case low.ArrayAtOp():
                return body.value(f"inttoptr {body.typed(op.address)} to ptr")
            case _:
                assert isinstance(op, low.LaunchValueOp)  # which is a parameter
        return None

    def _if(self, op: scf.IfOp) -> None:
        body, slots, arms = self.body, self._slots(op.results), list(blocks_of(op))
        labels = [body.fresh(name) for name in (*("then", "else")[: len(arms)], "done")]
        is_rare = low.RARE in op.attributes
        weights = ', !prof !{!"branch_weights", i32 1, i32 1000}' if is_rare else ""
        body.line(f"br {body.typed(op.cond)}, label {labels[0]}, label {labels[1]}{weights}")
        for label, arm in zip(labels, arms, strict=False):
            body.label(label)
            self._block(arm)
            self._store(slots, yielded(arm))
            body.line(f"br label {labels[-1]}")
        body.label(labels[-1])
        self._load(slots, op.results)

    def _rolled_loop(self) -> int:
        """Return the number of a new metadata node, for a loop that LLVM must leave as it is."""
        self.rolled_loops += 1
        return self.rolled_loops

    def _end_trip(self, loop: Operation, test: str) -> None:
        metadata = f", !llvm.loop !{self._rolled_loop()}" if low.ROLLED in loop.attributes else ""
        self.body.line(f"br label {test}{metadata}")

    def _start_test(self) -> tuple[str, str]:
        """Start a loop's test. Return its labels: from outside the loop, and from a trip's end."""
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

    def _call(self, op: Call) -> str | None:
        body, returned = self.body, _returned_type(op.result_types)
        arguments = ", ".join(map(body.typed, op.operands))
        call = (
            f"call {_convention(op.results)} {returned} {self.callees[op.callee_name]}({arguments})"
        )
        if len(op.results) < 2:
            return body.value(call, op.results[0].name_hint) if op.results else body.line(call)
        results = body.value(call)
        for number, result in enumerate(op.results):
            part = f"extractvalue {returned} {results}, {number}"
            body.names[result] = body.value(part, result.name_hint)
        return None


def _is_straight(function: FuncOp) -> bool:
    """Return whether a function can do without LLVM's loop passes.

    It must have no loop to unroll, no array to keep in registers, and no strides whose products
    should leave its loops.
    """
    if any(op.formula.head == "stride" for op in find(function, low.LaunchValueOp)):
        return False
    found = find(function, (*LOOPS, low.AllocaOp, low.PooledOp))
    return all(low.ROLLED in op.attributes for op in found)


def _ascii(name: str) -> str:
    return re.sub(r"\W", "_", name, flags=re.ASCII)


def _convention(results: Sequence[object]) -> str:
    """A function with no results reports, and seldom runs. It keeps its caller's registers, or a
    loop with an index check would spill its vectors on every trip."""
    return "fastcc" if results else "preserve_allcc"


def _returned_type(types: Sequence[Attribute]) -> str:
    names = [type_name(type) for type in types] or ["void"]
    return names[0] if len(names) == 1 else f"{{{', '.join(names)}}}"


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
