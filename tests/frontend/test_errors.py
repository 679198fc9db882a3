"""Python that a kernel cannot hold is a `CompileError` with a code, at its line."""

import runpy
import sys
import textwrap
import traceback

import pytest

import pumice as pm

PRELUDE = """\
import math
import numpy as np
import pumice as pm

LIST, TABLE = [1, 2], pm.constant(np.ones(2))

@pm.kernel
def other(x):
    pass

@pm.kernel
def kernel(x, n, u, byte, half):
"""
ARGUMENTS = [pm.ArraySpec(t, 1) for t in (pm.float32, pm.int32, pm.uint64, pm.uint8, pm.bfloat16)]

# The body of a kernel. Where it has several lines, `#!` marks the one at fault.
BODIES = {
    "unsupported-syntax": [
        "y = {x[0], 2}",
        "del x[0]",
        "import os",
        "global LIST",
        "raise",
        "class Inner: pass",
        "async def inner(): pass",
        "try:  #!\n    pass\nfinally:\n    pass",
        "with x:  #!\n    pass",
        "match n[0]:  #!\n    case {**rest}: pass",
        "math.pi = 3",
    ],
    "type": [
        "x[0.5] = 1",
        "x[n[0] / 2] = 1",
        "x[True] = 1",
        "x[0] = 'text'",
        "x[0] = None",
        "x[0] = x[0] << 1",
        "x[0] = ~x[0]",
        "x[0] = -(x[0] > 0)",
        "x[0] = x[0][0]",
        "x[0] = len(x[0])",
        "x[0] = min(())",
        "x[0] = pm.popcount(x[0])",
        "x[0] = pm.bitcast(x[0], pm.int64)",
        "x[0] = pm.atomic.add(byte, 0, 1)",
        "y = x + 1",
        "y = pm.local(4, 'text')",
        "y = pm.local(4, (x[0], 1))",
        "a, b = 1, 2, 3",
        "a, b = x[0]",
        "if x: pass",
        "for i in 3: pass",
        "for i in range(x[0]): pass",
        "t = (1, 2)\nt[0] = 3  #!",
        "x[0] = n[0] is n[1]",
        "x[0] = n[0] in 3",
        "x[0] = (1, 2) < 3",
        "x[0] = min(pm.vec(1, 2), pm.vec(x[0], 1)).x",
        "pm.atomic.add(pm.vec(1, 2), 0, 1)",
    ],
    "unsupported-call": [
        "x[0] = hash(x[0])",
        "x[0] = np.median(x)",
        "x[0] = math.factorial(n[0])",
        "x[0] = math.factorial(-1)",
        "x[0] = x[0](1)",
        "x[0] = x(1)",
        "other.over(1)(x)",
    ],
    "arguments": [
        "x[0] = math.sin()",
        "x[0] = abs(1, 2)",
        "x[0] = np.add(1, 2, out=x)",
        "x[0] = (lambda a: a)(1, 2)",
        "for i in range(1, 2, 3, 4): pass",
        "pm.barrier(1)",
    ],
    "unbound": [
        "if n[0]:\n    y = 1\nx[0] = y  #!",
        "for i in range(n[0]):\n    pass\nx[0] = i  #!",
        "while n[0]:\n    y = 1\nx[0] = y  #!",
        "for i in range(3):\n    x[i] = y  #!\n    y = 1",
        "for i in range(3):\n    if n[i]: break\n    y = 1\nx[0] = y  #!",
        "for i in range(3):\n    if n[i]: continue\n    y = 1\nx[0] = y  #!",
        "for i in (0, 1):\n    if n[i]: break\n    y = 1\nx[0] = y  #!",
        "n[0] and (y := 1)\nx[0] = y  #!",
        "y += 1",
    ],
    "merge": [
        "a = pm.local((2, 2), int)\ny = a[0] if n[0] else a  #!\ny[0] = 1",
        "y = pm.vec(1, 2) if n[0] else pm.mat((1, 2), (3, 4))",
        "y = x if n[0] else n  #!\ny[0] = 1",
        "y = 1\nif n[0]:  #!\n    y = None\nx[0] = y",
        "t = ()\nfor i in range(n[0]):  #!\n    t = (*t, i)",
    ],
    "mixed-signs": [
        "x[0] = u[0] + n[0]",
        "x[0] = u[0] if x[0] else n[0]",
        "x[0] = min(u[0], n[0])",
    ],
    "integer-range": ["x[0] = byte[0] + 300", "x[0] = u[0] * -1", "x[0] = n[0] & 0xFFFFFFFF"],
    "narrow-accumulator": [
        "x[0] = sum(pm.vec(y, y) for y in half).x",
        "x[0] = sum(pm.vec(half[k], 1) for k in (0, 1)).x",
        "total = 0.0\nfor i in range(4096):  #!\n    total += half[i]\nx[0] = total",
        "total = 0\nfor y in byte:  #!\n    if y: total = total + y\nx[0] = total",
        "total = 1\nwhile n[0]:  #!\n    total *= half[0]\nx[0] = total",
        "s = 0\nfor i in range(9):\n    for y in byte: s += y  #!\nx[0] = s",
        "s = 0.0\nfor y in half:  #!\n    s = pm.fma(y, y, s)\nx[0] = s",
    ],
    "attribute": ["x[0] = x.nothing", "x[0] = math.nothing", "x[0] = pm.thread_idx.w"],
    "unknown-name": ["x[0] = nothing"],
    "captured-mutable": ["x[0] = LIST[0]"],
    "not-constant": [
        "y = pm.local(n[0], pm.int32)",
        "x[0] = pm.global_id(n[0])",
        "x[0] = (abs, int)[n[0]](1)",
        "a, *b = x",
        "y = pm.vec(x[1:])",
        "y = pm.vec(x[n[0] : n[1] + 2])",
    ],
    "recursion": ["def f(k):\n    return f(k)  #!\nf(1)"],
    "kernel-return": ["return 1"],
    "range-step": ["for i in range(0, 4, 0): pass"],
    "index-out-of-range": ["x[0] = (1, 2)[2]", "x[0] = TABLE[2]", "x[0] = TABLE[-3]"],
    "rank": ["x[0, 0] = 1"],
    "constant-write": ["TABLE[0] = 1"],
    "shape": ["y = pm.local(0, pm.int32)", "y = pm.shared((2, -1), pm.int32)"],
    "too-large": [
        "x[0] = 2**2**40",
        "x[0] = 1 << 2**40",
        "x[0] = pow(2, 2**20)",
        "y = (*range(9999),)",
    ],
    "divergent-barrier": [
        "if n[pm.thread_idx.x]:\n    pm.barrier()  #!",
        "for i in range(n[pm.thread_idx.x]):\n    pm.barrier()  #!",
        "if n[pm.thread_idx.x]:\n    return\npm.barrier()  #!",
        "if pm.thread_idx.x < 3:\n    pm.barrier()  #!",
        "for i in range(pm.thread_idx.x):\n    pm.barrier()  #!",
        "if pm.thread_idx.x < 3:\n    return\npm.barrier()  #!",
        "for i in range(4):\n    pm.barrier()  #!\n    if pm.thread_idx.x == i: break",
    ],
}


@pytest.fixture
def refusal(tmp_path):
    """The error from compiling a kernel with this body."""

    def compile_body(body):
        path = tmp_path / "kernel.py"
        path.write_text(PRELUDE + textwrap.indent(body, "    ") + "\n")
        kernel = runpy.run_path(str(path))["kernel"]
        with pytest.raises(pm.CompileError) as caught:
            kernel.compile(*ARGUMENTS, target="cpu", block=32)
        return caught.value

    return compile_body


@pytest.mark.parametrize(("code", "body"), [(k, x) for k in BODIES for x in BODIES[k]])
def test_a_mistake_has_its_code_and_its_line(refusal, code, body):
    line = PRELUDE.count("\n") + 1 + body[: max(body.find("#!"), 0)].count("\n")
    assert [(x.code, x.line) for x in refusal(body).diagnostics] == [(code, line)]


@pytest.mark.parametrize("condition", ["n[0]", "0"])
def test_a_name_bound_in_one_branch_is_named(refusal, condition):
    (diagnostic,) = refusal(f"if {condition}:\n    gain = 1\nx[0] = gain").diagnostics
    assert "`gain`" in diagnostic.message


def test_an_error_shows_the_place_the_call_and_the_remedy(refusal):
    lines = str(refusal("def f(größe):\n    return größe + u[0]\nf(n[0])")).splitlines()
    assert lines[0].endswith(
        ":14:16: error: no integer type holds both int32 and uint64 [mixed-signs]"
    )
    assert lines[1:3] == ["   14 |         return größe + u[0]", "      |" + " " * 16 + "^" * 12]
    assert lines[3].endswith("kernel.py:15:5: note: called from here")
    assert lines[4].startswith("help: cast one side")


def test_an_error_s_traceback_leaves_out_the_walk_to_its_line(refusal):
    error = refusal("for i in range(3):\n    if n[i]:\n        x[i] = [1]")
    files = [x.filename for x in traceback.extract_tb(error.__traceback__)]
    ours = [x.rpartition("/")[2] for x in files if "/pumice/frontend/" in x]
    assert ours == ["growth.py", "translate.py"]


def test_a_very_long_expression_is_refused_without_a_traceback(refusal):
    terms = ["x[1]"] * (sys.getrecursionlimit() * 3 // 5)  # which some libraries raise
    (diagnostic,) = refusal("x[0] = " + " + ".join(terms)).diagnostics
    assert diagnostic.code == "too-deep"


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("for i in 3: pass", "loop over an `int`"),
        ("for i in 0.5: pass", "loop over a `float`"),
        ("TABLE[0] = 1", "writes to `TABLE`"),
        ("x[0] = np.median(x)", "cannot call `np.median`"),
        ("x[0] = len(n[0])", "int32 has no length"),
        ("a, b = n[0]", "cannot be unpacked"),
        ("a = pm.local((2, 4), pm.int32)\na[0] = a[1, :2]", "2 items do not fill"),
        ("a = pm.local((2, 4), pm.int32)\na[0, :] = a[1]", "one element at a time"),
        ("x[1:] = x[:-1]", "one element at a time"),
    ],
)
def test_a_message_says_what_is_wrong(refusal, body, words):
    assert words in refusal(body).diagnostics[0].message


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("x[0] = pm.array.sum(x)", "`np.sum`"),
        ("a = np.empty(3)", "pm.local"),
        ("a = pm.zeros(3)", "pm.local"),
        ("x[0] = pm.array.sqrt(x[0])", "use NumPy's"),
        ("a = np.linalg.eig(np.eye(2))", "np.linalg.eigh"),
        ("a = x.astype(pm.int32)", "a[i].astype"),
        ("i, j = pm.global_id()", "pm.global_ids()"),
        ("a = x[1:] - x[:-1]", "a row is a vector only if"),
        ("a = pm.local((2, 4), pm.int32)\nb = a[0] - a[1]", "a row is a vector only if"),
    ],
)
def test_a_habit_from_numpy_is_told_what_to_write(refusal, body, words):
    assert words in refusal(body).diagnostics[0].help


def test_a_nest_of_unrolled_loops_is_refused_before_it_is_written(refusal):
    body = "t = (*range(1000),)\nfor i in t:\n    for j in t:\n        x[i] += j"
    assert "would unroll 1000000 trips" in refusal(body).diagnostics[0].message


def test_work_that_writes_no_operations_has_a_limit_too(refusal, monkeypatch):
    monkeypatch.setattr("pumice.frontend.values.trace.MAX_OPERATIONS", 1000)
    doubling = "".join(f"def f{k + 1}(): f{k}(); f{k}()\n" for k in range(30))
    assert refusal(f"def f0(): pass\n{doubling}f30()").diagnostics[0].code == "too-large"


def test_an_array_with_no_axes_is_told_how_to_be_read():
    @pm.kernel
    def scale(x, total):
        x[0] /= total

    @pm.kernel
    def store(x, total):
        x[0] = total

    for kernel in (scale, store):
        with pytest.raises(pm.CompileError, match=r"`a\[\(\)\]`"):
            kernel.compile(pm.ArraySpec(pm.float32, 1), pm.ArraySpec(pm.float32, 0), target="cpu")


@pytest.mark.parametrize("name", ["sin", "sum", "zeros"])
def test_a_function_of_whole_arrays_is_refused_by_name(refusal, name):
    (diagnostic,) = refusal(f"x[0] = pm.array.{name}(x)").diagnostics
    assert diagnostic.message == f"`{name}` is for whole arrays, outside a kernel"
