"""Makes, copies and removes operations as xDSL does, in about half the time.

xDSL's own methods also serve successors, regions of several blocks, and values that are used before
they are defined. Our IR has none of those.
"""

from collections.abc import Sequence
from functools import cache
from typing import TypeVar

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Attribute, Block, Operation, OpResult, Region, SSAValue, SSAValues

Op = TypeVar("Op", bound=Operation)


@cache
def _defaults(kind: type[Operation]) -> tuple[dict[str, Attribute], dict[str, Attribute]]:
    """Return the properties and attributes that xDSL gives an operation that is made with none."""
    blank = kind.create()
    return blank.properties, blank.attributes


def create(
    kind: type[Op],
    operands: Sequence[SSAValue],
    types: Sequence[Attribute],
    properties: dict[str, Attribute],
    location: LocationAttr,
) -> Op:
    """Make an operation with no regions, which owns the dict `properties`."""
    op, (usual_properties, usual_attributes) = object.__new__(kind), _defaults(kind)
    for key, value in usual_properties.items():
        properties.setdefault(key, value)
    op.properties, op.attributes, op.location = properties, usual_attributes.copy(), location
    op.results = SSAValues([OpResult(type, op, index) for index, type in enumerate(types)])
    if operands:
        op.operands = operands
    return op


def clone(op: Op, copies: dict[SSAValue, SSAValue]) -> Op:
    """Copy an operation, using the `copies` of values where there are any, and adding its own."""
    operands, results = [copies.get(x, x) for x in op.operands], op.results
    copy = create(type(op), operands, [x.type for x in results], op.properties.copy(), op.location)
    copy.attributes = op.attributes.copy()
    for region in op.regions:
        copy.add_region(Region([_clone_block(block, copies) for block in region.blocks]))
    _pair(results, copy.results, copies)
    return copy


def _clone_block(block: Block, copies: dict[SSAValue, SSAValue]) -> Block:
    copy, op = Block(arg_types=block.arg_types), block.first_op
    _pair(block.args, copy.args, copies)
    while op is not None:
        copy.add_op(clone(op, copies))
        op = op.next_op
    return copy


def _pair(
    values: Sequence[SSAValue], new: Sequence[SSAValue], copies: dict[SSAValue, SSAValue]
) -> None:
    for value, copy in zip(values, new, strict=True):
        copies[value] = copy
        if name := value.name_hint:
            copy.name_hint = name


def erase(op: Operation) -> None:
    """Remove an operation. Anything that still uses its results must be removed too."""
    op.detach()
    if any(result.first_use for result in op.results):
        op.erase(safe_erase=False)
    else:
        op.drop_all_references()
