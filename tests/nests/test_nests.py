"""Scheduling keeps the meaning of generated loop nests. `run.py` tries many more."""

import math
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pytest
from xdsl.dialects import arith
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from tests.nests import comparison, run
from tests.nests.cases import BadIndex, Nest, View
from tests.nests.comparison import Kind, compare
from tests.nests.generator import generate
from tests.nests.schedules import schedules

FEATURES = {
    "a product along a loop": r"\+= \(a\d+\[i, k0\] \* a\d+\[k0, j\]\)",
    "three launch axes": r"global_id\(2\)",
    "a flat index": r"\* a\d+_pitch",
    "a gather": r"\[pick\d+\[",
    "an argmin that takes the last tie": r"<= best",
    "a search": r"break",
    "a loop's else": r"^( +)for .*\n(\1 .*\n)+\1else",
    "a skipped trip": r"continue",
    "an early return": r"^ {12,}return$",
    "a while loop": r"while k",
    "a padded stencil": r"if 0 <= at",
    "a triangle": r"range\(i \+ 1",
    "sparse rows": r"range\(starts",
    "a negative step": r", -1, -2\)",
    "a recurrence in memory": r"(out\d+)\[i, k0 \+ 1\] = .*\1\[i, k0\]",
    "a record": r"kept\d+\.y \+=",
    "a local array": r"pm\.local",
    "a loop in a function": r"def walk",
    "an atomic": r"pm\.atomic",
    "bfloat16": r"bfloat16",
    "complex numbers": r"complex64",
    "a broadcast view": r"steps \(0, ",
    "overlapping inputs": r"a\d+ shares the memory",
    "overlapping outputs": r"same\d+ shares the memory",
    "a bad entry in a table": r"bad index: pick",
    "a bad bound": r"bad index: a bound",
    "a short array": r"bad index: it is one too short",
}


@dataclass(frozen=True)
class SubtractForAdd(ModulePass):
    name = "subtract-for-add"

    def apply(self, ctx, op):
        for found in [x for x in op.walk() if isinstance(x, arith.AddfOp)]:
            Rewriter.replace_op(found, arith.SubfOp(found.lhs, found.rhs))


@dataclass(frozen=True)
class ChangeIntegers(ModulePass):
    name = "change-integers"
    old: int
    new: int

    def apply(self, ctx, op):
        for found in [x for x in op.walk() if isinstance(x, arith.ConstantOp)]:
            if found.value.value.data == self.old:
                changed = arith.ConstantOp.from_int_and_width(self.new, found.result.type)
                Rewriter.replace_op(found, changed)


def with_pass(wrong):
    return lambda pipeline: pipeline.insert_after("validate", wrong)


def written(line, **options):
    """Return a nest of one work item, whose 2 by 4 array `a` takes every other number."""
    view = View(np.arange(16, dtype=np.float32), 0, (2, 4), (8, 2))
    source = f"def kernel(a):\n    i = pm.global_id()\n    {line}\n"
    return Nest(source, {"a": view}, (1,), **options)


@pytest.mark.parametrize("first", [0, 10, 20])
def test_scheduled_nests_agree_with_unscheduled_ones_and_the_debug_device(device, first):
    counts = Counter()
    for seed in range(first, first + 10):
        verdict = compare(case := generate(seed), device, schedules(seed))
        assert verdict.kind in (Kind.AGREED, Kind.FAULTED), f"seed {seed}\n{case}{verdict.detail}"
        counts[verdict.kind] += 1
    assert counts[Kind.AGREED] > counts[Kind.FAULTED]  # a kernel that faults shows no values


def test_a_seed_decides_a_nest_and_its_data():
    first, again = generate(7), generate(7)
    assert str(first) == str(again) != str(generate(8))
    for name, view in first.views.items():
        assert view.memory.tobytes() == again.views[name].memory.tobytes()


def test_the_generator_reaches_each_feature():
    texts = [str(generate(seed)) for seed in range(600)]
    missing = [
        name
        for name, pattern in FEATURES.items()
        if not any(re.search(pattern, text, re.MULTILINE) for text in texts)
    ]
    assert not missing


def test_generated_nests_expose_a_wrong_pass():
    cases = (generate(seed) for seed in range(40))
    verdicts = (compare(x, "cpu", with_pass(SubtractForAdd())) for x in cases if x.tolerances)
    caught = next(verdict for verdict in verdicts if verdict.kind is Kind.DIFFERED)
    assert caught.detail.startswith("scheduled against unscheduled: ")
    assert "debug device" not in caught.detail


def test_only_the_debug_device_is_given_a_tolerance():
    case = written("a[i, 1] = a[i, 2] + 1e-6", tolerances={"a": math.inf})
    assert "a[0, 1] is 3.99" in compare(case, "cpu", with_pass(SubtractForAdd())).detail


@pytest.mark.parametrize(("tolerance", "kind"), [(0, Kind.DIFFERED), (1e-3, Kind.AGREED)])
def test_the_debug_device_sees_what_both_pipelines_get_wrong(monkeypatch, tolerance, kind):
    monkeypatch.setattr(comparison, "unscheduled", wrong := with_pass(SubtractForAdd()))
    case = written("a[i, 1] = a[i, 2] + 1e-6", tolerances={"a": tolerance})
    assert compare(case, "cpu", wrong).kind is kind


@pytest.mark.parametrize("wrong_column", [3, 6])
def test_a_fault_that_is_lost_or_has_another_index_is_a_difference(wrong_column):
    case = written("a[i, i + 5] = 0", bad_index=BadIndex("a", 1, "it is too short"))
    assert compare(case, "cpu").kind is Kind.FAULTED
    assert compare(case, "cpu", with_pass(ChangeIntegers(5, wrong_column))).kind is Kind.DIFFERED


def test_a_fault_that_was_not_planted_is_a_difference():
    assert compare(written("a[i, i + 5] = 0"), "cpu").kind is Kind.DIFFERED


def test_a_kernel_that_does_not_compile_is_not_counted_as_agreeing():
    assert compare(written("a[i, 0] = [1]"), "cpu").kind is Kind.REFUSED


@pytest.mark.parametrize(("seeds", "status"), [("0:1", 0), ("0:0", 1)])
def test_the_runner_succeeds_only_if_it_compared_something(capsys, seeds, status):
    assert run.main(["--seeds", seeds, "--jobs", "1"]) == status
    assert "0 refused, 0 differed" in capsys.readouterr().out
