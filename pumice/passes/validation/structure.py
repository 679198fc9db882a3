"""Checks that the IR is well formed. xDSL's own `verify` checks neither dominance nor yields."""

from collections.abc import Hashable, Iterator, Sequence

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, i1
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.utils.exceptions import DiagnosticException

from pumice.dialects import collectives, kernel, lanes, low, schedule, tile
from pumice.dialects.access import Access, Pointing
from pumice.dialects.extension import Extension
from pumice.dialects.function import FuncOp
from pumice.dialects.types import SCALAR_TYPES, ArrayType, bit_width, is_narrow_float
from pumice.dialects.writer import constant_of, predicate_of
from pumice.language.errors import Diagnostic
from pumice.passes.channels import CONTROL_FLOW
from pumice.passes.effects import is_terminator
from pumice.passes.finding import finding, note
from pumice.passes.rewriting import ops_of
from pumice.passes.validation.stages import SPIRV, TAKES_BOOLEANS, TAKES_TILES, TAKES_VECTORS, Stage

MAX_NESTING = 96

_TAKES_ARRAYS = (
    schedule.ProductOp,
    Access,
    Pointing,
    kernel.Allocation,
    kernel.ExtentOp,
    kernel.DisjointOp,
    schedule.ArriveOp,
    low.PooledOp,
    low.ArrayAtOp,
    collectives.ClusterArrayOp,
)
_WIDTH_CHANGES = {arith.ExtFOp: 1, arith.TruncFOp: -1}

# A launch value and a return are checked against their function, and a table is too large to keep.
_NOT_REMEMBERED = (low.LaunchValueOp, kernel.ConstantOp, kernel.ReturnOp)
_MAX_REMEMBERED = 1 << 14
_well_typed: set[Hashable] = set()
"""Signatures that have been verified. xDSL's verifiers are slow, and few signatures differ."""


def check(function: FuncOp, stage: Stage) -> Iterator[tuple[Operation, Diagnostic]]:
    """Yield each finding with the operation that it makes unsound.

    For a finding in control flow, that operation is the whole kernel.
    """
    if problem := unverified(function):
        yield function, finding(function, "ill-typed", problem)
    else:
        yield from check_ops(function, function.body.block, ops_of(function.body.block), stage)


def check_ops(
    function: Operation, body: Block, statements: list[Operation], stage: Stage
) -> Iterator[tuple[Operation, Diagnostic]]:
    visible: set[SSAValue] = set()

    def visit(
        block: Block, ops: list[Operation], depth: int
    ) -> Iterator[tuple[Operation, Diagnostic]]:
        visible.update(block.args)
        for op in ops:
            for operand in op.operands:
                if operand not in visible:
                    yield op, undominated(op, operand)
            problem = _illegal(op, stage) or _ill_typed(op, stage)
            if depth > MAX_NESTING:
                problem = finding(op, "too-deep", f"control flow nests past {MAX_NESTING} levels")
            if problem:
                yield function if op.regions or is_terminator(op) else op, problem
            for region in op.regions if depth <= MAX_NESTING else ():
                for inner in region.blocks:
                    yield from visit(inner, ops_of(inner), depth + 1)
            visible.update(op.results)
        visible.difference_update(block.args, *(op.results for op in ops))

    return visit(body, statements, 0)


def undominated(op: Operation, operand: SSAValue) -> Diagnostic:
    return finding(
        op,
        "dominance",
        "this uses a value that is not defined on every path to it",
        "a value leaves a branch or a loop through a variable, or as one of its results",
        note(operand, "the value is defined here"),
    )


def _illegal(op: Operation, stage: Stage) -> Diagnostic | None:
    if type(op) not in stage.legal and not (
        stage.is_open and isinstance(op, Extension) and not op.regions
    ):
        message = f"`{op.name}` is not legal at the {stage.name} stage"
        is_report = isinstance(op, (kernel.Reporting, *low.POLLS))
        lowering = "the pass `convert-reports`" if is_report else "the pass that lowers it"
        return finding(op, "illegal-op", message, f"rewrite it, or add {lowering}")
    if type(op) in stage.needs_blocks:
        outer = op.parent_op()
        while outer is not None and not isinstance(outer, lanes.BlocksOp):
            outer = outer.parent_op()
        if outer is None:
            return finding(op, "illegal-op", f"`{op.name}` stands outside `lanes.blocks`")
    return None


def _ill_typed(op: Operation, stage: Stage) -> Diagnostic | None:
    signature = _signature(op, stage)
    if signature in _well_typed:
        return None
    if problem := unverified(op) or _unsupported_type(op, stage) or _misconnected(op):
        return finding(op, "ill-typed", f"`{op.name}`: {problem}")
    if signature is not None:
        if len(_well_typed) >= _MAX_REMEMBERED:
            _well_typed.clear()
        _well_typed.add(signature)
    return None


def _signature(op: Operation, stage: Stage) -> Hashable | None:
    """Return a key of all that decides whether `op` is well typed, or `None` if no key can."""
    if op.regions or op.successors or type(op) in _NOT_REMEMBERED or type(op) not in stage.legal:
        return None
    if type(op) is arith.ConstantOp and isinstance(op.value, IntegerAttr | FloatAttr):
        return stage.name, type(op.value), op.value.type, op.result.type  # whatever the number
    return (
        (stage.name, type(op)),
        (type(op.parent_op()), op.next_op is None) if is_terminator(op) else None,
        (*[x.type for x in op.operands], None, *[x.type for x in op.results]),
        (*op.properties.items(), None, *op.attributes.items()),
    )


def unverified(op: Operation) -> str | None:
    try:
        op.verify_()
    except DiagnosticException as error:
        return " ".join(str(error).split())
    except Exception as error:  # `scf.while` raises bare exceptions
        return f"its regions do not match its operands and results ({error})"
    return None


def _unsupported_type(op: Operation, stage: Stage) -> str | None:
    kind, narrow_ok = type(op), stage.takes_narrow_floats
    for value in (*op.operands, *op.results):
        found = value.type
        if isinstance(op, Extension):
            supported = found in SCALAR_TYPES or (
                isinstance(found, ArrayType) and value.owner is not op
            )
        elif isinstance(op, tile.TileOp):
            supported = True  # It has checked them itself.
        elif type(found) is tile.TileType:
            supported = kind in TAKES_TILES
        elif kind in SPIRV:
            supported = True  # `spirv-val` knows its types
        elif isinstance(found, ArrayType):
            supported = isinstance(op, _TAKES_ARRAYS)
        elif lanes.length_of(found):
            supported = kind in TAKES_VECTORS and lanes.MapOp in stage.legal
            supported &= lanes.element_of(found) in SCALAR_TYPES
        elif found == i1:
            supported = kind in TAKES_BOOLEANS
        else:
            supported = found in SCALAR_TYPES
            supported &= narrow_ok is None or kind in narrow_ok or not is_narrow_float(found)
        if not supported:
            return f"the type {found} is not legal here at the {stage.name} stage"
    if isinstance(op, arith.CmpiOp) and op.operands[0].type == i1 and predicate_of(op)[0] == "s":
        return "booleans have no sign"
    if kind in _WIDTH_CHANGES:
        change = bit_width(op.results[0].type) - bit_width(op.operands[0].type)
        if change * _WIDTH_CHANGES[kind] <= 0:
            return f"it cannot convert {op.operands[0].type} to {op.results[0].type}"
    return None


def _misconnected(op: Operation) -> str | None:
    """Return a message if a terminator is misplaced, or a region takes or yields wrong types."""
    if isinstance(op, kernel.ReturnOp):
        owner = op.parent_op()
        is_placed = op.next_op is None and isinstance(owner, FuncOp) and not owner.is_kernel
        return None if is_placed else "this must end a function of numbers"
    if is_terminator(op):
        is_placed = op.next_op is None and isinstance(
            op.parent_op(), (*CONTROL_FLOW, collectives.Combining, tile.TileOp)
        )
        return None if is_placed else "this must end a region of a branch or a loop"
    results = op.result_types
    match op:
        case scf.IfOp():
            arms = [block for region in op.regions for block in region.blocks]
            if len(arms) not in ((2,) if results else (1, 2)):
                return "each arm is one block, and results need both arms"
            expected = [(arm, (), scf.YieldOp, results) for arm in arms]
        case scf.ForOp():
            if (step := constant_of(op.operands[2])) is not None and step <= 0:
                return "the step must be positive"
            carried = op.operand_types[3:]
            if carried != results:
                return "its results do not match the values that it carries"
            expected = [(op.body.block, (op.operands[0].type, *carried), scf.YieldOp, carried)]
        case collectives.Combining():
            expected = [(op.body.block, (*results, *results), collectives.YieldOp, results)]
        case scf.WhileOp():
            expected = [
                (op.before_region.block, op.operand_types, scf.ConditionOp, (i1, *results)),
                (op.after_region.block, results, scf.YieldOp, op.operand_types),
            ]
        case _:
            return None
    for block, arguments, terminator, passed in expected:
        if block.arg_types != arguments:
            return f"a region takes ({_list(block.arg_types)}), not ({_list(arguments)})"
        end = block.last_op
        if end is None or not isinstance(end, terminator) or end.operand_types != passed:
            return f"a region must end in `{terminator.name}` of ({_list(passed)})"
    return None


def _list(types: Sequence[Attribute]) -> str:
    return ", ".join(map(str, types))
