"""Prints a lowered kernel as CUDA C++, with the user's names and structured control flow."""

import linecache
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import i1, i8, i32, i64
from xdsl.ir import Block, Operation, SSAValue

from pumice.codegen.cuda.assembly import statement
from pumice.codegen.cuda.expressions import (
    Binds,
    Expression,
    negated,
    spell,
    type_name,
)
from pumice.codegen.cuda.identifiers import Identifiers, plain
from pumice.codegen.cuda.inlining import inlined
from pumice.codegen.cuda.memory import SCOPE_SUFFIXES, atomic, element_name, entries, is_unsigned
from pumice.codegen.cuda.prelude import prelude
from pumice.codegen.interface import Interface
from pumice.codegen.listing import Listing
from pumice.dialects import collectives, cuda, kernel, low
from pumice.dialects.locations import location_of
from pumice.dialects.types import VALUE_TYPES, ArrayType, array_type
from pumice.dialects.writer import constant_of
from pumice.language import dtypes
from pumice.language.errors import Location
from pumice.passes.rewriting import blocks_of, body_of, find, yielded

_POLLS = {low.PollOp: "", low.BlockPollOp: "block_", low.ClusterPollOp: "cluster_"}
_STATEMENTS = {
    collectives.BarrierOp: "__syncthreads();",
    collectives.ClusterBarrierOp: "pm::cluster_barrier();",
}


def emit(interface: Interface) -> Listing:
    return _Emitter(interface).listing()


class _Emitter:
    def __init__(self, interface: Interface) -> None:
        self.interface, self.function = interface, interface.function
        self.names = Identifiers()
        self.values: dict[SSAValue, Expression] = {}
        self.tensor_maps = {x: self.names.fresh("tensor_map") for x in interface.tensor_maps}
        self.tables: list[str] = []
        self.lines: list[tuple[str, Location | None]] = []
        self.depth = 1
        self.location: Location | None = None
        home = location_of(self.function)
        self.commented = self.home = home and (home.file, home.line)

    def listing(self) -> Listing:
        function = self.function
        parameters = [
            f"const __grid_constant__ pm::TensorMap {x}" for x in self.tensor_maps.values()
        ]
        parameters += [self._parameter(value) for value in self.interface.arguments]
        parameters += ["pm::Faults faults"] if self.interface.sites else []
        if find(function, low.PooledOp):
            self._line("alignas(16) extern __shared__ unsigned char pool[];")
        for poll, prefix in _POLLS.items():
            if self.interface.sites and find(function, poll):
                self._line(f"int {prefix}trips = 0;")
        self._block(function.body.block)

        # The suffix keeps a kernel that is named `main` or `exp` from being that function.
        listing = Listing(f"{plain(function.sym_name.data)}_kernel", function.fastmath is not None)
        threads = (
            f"{math.prod(function.block_shape or ())}{', 1' * (cuda.ALONE in function.attributes)}"
        )
        cluster = f"__cluster_dims__{function.form.cluster} " if function.cluster else ""
        head = f'extern "C" __global__ void {cluster}__launch_bounds__({threads}) {listing.symbol}('
        head += ",".join(f"\n    {parameter}" for parameter in parameters) + ") {"
        code = "".join(self.tables) + head
        listing.add_text(prelude(code + " ".join(line for line, _ in self.lines)) + code)
        listing.lines += [*self.lines, ("}", None)]
        return listing

    def _name(self, value: SSAValue, unsigned: bool = False) -> str:
        name = self.names.fresh(value.name_hint)
        self.values[value] = Expression(name, value.type, unsigned=unsigned)
        return name

    def _parameter(self, value: SSAValue) -> str:
        if not isinstance(value.type, ArrayType):
            return f"{type_name(value.type)} {self._name(value)}"
        pointer = f"{element_name(value.type.dtype)}*"
        if value in self.interface.unwritten:
            pointer = f"const {pointer} __restrict__"
        return f"{pointer} {self._name(value)}"

    def _line(self, text: str) -> None:
        indent, place = "  " * self.depth, self.location
        if (
            place
            and (place.file, place.line) not in (self.commented, self.home)
            and not text.startswith("}")
        ):
            self.commented = place.file, place.line
            if comment := _comment(place):
                self.lines.append((f"{indent}// {comment}", place))
        self.lines.append((indent + text, place))

    @contextmanager
    def _braces(self, head: str) -> Iterator[None]:
        location = self.location
        if head == "else":
            head = self.lines.pop()[0].strip() + " else"
        self._line(f"{head} {{")
        self.depth += 1
        yield
        self.depth -= 1
        self.location = location
        self._line("}")

    def _block(self, block: Block) -> None:
        inline = inlined(block)
        for op in body_of(block):
            self.location = location_of(op)
            value = self._statement(op)
            if value is None:
                continue
            if op in inline or isinstance(op, arith.ConstantOp):
                self.values[op.results[0]] = value
            else:
                self._declare(op.results[0], value)

    def _declare(self, result: SSAValue, value: Expression) -> None:
        name = self._name(result, value.unsigned)
        self._line(f"{type_name(result.type, value.unsigned)} {name} = {value.text};")

    def _statement(self, op: Operation) -> Expression | None:
        """Print an operation, or give the expression for its one result."""
        match op:
            case low.LaunchValueOp():
                pass
            case kernel.Allocation() | low.PooledOp():
                self._allocate(op)
            case low.FlatAccess():
                return self._access(op)
            case scf.IfOp():
                self._if(op)
            case scf.ForOp():
                self._for(op)
            case scf.WhileOp():
                self._while(op)
            case collectives.BarrierOp() | collectives.ClusterBarrierOp():
                self._line(_STATEMENTS[type(op)])
            case collectives.FenceOp():
                self._line(f"__threadfence{SCOPE_SUFFIXES[op.scope.data]}();")
            case collectives.ClusterArrayOp():
                array, rank = (self.values[operand].text for operand in op.operands)
                self._line(f"auto {self._name(op.result)} = pm::in_block({array}, {rank});")
            case cuda.PtxOp():
                self._assembly(op)
            case cuda.AddressOp():
                pointer = self.values[op.array].text
                pointer = (
                    f"__cvta_generic_to_shared({pointer})" if op.result.type == i32 else pointer
                )
                return Expression(pointer, op.result.type).cast(op.result.type)
            case cuda.TensorMapOp():
                described = self.tensor_maps[self.interface.tensor_map_of(op)]
                return Expression(f"&{described}", i64, Binds.PREFIX).cast(i64)
            case kernel.Reporting():
                self._report(op)
            case low.PollOp() | low.BlockPollOp() | low.ClusterPollOp():
                prefix = _POLLS[type(op)]
                poll = f"pm::{prefix}poll(faults, {prefix}trips)"
                return Expression(poll if self.interface.sites else "true", i1)
            case _:
                return spell(op, [self.values[operand] for operand in op.operands])
        return None

    def _assembly(self, op: cuda.PtxOp) -> None:
        given = len(op.operands) - op.tied_count
        self._variables(op.results[: op.tied_count], op.operands[given:])
        self._variables(op.results[op.tied_count :])
        outputs, inputs = (
            [self.values[x] for x in own] for own in (op.results, op.operands[:given])
        )
        for line in statement(op.text.data, outputs, op.tied_count, inputs):
            self._line(line)

    def _report(self, op: kernel.Reporting) -> None:
        words = (self.values[word].read_as(False).text for word in op.words)
        arguments = ", ".join(("faults", str(self.interface.site_number(op)), *words))
        if not isinstance(op, kernel.AssertOp):
            self._line(f"pm::print({arguments});")
        elif constant_of(op.condition) == 0:
            self._line(f"pm::fault({arguments});")
        else:
            self._line(f"if ({negated(self.values[op.condition]).text}) pm::fault({arguments});")

    def _allocate(self, op: kernel.Allocation | low.PooledOp) -> None:
        array = array_type(op.result)
        element, name = element_name(array.dtype), self._name(op.result)
        is_plain = array.dtype in dtypes.KINDS
        declaration = f"{element} {name}[{array.size if is_plain else array.nbytes}];"
        match op:
            case low.PooledOp():
                self._line(f"{element}* {name} = ({element}*)(pool + {op.offset.value.data});")
            case kernel.SharedOp():
                self._line(f"alignas(16) __shared__ {declaration}")
            case kernel.ConstantOp():
                # At file scope, where the user's name could be one of CUDA's.
                table, (stored, text) = self.names.fresh(f"{name}_table"), entries(op)
                space = "__constant__" if low.BROADCAST in op.attributes else "__device__ const"
                self.tables.append(f"alignas(16) {space} {stored} {table}[] = {{\n{text}}};\n\n")
                self._line(f"const {element}* {name} = (const {element}*){table};")
            case _:
                self._line(declaration if is_plain else f"alignas(8) {declaration}")

    def _access(self, op: low.FlatAccess) -> Expression | None:
        type, unsigned, element = (
            VALUE_TYPES[op.dtype],
            is_unsigned(op.dtype),
            element_name(op.dtype),
        )
        array = self.values[op.array].text
        pointer = f"(({element}*){array})" if op.element else array
        place = f"{pointer}[{self.values[op.offset].read_as(False).text}]"
        values = [self.values[value] for value in op.values]

        def loaded(text: str) -> Expression:
            if type == i1:
                return Expression(f"{text} != 0", i1, Binds.COMPARISON)
            return Expression(text, type, unsigned=unsigned)

        if isinstance(op, low.UpdateOp):
            old = atomic(op, place, values)
            if op.result and op.result.uses:
                return old
            self._line(f"{old.text};")
        elif op.width == 1:
            if op.reads:
                return loaded(place)
            self._line(f"{place} = {values[0].text};")
        elif op.reads:
            pack, name = f"pm::Pack<{element}, {op.width}>", self.names.fresh(f"{array}_pack")
            self._line(f"auto {name} = *(const {pack}*)&{place};")
            for lane, result in enumerate(op.results):
                if result.name_hint:
                    self._declare(result, loaded(f"{name}.at[{lane}]"))
                else:
                    self.values[result] = loaded(f"{name}.at[{lane}]")
        else:
            self._line(f"*(pm::Pack<{element}, {op.width}>*)&{place} = {{{{")
            for value in values:
                exact = value.cast(i8, True) if type == i1 else value.read_as(unsigned)
                self._line(f"    {exact.text},")
            self._line("}};")
        return None

    def _assign(self, variables: Sequence[SSAValue], values: Sequence[SSAValue]) -> None:
        """All at once: a value may read a variable that is set before it."""
        pairs = [(self.values[x], self.values[y]) for x, y in zip(variables, values, strict=True)]
        pairs = [(variable, value) for variable, value in pairs if variable.text != value.text]
        assigned: set[str] = set()
        for position, (variable, value) in enumerate(pairs):
            if not assigned.isdisjoint(re.findall(r"\w+", value.text)):
                copy = self.names.fresh(f"next_{variable.text}")
                self._line(f"{type_name(variable.type)} {copy} = {value.text};")
                pairs[position] = variable, Expression(copy, variable.type)
            assigned.add(variable.text)
        for variable, value in pairs:
            self._line(f"{variable.text} = {value.text};")

    def _variables(self, variables: Sequence[SSAValue], initial: Sequence[SSAValue] = ()) -> None:
        starts = [f" = {self.values[value].text}" for value in initial] or [""] * len(variables)
        for variable, start in zip(variables, starts, strict=True):
            self._line(f"{type_name(variable.type)} {self._name(variable)}{start};")

    def _if(self, op: scf.IfOp) -> None:
        self._variables(op.results)
        for head, arm in zip(
            (f"if ({self.values[op.cond].text})", "else"), blocks_of(op), strict=False
        ):
            if head == "else" and not op.results and not body_of(arm):
                break
            with self._braces(head):
                self._block(arm)
                self._assign(op.results, yielded(arm))

    def _for(self, op: scf.ForOp) -> None:
        counter, *carried = op.body.block.args
        start, stop, step = (self.values[bound].read_as(False) for bound in op.operands[:3])
        self._variables(carried, op.operands[3:])
        name = self._name(counter)
        if low.ROLLED in op.attributes:
            self._line("#pragma unroll 1")
        elif low.UNROLLED in op.attributes:
            self._line("#pragma unroll")
        advance = f"++{name}" if step.literal == 1 else f"{name} += {step.text}"
        begin = f"{type_name(counter.type)} {name} = {start.text}"
        with self._braces(f"for ({begin}; {name} < {stop.within(Binds.SUM)}; {advance})"):
            self._block(op.body.block)
            self._assign(carried, yielded(op.body.block))
        self.values.update(
            (result, self.values[x]) for result, x in zip(op.results, carried, strict=True)
        )

    def _while(self, op: scf.WhileOp) -> None:
        before, after = blocks_of(op)
        test, *passed = yielded(before)
        self._variables(before.args, op.operands)
        computed = [
            (result, x)
            for result, x in zip(op.results, passed, strict=True)
            if x not in before.args
        ]
        self._variables([result for result, _ in computed])
        for result, argument, value in zip(op.results, after.args, passed, strict=True):
            self.values[argument] = self.values[result] = self.values[
                value if value in before.args else result
            ]
        with self._braces("while (true)"):
            opened = len(self.lines)
            self._block(before)
            self._assign([result for result, _ in computed], [value for _, value in computed])
            if len(self.lines) == opened:
                head, location = self.lines[-1]
                self.lines[-1] = head.replace("true", self.values[test].text), location
            else:
                self._line(f"if ({negated(self.values[test]).text}) break;")
            self._block(after)
            self._assign(before.args, yielded(after))


def _comment(place: Location) -> str:
    """The Python line, as printable ASCII. A backslash at its end would swallow the next line."""
    python = linecache.getline(place.file, place.line)
    is_current = place.text and python.startswith(place.text, place.column - 1)
    return re.sub(r"[^ -~]", "?", python.strip())[:100].rstrip("\\ ") if is_current else ""
