"""Prints a lowered kernel in a language of the C family, with the user's names and control flow."""

import linecache
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import ClassVar

import numpy as np
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import i1
from xdsl.ir import Block, Operation, SSAValue

from pumice.codegen.c.expressions import Binds, Expression, call, negated
from pumice.codegen.c.identifiers import Identifiers
from pumice.codegen.c.inlining import inlined
from pumice.codegen.c.syntax import Syntax, is_unsigned
from pumice.codegen.interface import Interface
from pumice.dialects import kernel, low
from pumice.dialects.calls import Call
from pumice.dialects.function import FuncOp
from pumice.dialects.locations import location_of
from pumice.dialects.types import VALUE_TYPES, ArrayType, array_type
from pumice.language.errors import Location
from pumice.passes.effects import ARITHMETIC
from pumice.passes.rewriting import blocks_of, body_of, yielded

Lines = list[tuple[str, Location | None]]

_ENTRIES_PER_LINE = 8


class Printer(ABC):
    """A subclass prints the kernel's head and its memory, and extends `operation` with its own."""

    FUNCTION_QUALIFIERS: ClassVar[str] = "static"

    def __init__(self, interface: Interface, syntax: Syntax, reserved: str) -> None:
        """`reserved` is a pattern for the names that the target keeps, beside those of C++."""
        self.interface, self.syntax, self.names = interface, syntax, Identifiers(reserved)
        self.values: dict[SSAValue, Expression] = {}
        self.lines: Lines = []
        self.location: Location | None = None
        self._depth = 1
        self._declarations: list[str] = []
        # At file scope, a user's name with no suffix could be one of the target's.
        names = (x.sym_name.data for x in interface.callees)
        self._callees = {name: self.names.fresh(f"{name}_function") for name in names}
        home = location_of(interface.function)
        self._commented = self._home = home and (home.file, home.line)

    @abstractmethod
    def allocate(self, op: kernel.Allocation | low.PooledOp, name: str, array: ArrayType) -> None:
        """Declare `name` as a shared, local or constant array."""

    @abstractmethod
    def atomic(self, op: low.UpdateOp, place: str, values: Sequence[Expression]) -> Expression:
        """Return a relaxed atomic access to the element `place`, which gives its old value."""

    def read_several(self, op: low.FlatAccess, place: str) -> list[str]:
        """Read neighbouring elements, from `place` on, and return the text of each.

        Only a pipeline with `merge-accesses` needs this and `write_several`.
        """
        raise NotImplementedError

    def write_several(self, op: low.FlatAccess, place: str, values: Sequence[Expression]) -> None:
        raise NotImplementedError

    def pointer_type(self, array: ArrayType, element: str | None = None) -> str:
        """Name a pointer into an array, to its own elements unless another type is named."""
        return f"{element or self.syntax.element_name(array.dtype)}*"

    def program(self, head: str, parameters: Sequence[str]) -> Lines:
        """Return the tables, the functions and the kernel, whose parameters have their names."""
        self._block(self.interface.function.body.block)
        listed = ",".join(f"\n    {parameter}" for parameter in parameters)
        lines = self._finish(f"{head}({listed})")
        for function in self.interface.callees:
            lines[:0] = [*self._function(function), ("", None)]
        return [(text, None) for text in "".join(self._declarations).splitlines()] + lines

    def _finish(self, head: str) -> Lines:
        """Return all the lines of the function whose body has just been printed."""
        body, self.lines = self.lines, []
        return [*((text, None) for text in f"{head} {{".splitlines()), *body, ("}", None)]

    def _function(self, function: FuncOp) -> Lines:
        """Several results are the members of a struct."""
        block, name = function.body.block, self._callees[function.sym_name.data]
        types = [self.syntax.type_name(type) for type in function.returned_types]
        returned = types[0] if types else "void"
        if len(types) > 1:
            returned = f"struct {name}_results"
            members = "".join(f" {type} at{n};" for n, type in enumerate(types))
            self._declarations.append(f"{returned} {{{members} }};\n\n")
        parameters = ", ".join(
            f"{self.syntax.type_name(x.type)} {self.name(x)}" for x in block.args
        )
        head = f"{self.FUNCTION_QUALIFIERS} {returned} {name}({parameters})"
        if len(self.interface.callees) > 1:
            self._declarations.append(f"{head};\n\n")
        self._block(block)
        results = [self._signed(value) for value in yielded(block)]
        if len(results) > 1:
            exact = (self.syntax.cast(x, x.type) if x.literal else x for x in results)
            variable = self.names.fresh("results")
            self.line(f"{returned} {variable} = {{{', '.join(x.text for x in exact)}}};")
            self.line(f"return {variable};")
        elif results:
            self.line(f"return {results[0].text};")
        return self._finish(head)

    def table(self, op: kernel.ConstantOp, qualifiers: str) -> str:
        """Declare a constant array at file scope, and return its name.

        It holds numbers where C can spell them, and otherwise bytes.
        """
        dtype, name = op.array_type.dtype, self.names.fresh(f"{self.values[op.result].text}_table")
        numbers = np.frombuffer(op.contents, dtype)
        if dtype.isbuiltin == 1 and dtype.char in "bhilqBHILQfd" and np.isfinite(numbers).all():
            stored, type_ = self.syntax.element_name(dtype), VALUE_TYPES[dtype]
            texts = [
                self.syntax.literal(x, type_, is_unsigned(dtype)).text for x in numbers.tolist()
            ]
        else:
            stored, texts = "unsigned char", [f"{byte:#04x}" for byte in op.contents]
        rows = (texts[n : n + _ENTRIES_PER_LINE] for n in range(0, len(texts), _ENTRIES_PER_LINE))
        entries = "".join(f"  {', '.join(row)},\n" for row in rows)
        self._declarations.append(f"{qualifiers} {stored} {name}[] = {{\n{entries}}};\n\n")
        return name

    def name(self, value: SSAValue, unsigned: bool = False) -> str:
        """Give a value a new name, by which it is known from here on."""
        name = self.names.fresh(value.name_hint)
        self.values[value] = Expression(name, value.type, unsigned=unsigned)
        return name

    def _signed(self, value: SSAValue) -> Expression:
        return self.syntax.read_as(self.values[value], False)

    def line(self, text: str) -> None:
        """Print a line, after its line of Python as a comment if that is a new one."""
        indent, place = "  " * self._depth, self.location
        if (
            place
            and (place.file, place.line) not in (self._commented, self._home)
            and not text.startswith("}")
        ):
            self._commented = place.file, place.line
            if comment := _comment(place):
                self.lines.append((f"{indent}// {comment}", place))
        self.lines.append((indent + text, place))

    @contextmanager
    def _braces(self, head: str) -> Iterator[None]:
        location = self.location
        if head == "else":
            head = self.lines.pop()[0].strip() + " else"
        self.line(f"{head} {{")
        self._depth += 1
        yield
        self._depth -= 1
        self.location = location
        self.line("}")

    def _block(self, block: Block) -> None:
        inline = inlined(block)
        for op in body_of(block):
            self.location = location_of(op)
            # Most operations are arithmetic, which need not try each case of `operation`.
            value = self._spell(op) if type(op) in ARITHMETIC else self.operation(op)
            if value is None:
                continue
            if op in inline or type(op) in (arith.ConstantOp, low.MessageOp, low.ArrayAtOp):
                self.values[op.results[0]] = value
            else:
                self._declare(op.results[0], value)

    def _spell(self, op: Operation) -> Expression:
        return self.syntax.spell(op, [self.values[operand] for operand in op.operands])

    def _declare(self, result: SSAValue, value: Expression) -> None:
        name = self.name(result, value.unsigned)
        self.line(f"{self.syntax.type_name(result.type, value.unsigned)} {name} = {value.text};")

    def operation(self, op: Operation) -> Expression | None:
        """Print an operation, or return the expression for its one result."""
        match op:
            case low.LaunchValueOp():
                pass  # It is a parameter.
            case low.FlatAccess():
                return self._access(op)
            case scf.IfOp():
                self._if(op)
            case scf.ForOp():
                self._for(op)
            case scf.WhileOp():
                self._while(op)
            case kernel.Allocation() | low.PooledOp():
                self.allocate(op, self.name(op.result), array_type(op.result))
            case low.ArrayAtOp():
                pointer = self.pointer_type(array_type(op.result))
                address = self.values[op.address].within(Binds.PREFIX)
                return Expression(f"(({pointer}){address})", op.result.type)
            case low.MessageOp():
                return self.syntax.literal(self.interface.number_of(op), op.result.type)
            case Call():
                return self._call(op)
            case _:
                return self._spell(op)
        return None

    def _call(self, op: Call) -> Expression | None:
        name, arguments = self._callees[op.callee_name], [self._signed(x) for x in op.operands]
        if len(op.results) == 1:
            return call(name, arguments, op.results[0].type)
        text = f"{name}({', '.join(x.text for x in arguments)});"
        if not op.results:
            return self.line(text)
        results = self.names.fresh("results")
        self.line(f"struct {name}_results {results} = {text}")
        for number, result in enumerate(op.results):
            self._declare(result, Expression(f"{results}.at{number}", result.type))
        return None

    def _access(self, op: low.FlatAccess) -> Expression | None:
        pointer = self.values[op.array].text
        if op.element:
            element = self.syntax.element_name(op.dtype)
            pointer = f"(({self.pointer_type(op.array_type, element)}){pointer})"
        place = f"{pointer}[{self._signed(op.offset).text}]"
        values = [self.values[value] for value in op.values]

        def loaded(text: str) -> Expression:
            if (type_ := VALUE_TYPES[op.dtype]) == i1:
                return Expression(f"{text} != 0", i1, Binds.COMPARISON)
            return Expression(text, type_, unsigned=is_unsigned(op.dtype))

        if isinstance(op, low.UpdateOp):
            old = self.atomic(op, place, values)
            if op.result and op.result.uses:
                return old
            self.line(f"{old.text};")
        elif op.width == 1:
            if op.reads:
                return loaded(place)
            self.line(f"{place} = {values[0].text};")
        elif op.reads:
            for result, text in zip(op.results, self.read_several(op, place), strict=True):
                if result.name_hint:
                    self._declare(result, loaded(text))
                else:
                    self.values[result] = loaded(text)
        else:
            self.write_several(op, place, values)
        return None

    def _assign(self, variables: Sequence[SSAValue], values: Sequence[SSAValue]) -> None:
        """Set all the variables at once, since a value may read one that is set before it."""
        pairs = [(self.values[x], self.values[y]) for x, y in zip(variables, values, strict=True)]
        pairs = [(variable, value) for variable, value in pairs if variable.text != value.text]
        assigned: set[str] = set()
        for position, (variable, value) in enumerate(pairs):
            if not assigned.isdisjoint(re.findall(r"\w+", value.text)):
                copy = self.names.fresh(f"next_{variable.text}")
                self.line(f"{self.syntax.type_name(variable.type)} {copy} = {value.text};")
                pairs[position] = variable, Expression(copy, variable.type)
            assigned.add(variable.text)
        for variable, value in pairs:
            self.line(f"{variable.text} = {value.text};")

    def variables(self, variables: Sequence[SSAValue], initial: Sequence[SSAValue] = ()) -> None:
        """Declare a C variable for each value, with these starting values if there are any."""
        starts = [f" = {self.values[value].text}" for value in initial] or [""] * len(variables)
        for variable, start in zip(variables, starts, strict=True):
            self.line(f"{self.syntax.type_name(variable.type)} {self.name(variable)}{start};")

    def _if(self, op: scf.IfOp) -> None:
        self.variables(op.results)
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
        start, stop, step = (self._signed(bound) for bound in op.operands[:3])
        self.variables(carried, op.operands[3:])
        name = self.name(counter)
        if low.ROLLED in op.attributes:
            self.line("#pragma unroll 1")
        elif low.UNROLLED in op.attributes:
            self.line("#pragma unroll")
        advance = f"++{name}" if step.literal == 1 else f"{name} += {step.text}"
        begin = f"{self.syntax.type_name(counter.type)} {name} = {start.text}"
        with self._braces(f"for ({begin}; {name} < {stop.within(Binds.SUM)}; {advance})"):
            self._block(op.body.block)
            self._assign(carried, yielded(op.body.block))
        self.values.update(
            (result, self.values[x]) for result, x in zip(op.results, carried, strict=True)
        )

    def _while(self, op: scf.WhileOp) -> None:
        before, after = blocks_of(op)
        test, *passed = yielded(before)
        self.variables(before.args, op.operands)
        computed = [
            (result, x)
            for result, x in zip(op.results, passed, strict=True)
            if x not in before.args
        ]
        self.variables([result for result, _ in computed])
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
                self.line(f"if ({negated(self.values[test]).text}) break;")
            self._block(after)
            self._assign(before.args, yielded(after))


def _comment(place: Location) -> str:
    """Return the Python line as printable ASCII, less any backslash that would continue it."""
    python = linecache.getline(place.file, place.line)
    is_current = place.text and python.startswith(place.text, place.column - 1)
    return re.sub(r"[^ -~]", "?", python.strip())[:100].rstrip("\\ ") if is_current else ""
