"""Collects what a lowered kernel takes from its launch, for the emitters and the launch plan."""

from dataclasses import dataclass
from itertools import accumulate

from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, StringAttr
from xdsl.ir import SSAValue

from pumice.dialects import cuda, graphics, low, spirv
from pumice.dialects.access import accessed_arrays
from pumice.dialects.function import FuncOp
from pumice.dialects.types import DTYPES, ArrayType, RecordType
from pumice.language.dtypes import UINT64
from pumice.language.errors import CompileError
from pumice.language.python.lazy import cached_property
from pumice.passes.analyses.calls import with_callees
from pumice.passes.analyses.integers.launch import grid_of
from pumice.passes.finding import finding
from pumice.passes.rewriting import find, select
from pumice.plan.artifact import Message, Plan, Slot, TensorMap
from pumice.plan.formulas import Formula, leaf, parse


def _names(function: FuncOp, key: str) -> list[str]:
    names = function.attributes.get(key)
    return [name.data for name in names] if isinstance(names, ArrayAttr) else []


def _padded(text: str) -> bytes:
    data = bytes.fromhex(text)
    return data + bytes(-len(data) % 16)


@dataclass(frozen=True)
class Interface:
    function: FuncOp
    arguments: dict[SSAValue, Slot]
    unwritten: set[SSAValue]
    """Arrays of which no byte is written during the launch."""
    messages: dict[Message, int]
    """The number of each message. If there are any, the device's words follow the arguments."""
    prints: bool
    callees: list[FuncOp]
    """The functions of numbers that the kernel calls, directly or not."""

    @staticmethod
    def of(function: FuncOp) -> "Interface":
        used = {name: value for name, value in function.parameters.items() if value.uses}
        if function.block is None or not all(isinstance(x.type, ArrayType) for x in used.values()):
            message = (
                "only a kernel that `lower-over` and `bind-arguments` have run on can be emitted"
            )
            raise CompileError([finding(function, "illegal-op", message)])
        arguments: dict[SSAValue, Slot] = {
            value: Slot(leaf("address", name), UINT64) for name, value in used.items()
        }
        reached = with_callees(function)
        ops = [op for x in reached for op in find(x, (low.LaunchValueOp, low.MessageOp))]
        for op in select(ops, low.LaunchValueOp):
            arguments[op.result] = Slot(op.formula, DTYPES[op.result.type])
        unwritten: set[SSAValue] = {function.parameters[x] for x in _names(function, low.UNWRITTEN)}
        texts = select(ops, low.MessageOp)
        messages = {x: n for n, x in enumerate(dict.fromkeys(op.message for op in texts))}
        prints = any(op.prints for op in texts)
        return Interface(function, arguments, unwritten, messages, prints, reached[1:])

    @cached_property
    def tables(self) -> dict[str, int]:
        """The offset of each table that the driver uploads, keyed by its bytes in hexadecimal."""
        texts = dict.fromkeys(
            op.hex.data for x in (self.function, *self.callees) for op in find(x, spirv.TableOp)
        )
        starts = accumulate((len(_padded(text)) for text in texts), initial=0)
        return dict(zip(texts, starts, strict=False))

    def tensor_map_of(self, op: cuda.TensorMapOp) -> TensorMap:
        axes, box = (tuple(n.value.data for n in numbers) for numbers in (op.axes, op.box))
        return TensorMap(self.function.name_of(op.array), axes, box)

    @cached_property
    def tensor_maps(self) -> tuple[TensorMap, ...]:
        return tuple(dict.fromkeys(map(self.tensor_map_of, find(self.function, cuda.TensorMapOp))))

    def number_of(self, op: low.MessageOp) -> int:
        return self.messages[op.message]

    def plan(self, shared_bytes: int) -> Plan:
        function = self.function
        reads, writes = (
            {*found, *_names(function, key)}
            for found, key in zip(
                accessed_arrays(function), (spirv.READS, spirv.WRITES), strict=True
            )
        )
        pool, shared, work = map(
            function.attributes.get, (low.POOL_BYTES, low.SHARED_BYTES, low.WORK)
        )
        max_blocks = function.attributes.get(low.MAX_BLOCKS)
        gives = function.attributes.get(graphics.GIVES)
        assert function.block_shape is not None
        return Plan(
            requires=(*_fixed_lengths(function), *function.required),
            lacks=function.lacking,
            slots=tuple(self.arguments.values()),
            grid=grid_of(function),
            block=function.block_shape,
            shared_bytes=shared.value.data if isinstance(shared, IntegerAttr) else shared_bytes,
            pool_bytes=pool.value.data if isinstance(pool, IntegerAttr) else 0,
            reads=frozenset(reads),
            writes=frozenset(writes),
            messages=tuple(self.messages),
            prints=self.prints,
            work=parse(work.data) if isinstance(work, StringAttr) else None,
            tables=b"".join(map(_padded, self.tables)),
            tensor_maps=self.tensor_maps,
            gives=gives.data if isinstance(gives, RecordType) else None,
            max_blocks=max_blocks.value.data if isinstance(max_blocks, IntegerAttr) else None,
        )


def _fixed_lengths(function: FuncOp) -> list[Formula]:
    """Return the conditions that the arguments have the lengths that their types fix."""
    return [
        leaf("shape", name, axis).equals(length)
        for name, parameter in function.parameters.items()
        if isinstance(parameter.type, ArrayType)
        for axis, length in enumerate(parameter.type.shape)
        if length is not None
    ]
