"""Generated kernels mean the same on each device as in Python. `run.py` tries many more."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache

import comparison
import numpy as np
import pytest
import run
from cases import Case, View
from comparison import MAX_REFUSED, NOT_PYTHONS, Kind, compare
from programs import generate
from shrinking import shrink
from xdsl.dialects import arith
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from pumice import ir
from pumice.dialects import kernel
from pumice.language.signature import LANES

FEATURES = [
    r"pm\.barrier",
    r"complex\d*\(",
    r"pm\.vec\(",
    r"pm\.length",
    r"class R[\s\S]*\[i(, j)?\]\.m\d+\.m",  # a nested record in global memory
    r"pm\.local\(2, R",
    r"pm\.atomic\.m(in|ax)\(table.* \+ 0\)",  # on floats
    *(r"state\d", r"self\.m\d", r"super\(", "@pm.kernel", "@decorator", "nonlocal", "yield"),
    *("match ", r"sorted\(", r"E\d+\.", "ndindex", r"g\d+\[:, ", r"vectors\d", r"\.reshape"),
    *(r"\.view\(", r"answers\d"),
]


@cache
def chosen_seeds():
    """Kernels are slow to compile, so take few: each has most new features for its length."""
    sources = {seed: generate(seed).source for seed in range(400)}
    features = {seed: {x for x in FEATURES if re.search(x, text)} for seed, text in sources.items()}
    chosen, missing = [], set(FEATURES)
    while missing:
        seed = max(sources, key=lambda k: len(features[k] & missing) / len(sources[k]))
        assert features[seed] & missing, f"no kernel has {missing}"
        chosen.append(seed)
        missing -= features[seed]
    return chosen


@dataclass(frozen=True)
class ForgetSigns(ModulePass):
    name = "forget-signs"

    def apply(self, ctx, op):
        for found in [x for x in op.walk() if isinstance(x, arith.ExtSIOp)]:
            Rewriter.replace_op(found, arith.ExtUIOp(found.input, found.result.type))


@dataclass(frozen=True)
class ForgetAsserts(ModulePass):
    name = "forget-asserts"

    def apply(self, ctx, op):
        for found in [x for x in op.walk() if isinstance(x, kernel.AssertOp)]:
            Rewriter.erase_op(found)


def planting(wrong):
    return lambda pipeline: pipeline.insert_after("validate", wrong)


def written(*lines):
    source = "def kernel(a):\n" + "".join(f"    {line}\n" for line in lines)
    return Case(source, {"a": View(np.array([-1, 2], np.int8), (slice(0, None, 1),))}, (1,))


def test_generated_kernels_agree_with_the_debug_device(device):
    counts, seeds = Counter(), sorted(chosen_seeds())
    for seed in seeds:
        verdict = compare(case := replace(generate(seed), lanes=LANES[-1 - seed % 6]), device)
        assert verdict.kind is not Kind.DIFFERED, f"seed {seed}\n{case}{verdict.detail}"
        counts[verdict.kind] += 1
    assert counts[Kind.REFUSED] <= MAX_REFUSED * len(seeds)
    assert counts[Kind.AGREED] >= 0.75 * len(seeds)  # a kernel that faults shows no values


def test_a_seed_decides_a_kernel_and_its_data():
    first, again = generate(7), generate(7)
    assert str(first) == str(again) != str(generate(8))
    for x, y in zip(first.arguments.values(), again.arguments.values(), strict=True):
        assert not isinstance(x, View) or x.memory.tobytes() == y.memory.tobytes()


def test_generated_kernels_expose_a_wrong_pass():
    verdicts = (compare(generate(seed), "cpu", planting(ForgetSigns())) for seed in range(40))
    caught = next(verdict for verdict in verdicts if verdict.kind is Kind.DIFFERED)
    assert caught.detail.startswith("optimised: the memory of")
    assert "unoptimised" not in caught.detail


def test_a_pass_that_no_pipeline_has_is_not_skipped(monkeypatch):
    monkeypatch.setattr(comparison, "OPTIMISING_PASSES", ("fold", "renamed"))
    with pytest.raises(ValueError, match="renamed"):
        comparison.unoptimised(ir.pipeline("cpu"))


def test_a_difference_inside_a_record_is_seen():
    dtype = np.dtype([("small", "i1"), ("inner", [("z", "c8", 2)])], align=True)
    memory = np.array([(-1, ([0, 0],))], dtype)
    source = "def kernel(a):\n    a[0].inner.z[1] = complex(0, pm.int32(a[0].small) >> 8)\n"
    case = Case(source, {"a": View(memory, (slice(0, None, 1),))}, (1,))
    assert compare(case, "cpu", planting(ForgetSigns())).detail.startswith("optimised: the memory")


def test_a_lost_fault_is_a_difference():
    case = written("assert a[0] > 0")
    assert compare(case, "cpu").kind is Kind.FAULTED
    assert compare(case, "cpu", planting(ForgetAsserts())).kind is Kind.DIFFERED


def test_a_fault_that_contradicts_python_is_a_difference_though_the_devices_agree():
    assert compare(written(f"assert a[0] > 0, {NOT_PYTHONS!r}"), "cpu").kind is Kind.DIFFERED


def test_a_kernel_that_does_not_compile_is_not_counted_as_agreeing():
    assert compare(written("a[0] = unknown"), "cpu").kind is Kind.REFUSED


def test_shrinking_keeps_only_what_goes_wrong():
    def goes_wrong(case):
        return compare(case, "cpu", planting(ForgetSigns())).kind is Kind.DIFFERED

    case = written("x = a[1] * 3", "if a[1] > 0:", "    a[1] = (pm.int32(a[0]) >> 8) + 1")
    assert shrink(case, goes_wrong).source == written("a[1] = pm.int32(a[0]) >> 8").source


def test_shrinking_keeps_a_method_and_its_state_whole():
    def goes_wrong(case):
        verdict = compare(case, "cpu", planting(ForgetSigns()), is_quick=True)
        return verdict.kind is Kind.DIFFERED

    source = """\
class Simulation:
    def unused(self):
        return 1
    @jit
    def kernel(self):
        self.state["a"][1] = pm.int32(self.state["a"][0]) >> 8
instance = Simulation()
kernel = instance.kernel
instance.state = dict(a=a)
"""
    smaller = shrink(replace(written(), source=source), goes_wrong)
    assert "unused" not in smaller.source and goes_wrong(smaller)


@pytest.mark.parametrize(("count", "status"), [(1, 0), (0, 1)])
def test_the_runner_succeeds_only_if_it_compared_something(capsys, count, status):
    assert run.main(["--count", str(count), "--processes", "1"]) == status
    assert f": {count} agreed" in capsys.readouterr().out
