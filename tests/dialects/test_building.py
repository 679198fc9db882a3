"""Our quick ways to make and copy operations give what xDSL's own give."""

from pathlib import Path

import pytest
from xdsl.dialects import arith
from xdsl.dialects.builtin import UnknownLoc, i32

from pumice.dialects import building
from pumice.dialects.text import print_module
from pumice.passes.base import Compilation

STORED = sorted(Path(__file__).parents[1].glob("compatibility/*.mlir"))


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.name)
def test_a_copy_is_the_same_text_and_shares_no_value(path):
    module = Compilation().parse(path.read_text(), path.name)
    copy = building.clone(module, {})
    copy.verify()
    assert print_module(copy, locations=True) == print_module(module.clone(), locations=True)
    assert all(copy.is_ancestor(x.owner) for op in copy.walk() for x in op.operands)


def test_an_operation_gets_its_default_properties_and_uses_its_operands():
    (one,) = arith.ConstantOp.from_int_and_width(1, i32).results
    ours = building.create(arith.AddiOp, [one, one], [i32], {}, UnknownLoc())
    assert {use.index for use in one.uses if use.operation is ours} == {0, 1}
    theirs = arith.AddiOp.create(operands=[one, one], result_types=[i32])
    assert ours.properties
    assert ours.is_structurally_equivalent(theirs)
