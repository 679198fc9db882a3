"""The terminal's form. A comment `# pass: words` in a kernel is a remark that its line must get."""

import inspect
import math
import re

import numpy as np
import pytest

import pumice as pm
from pumice import ir

V, M = pm.ArraySpec(pm.float32, 1), pm.ArraySpec(pm.float32, 2)
INDICES, DOUBLES = pm.ArraySpec(pm.int32, 1), pm.ArraySpec(pm.float64, 1)
CASES = {}


@pm.struct
class Point:
    x: pm.float32
    y: pm.float32
    z: pm.float32


def case(passes, *arguments, **options):
    """The named passes must say what the comments do, and nothing more."""

    def register(function):
        CASES[function.__name__] = function, passes.split(), arguments, options
        return function

    return register


SLOW = "describe-accesses warn-float64"


@case(f"widen {SLOW}", V, V)
def widened(y, x):  # widen: widened to 4 items a thread, with accesses of up to 16 bytes
    y[pm.global_id()] = x[pm.global_id()] * 2.0


@case("widen", np.zeros(99, np.float32)[1:])
def unaligned(y):  # widen: the arrays are not aligned
    y[pm.global_id()] = 1


@case("widen", V, 30)
def loops(y, n):
    for _ in range(n):  # widen: not widened, since this loop
        y[pm.global_id()] *= 2


@case("widen", V, block=64)
def by_blocks(y):  # widen: only a launch with `over`
    y[pm.global_id()] = 0


@case("remove-checks", V, M, INDICES)
def gathers(y, x, j):
    i = pm.global_id()
    k = j[i]
    y[i] = x[i, k]  # remove-checks: the index into `x` along axis 1 is still checked


@case("remove-checks", V, INDICES)
def guarded(y, j):  # remove-checks: no index check remains
    k = j[pm.global_id()]
    if 0 <= k < len(y):
        y[k] = 1


@case("warn-float64", V)
def divides(y):
    i = pm.global_id()
    angle = i / 7  # warn-float64: float64 comes in here, from an integer
    y[i] = math.sin(angle)


@case("warn-float64", V, DOUBLES)
def reads_doubles(y, x):
    i = pm.global_id()
    square = x[i] * x[i]  # warn-float64: from an array
    y[i] = square * square


@case(SLOW, V, M)
def column(y, x):
    i = pm.global_id()
    first = x[i, 0]  # describe-accesses: reads of `x` are strided, and use 4 of every 32 bytes
    y[i] = first + x[0, i]


@case(SLOW, V, pm.ArraySpec(Point, 1))
def whole_records(y, points):
    p = points[pm.global_id()]
    y[pm.global_id()] = p.x + p.y + p.z


@case(SLOW, V, V, INDICES)
def broadcast_reversed_and_unknown(y, x, j):
    i = pm.global_id()
    y[i] = x[0] + x[len(x) - 1 - i] + x[j[i]] + x[i // 4]


@case(SLOW, V, block=32)
def banks(y):
    square, padded = pm.shared((32, 32), pm.float32), pm.shared((32, 33), pm.float32)
    t = pm.thread_idx.x
    square[t, 0] = y[t]  # describe-accesses: writes to `square` meet in a bank, and take 32 turns
    padded[t, 0] = y[t]
    pm.barrier()
    y[t] = square[0, t] + padded[t, 1] + square[3, 3]


@case(SLOW, DOUBLES, block=32)
def wide_shared_elements(y):
    tile, t = pm.shared(32, pm.float64), pm.thread_idx.x
    tile[t] = y[t]
    pm.barrier()
    y[t] = tile[31 - t]


@case("aggregate-atomics", V, V)
def totals(total, x):
    pm.atomic.add(total, 0, x[pm.global_id()])  # aggregate-atomics: in a register


@case("aggregate-atomics", INDICES, INDICES)
def tickets(counter, out):
    out[pm.global_id()] = pm.atomic.add(counter, 0, 1)


@pytest.mark.parametrize("name", CASES)
def test_remarks_are_at_their_lines_and_nowhere_else(name):
    function, passes, arguments, options = CASES[name]
    report = repr(pm.kernel(function).compile(*arguments, **options).explain())
    said = re.findall(r"test_report\.py:(\d+):\d+: remark: (.*) \[(.*)\]", report)
    said = {(int(line), code): message for line, message, code in said if code in passes}
    lines, first = inspect.getsourcelines(function)
    comments = [(n, re.search(r"# (\S+): (.*)", text)) for n, text in enumerate(lines, first)]
    expected = {(n, found[1]): found[2] for n, found in comments if found}
    assert said.keys() == expected.keys()
    assert all(words in said[key] for key, words in expected.items()), said


def test_a_warning_is_in_the_report():
    assert "warning: this computes in float64" in repr(pm.kernel(divides).compile(V).explain())


@pytest.mark.parametrize("target", ["cuda", "cpu"])
def test_every_pass_has_its_time_and_says_if_it_changed_the_ir(target):
    compiled = pm.kernel(widened).compile(V, V, target=target)
    *rows, total = re.findall(r"^  (\S.*?) +(\d+\.\d\d) ms  (.*)", repr(compiled.explain()), re.M)
    assert [name for name, _, _ in rows] == list(ir.pipeline(target).names)
    stages = [text for _, text in compiled.stages]
    changes = [x != y for x, y in zip([stages[0], *stages], stages, strict=False)]
    assert [x for _, _, x in rows] == ["changed" if x else "-" for x in changes]
    assert total[2] == f"{sum(changes)} changed the IR"
    assert float(total[1]) == pytest.approx(sum(float(x) for _, x, _ in rows), abs=0.3)


def test_the_heading_has_the_launch_and_the_resources():
    compiled = pm.kernel(banks).compile(V, target="cuda:sm_80", block=(32, 1, 2))
    title, resources = repr(compiled.explain()).splitlines()[:2]
    assert title == "banks for cuda:sm_80, in blocks of 32x1x2"
    assert resources.startswith(f"{compiled.registers} registers, 0 bytes spilled, 8,320 bytes of")
