from dataclasses import dataclass

import numpy as np
import pytest
from xdsl.dialects import arith
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

import pumice as pm
from pumice import ir

VECTOR = pm.ArraySpec(pm.float32, 1)


def add(c, a, b):
    i = pm.global_id()
    c[i] = a[i] + b[i]


def sums_in(module):
    return [op for op in module.walk() if isinstance(op, arith.AddfOp)]


@dataclass(frozen=True)
class Subtract(ModulePass):
    name = "subtract"

    def apply(self, ctx, op):
        for found in sums_in(op):
            Rewriter.replace_op(found, arith.SubfOp(*found.operands))


@dataclass(frozen=True)
class UseTooEarly(ModulePass):
    name = "use-too-early"

    def apply(self, ctx, op):
        for found in sums_in(op):
            block = found.parent
            found.detach()
            block.insert_op_before(found, block.first_op)


def test_each_change_gives_a_new_pipeline():
    short = ir.Pipeline([UseTooEarly()])
    assert short.insert_before("use-too-early", Subtract()).names == ("subtract", "use-too-early")
    assert short.insert_after("use-too-early", Subtract()).names == ("use-too-early", "subtract")
    assert short.replace("use-too-early", Subtract()).names == ("subtract",)
    assert short.without("use-too-early").names == ()
    assert short.names == ("use-too-early",)


def test_a_repeated_name_is_inserted_at_once_and_replaced_everywhere():
    cuda = ir.pipeline("cuda")
    folds = cuda.names.count("fold")
    assert folds > 1
    assert cuda.insert_before("fold", Subtract()).names.count("subtract") == 1
    assert cuda.replace("fold", Subtract()).names.count("subtract") == folds
    assert "fold" not in cuda.without("fold").names


@pytest.mark.parametrize("method", ["insert_before", "insert_after", "replace", "without"])
def test_a_misspelt_name_gets_a_suggestion(method):
    with pytest.raises(ValueError, match="did you mean 'widen'"):
        getattr(ir.pipeline("cuda"), method)("wieden")


def test_a_users_pass_parses_back_with_its_options():
    @dataclass(frozen=True)
    class Tuned(Subtract):
        name = "tuned"
        label: str = ""
        sizes: tuple[int, ...] = ()

    pipeline = ir.pipeline("cuda").insert_after("fold", Tuned("a, {b}", (1, 2)))
    assert ir.Pipeline.parse(str(pipeline), Tuned) == pipeline
    with pytest.raises(ValueError, match="there is no pass 'tuned'"):
        ir.Pipeline.parse(str(pipeline))


def test_a_class_is_not_a_pass():
    with pytest.raises(TypeError, match="instances"):
        ir.pipeline("cpu").insert_after("validate", Subtract)


def test_a_pipeline_function_must_return_a_pipeline():
    with pytest.raises(TypeError, match=r"ir\.Pipeline"):
        pm.kernel(add, pipeline=lambda p: None).compile(VECTOR, VECTOR, VECTOR)


def test_a_users_pass_changes_only_its_own_kernel(device, rng):
    a, b, changed, plain = rng.random((4, 100), np.float32)
    subtract = pm.kernel(add, pipeline=lambda p: p.insert_after("validate", Subtract()))
    subtract.over(100)(changed, a, b)
    pm.kernel(add).over(100)(plain, a, b)
    np.testing.assert_array_equal(changed, a - b)
    np.testing.assert_array_equal(plain, a + b)


def test_a_users_pass_is_among_the_stages():
    kernel = pm.kernel(add, pipeline=lambda p: p.insert_after("validate", Subtract()))
    _, _, (_, before), (name, after), *_ = kernel.compile(VECTOR, VECTOR, VECTOR).stages
    assert name == "subtract"
    assert "arith.subf" in after
    assert "arith.subf" not in before


def test_a_pass_that_breaks_the_ir_is_named():
    kernel = pm.kernel(add, pipeline=lambda p: p.insert_after("validate", UseTooEarly()))
    with pytest.raises(pm.CompileError, match="the pass `use-too-early`") as caught:
        kernel.compile(VECTOR, VECTOR, VECTOR)
    assert {(x.code, x.file) for x in caught.value.diagnostics} == {("dominance", __file__)}


@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_the_emitter_validates_though_the_pipeline_does_not(target):
    def fill(a: pm.In[pm.float32]):
        a[pm.global_id()] = 0

    with pytest.raises(pm.CompileError, match="read-only-write"):
        pm.kernel(fill, pipeline=lambda p: p.without("validate")).compile(VECTOR, target=target)
