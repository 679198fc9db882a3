"""Random kernels of integer arithmetic, and an interpreter that runs their IR item by item."""

import itertools
import random
import runpy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from xdsl.dialects import arith, scf
from xdsl.ir import Block, Operation, SSAValue

import pumice as pm
from pumice.dialects import kernel, low
from pumice.dialects.function import FuncOp, kernels
from pumice.dialects.types import bit_width
from pumice.dialects.writer import constant_of
from pumice.jit.definitions import FunctionDefinition
from pumice.language.captures import Captures
from pumice.language.signature import INT, Form, Options
from pumice.passes.base import Compilation
from pumice.passes.evaluation import evaluate
from pumice.passes.pipeline import Pipeline
from pumice.passes.pipelines.cpu import cpu_pipeline
from pumice.plan.formulas import Formula

HEADER = """\
import pumice as pm

def kernel(a, b, data, n, m):
    i, j = pm.global_id(0), pm.global_id(1)
"""
RANKS = {"a": 1, "b": 2, "data": 1}
Values = dict[SSAValue, int]


@dataclass(frozen=True)
class Launch:
    """Its arrays are contiguous and apart, and every axis of theirs has one length."""

    size: tuple[int, int]
    length: int
    n: int
    m: int

    @cache  # noqa: B019
    def value_of(self, formula: Formula) -> int:
        return formula.evaluate(self._leaf)

    def _leaf(self, part: Formula) -> int:
        match part.head, *part.args:
            case "number", number:
                return number
            case "scalar", name:
                return getattr(self, name)
            case "size", axis:
                return self.size[axis]
            case "shape", _, _:
                return self.length
            case "stride", name, axis:
                return self.length ** (RANKS[name] - 1 - axis)
            case "apart", _, _:
                return True
            case _:
                raise NotImplementedError(part)


def define(body: Sequence[str], path: Path) -> FunctionDefinition:
    path.write_text(HEADER + "".join(f"    {line}\n" for line in body))
    return FunctionDefinition(runpy.run_path(str(path))["kernel"], Options())


def compile_until(
    stop: str, definition: FunctionDefinition, launch: Launch, without: Sequence[str] = ()
) -> FuncOp:
    """The kernel as it reaches the pass `stop`, for one launch."""
    specs = [*(pm.ArraySpec(pm.int64, rank) for rank in RANKS.values()), INT, INT]
    module = definition.module(specs, None, 32, Captures())
    (function,) = kernels(module)
    function.set_form(Form(rank=2))
    pipeline = cpu_pipeline((), 0).without(*without)
    context = Compilation(lambda condition: bool(launch.value_of(condition)))
    Pipeline(pipeline.passes[: pipeline.names.index(stop)]).run(module, context)
    return function


def run(
    function: FuncOp, launch: Launch, visit: Callable[[tuple[int, ...], Operation, Values], None]
) -> None:
    """Call `visit(item, op, values)` after each operation that each work item runs."""
    for item in itertools.product(*map(range, launch.size)):
        values = {function.parameters[name]: getattr(launch, name) for name in "nm"}
        _Item(item, launch, values, visit).block(function.body.block)


@dataclass
class _Item:
    ids: tuple[int, ...]
    launch: Launch
    values: Values
    visit: Callable[[tuple[int, ...], Operation, Values], None]

    def block(self, block: Block, *arguments: int) -> list[int]:
        """Run a block, and give the operands of its last operation."""
        self.values.update(zip(block.args, arguments, strict=False))
        operands: list[int] = []
        for op in block.ops:
            operands = [self.values.get(x, 0) for x in op.operands]
            results = self.operation(op, operands) if op.results or op.regions else []
            for result, number in zip(op.results, results, strict=True):
                self.values[result] = _wrapped(int(number), bit_width(result.type))
            self.visit(self.ids, op, self.values)
        return operands

    def operation(self, op: Operation, operands: list[int]) -> list[int]:
        match op:
            case scf.IfOp():
                arm = op.regions[0 if operands[0] else 1].first_block
                return self.block(arm) if arm else []
            case scf.ForOp():
                carried = operands[3:]
                for counter in range(*operands[:3]):
                    carried = self.block(op.body.block, counter, *carried)
                return carried
            case scf.WhileOp():
                while (tested := self.block(op.before_region.block, *operands))[0]:
                    operands = self.block(op.after_region.block, *tested[1:])
                return tested[1:]
            case arith.ConstantOp():
                return [constant_of(op.result)]
            case arith.SelectOp():
                return [operands[1 if operands[0] else 2]]
            case low.LaunchValueOp():
                return [self.launch.value_of(op.formula)]
            case kernel.GlobalIdOp():
                return [self.ids[op.axis.data]]
            case kernel.LoadOp() | kernel.AtomicOp():
                return [(operands[1] * 7 + 3) % 11 - 3]
            case _:
                return [evaluate(op, operands) or 0]  # The IR discards a result that is undefined.


def _wrapped(number: int, bits: int) -> int:
    half = 1 << bits - 1
    return number & 1 if bits == 1 else (number + half) % (2 * half) - half


class Programs:
    """Writes kernels whose loops are short, whatever the launch."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self._names = itertools.count()

    def launch(self, extremes: Sequence[int] = ()) -> Launch:
        choice, numbers = self.random.choice, [*range(-2, 7), 1, 2, 3, 4, *extremes]
        size = choice([1, 2, 3, 5, 8]), choice([1, 1, 2, 3, 4])
        numbers += [size[1], size[1] - 1] * 4  # rows that just touch, and just overlap
        return Launch(size, choice([0, 3, 8, 20, 64]), choice(numbers), choice(numbers))

    def term(self, names: Sequence[str]) -> str:
        others = ["n", "m", "0", "1", "2", "3", "4", "len(a)", "pm.global_size(1)"]
        return self.random.choice(names if self.random.random() < 0.6 else others)

    def expression(self, names: Sequence[str], depth: int = 2) -> str:
        if not depth or self.random.random() < 0.2:
            return self.term(names)
        x, y = (self.expression(names, depth - 1) for _ in "xy")
        z, k = self.term(names), self.random.randrange(1, 5)
        forms = [f"{x} + {y}", f"{x} - {y}", f"{x} * {z}", f"{x} * {k} + {z}"] * 3
        forms += [f"{x} // {z}", f"{x} % {z}", f"{x} // {k}", f"{x} % {k}", f"{x} // -{k}"]
        forms += [f"{x} {op} {operand}" for op in "&|^" for operand in (z, k)]
        forms += [f"{x} >> {k}", f"{x} << {k}", f"min({x}, {y})", f"max({x}, {y})", f"abs({x})"]
        forms += [f"{x} if {self.condition(names)} else {y}", f"int(data[{x}])"]
        forms += [f"int(pm.{type}(n + {x} * 50))" for type in ("int8", "uint8", "int32", "uint32")]
        forms += [f"int(pm.uint64(m + {x}) {op} pm.uint64({z}))" for op in ("//", "%")]
        return f"({self.random.choice(forms)})"

    def condition(self, names: Sequence[str]) -> str:
        x, y, z = self.random.choice(names), self.expression(names, 1), self.term(names)
        forms = [f"{x} {op} {y}" for op in ("<", "<=", ">", ">=", "==", "!=")]
        forms += [f"0 <= {x} < {y}", f"{x} < {y} or {x} > {z}", f"pm.uint64({x}) < pm.uint64({y})"]
        return self.random.choice(forms)

    def block(
        self, names: Sequence[str], statement: Callable[[Sequence[str]], str], depth: int = 2
    ) -> list[str]:
        """Lines that hold what `statement` writes, given the names that it may use."""
        if not depth:
            return [statement(names) for _ in range(self.random.choice([1, 1, 2]))]
        new, choice = f"v{next(self._names)}", self.random.choice
        start, test = self.expression(names, 1), self.condition(names)
        near, step = f"max(-9, min({start}, 9))", choice(["1", "2", "3", "pm.global_size(0)"])
        stop, ends = choice(["i", "j + 2", "3", "len(data) % 7", "min(n, 9)"]), []
        match choice(["if", "else", "return", "name", "for", "for", "down", "while", "carry"]):
            case "if":
                head, new = [f"if {test}:"], names[-1]
            case "else":
                head, new = [f"if {test}:", "    pass", "else:"], names[-1]
            case "return":
                return [f"if {test}:", "    return", *self.block(names, statement, depth - 1)]
            case "name":
                rest = self.block([*names, new, new], statement, depth - 1)
                return [f"{new} = {self.expression(names)}", *rest]
            case "for":
                head = [f"for {new} in range({choice(['0', 'i', near])}, {stop}, {step}):"]
                ends = choice([[], [], [f"if {self.condition([new])}:", "    break"]])
            case "down":
                head = [f"for {new} in range({stop}, {choice(['-1', near])}, -{step}):"]
            case "while":
                head = [f"{new} = {choice(['i', near])}", f"while {new} < {stop}:"]
                ends = [f"{new} += {step}"]
            case _:
                head = [f"{new} = {start}", f"for _ in range({stop}):"]
                ends = [f"{new} {choice(['+=', '-=', '='])} {self.expression([*names, new], 1)}"]
        inner = self.block([*names, new, new], statement, depth - 1)
        after = self.block(names, statement, 0) if self.random.random() < 0.2 else []
        return [*head, *(f"    {line}" for line in (*inner, *ends)), *after]
