"""Nested loops take few passes, and get the types that starting each of them afresh would give."""

import runpy
import textwrap
from collections import Counter

import numpy as np
import pytest

import pumice as pm
from pumice.dialects.text import print_module
from pumice.frontend.syntax import loop_types
from pumice.frontend.syntax.loop_memory import LoopMemory
from pumice.frontend.translate import Translator
from pumice.frontend.values.control.loops import Loop
from pumice.language.captures import Captures
from pumice.language.python.source import Source
from pumice.language.signature import INT, Options, Parameter

PARAMETERS = {
    "x": pm.ArraySpec(pm.float32),
    "small": pm.ArraySpec(pm.int8),
    "bodies": pm.ArraySpec(np.dtype([("mass", "f4"), ("position", "f4", 2)])),
    "n": INT,
}


@pytest.fixture
def translate(tmp_path):
    """Gives the IR of a kernel with this body, or the text of its error."""

    def translate(body):
        header = f"import pumice as pm\ndef kernel({', '.join(PARAMETERS)}):\n"
        (path := tmp_path / "nest.py").write_text(header + textwrap.indent(body, "    "))
        kernel = runpy.run_path(str(path))["kernel"]
        arguments = {Parameter(name): spec for name, spec in PARAMETERS.items()}
        translator = Translator("kernel", Options())
        try:
            module = translator.translate(kernel, Source.of(kernel), arguments, Captures())
        except pm.CompileError as error:
            return str(error)
        return print_module(module, locations=True)

    return translate


@pytest.fixture
def passes(monkeypatch):
    """Counts how often each loop's body is translated, by the loop's place in the source."""
    counts, start = Counter(), Loop.__init__

    def counting(loop, t, *args):
        counts[t.here.line, t.here.column] += 1
        start(loop, t, *args)

    monkeypatch.setattr(Loop, "__init__", counting)
    return counts


def nest(level, depth, innermost="s0 = x[0]"):
    """`level` holds `INNER`, and its variable `s{k}` takes the inner level's `s{j}`."""
    text = innermost
    for j in range(depth):
        own = level.format(k=j + 1, j=j)
        margin = next(x for x in own.splitlines() if "INNER" in x).removesuffix("INNER")
        text = own.replace(margin + "INNER", textwrap.indent(text, margin))
    return f"{text}\nx[0] = 0\n"


LEVELS = {
    "for": "s{k} = 0.0\nfor i in range(n):\n    INNER\n    s{k} += s{j}",
    "while": "s{k} = 0\nwhile s{k} < n:\n    INNER\n    s{k} += s{j}",
    "break": (
        "s{k} = 0\nfor i in range(n):\n    INNER\n    s{k} += s{j}\n    if x[i]:\n        break"
    ),
    "two steps": (
        "s{k} = t{k} = 0\nfor i in range(n):\n    INNER\n    s{k} = t{k}\n    t{k} += s{j}"
    ),
    "vectors": (
        "v{k} = pm.vec(0, 0)\nfor i in range(n):\n    INNER\n    v{k} = v{k} + s{j}\ns{k} = v{k}.x"
    ),
    "records": (
        "r{k} = bodies[0]\nfor i in range(n):\n    INNER\n    r{k}.mass += s{j}\n"
        "bodies[0] = r{k}\ns{k} = r{k}.mass"
    ),
    "tiles": (
        "t{k} = 0.0\nfor i in range(n):\n    INNER\n    t{k} += pm.tile.load(x, i, 8) * s{j}\n"
        "s{k} = pm.tile.sum(t{k})"
    ),
    "views": (
        "a{k} = pm.local(4, pm.float32)\nfor i in range(n):\n    INNER\n    a{k}[0] = s{j}\n"
        "    a{k} = a{k}[1:]\ns{k} = a{k}[0]"
    ),
}
CALLS = {
    "calls": "t = 0.0\nfor i in range(n):\n    t += f{j}(y)\nreturn t",
    "generators": "return sum(f{j}(z) * y for _, z in enumerate(x))",
}


def program(name, depth):
    if name in LEVELS:
        return nest(LEVELS[name], depth)
    body = textwrap.indent(CALLS[name], "    ")
    functions = (f"def f{j + 1}(y):\n{body.format(j=j)}\n" for j in range(depth))
    return f"f0 = lambda y: y\n{''.join(functions)}x[0] = f{depth}(x[0])"


@pytest.mark.parametrize("name", [*LEVELS, *CALLS])
def test_the_passes_over_a_body_grow_only_with_its_depth(translate, passes, name):
    assert "kernel.func" in translate(program(name, depth := 8))
    widenings = 2 if name == "two steps" else 1
    assert len(passes) == depth
    assert max(passes.values()) <= 1 + widenings * depth


@pytest.mark.parametrize("start", ["0", "0.0"])
@pytest.mark.parametrize("term", ["x[i]", "2 * x[i] * x[n] - n"])
def test_a_plain_sum_takes_one_pass(translate, passes, start, term):
    loops = nest("for i in range(n):\n    INNER", 4, f"if x[i] > 0:\n    total += {term}")
    assert "kernel.func" in translate(f"total = {start}\n{loops}x[0] = total")
    assert list(passes.values()) == [1] * 4


TRAPS = {
    "a wider input gives a narrower total": """
        scale = 1.0
        for i in range(n):
            total = 0
            for k in range(n):
                total += scale * small[k]
            x[i] = total
            scale = x[i]""",
    "the same, through a closure": """
        scale = 1.0
        term = lambda k: scale * small[k]
        for i in range(n):
            x[i] = sum(term(k) for k in range(n))
            scale = x[i]""",
    "unrolled copies differ in what no type shows": """
        outer = 0
        for i in range(n):
            for length in (2, 3):
                stop, v = i + length, 0
                for k in range(n):
                    v = v + pm.vec(x[i:stop])
                outer += v.x""",
    "an update is never reached": """
        total = 0.0
        for i in range(n):
            if False:
                total += x[i]
        x[0] = total""",
    "a total is read": """
        total, other = 0.0, 0
        for i in range(n):
            other += total * small[i]
            total += x[i]
        x[0] = other""",
    "a narrow total": """
        total = 0
        for i in range(n):
            for k in range(n):
                total += small[k]""",
    "a caller holds the vector that comes round": """
        def bump(v):
            v.x += 1
            return v
        outer = 0
        for i in range(n):
            v, w = pm.vec(0, 0), pm.vec(x[0], x[1])
            for k in range(n):
                v = w
            if not isinstance(outer, int):  # only in the second pass
                x[0] = bump(v).x + w.x
            outer += x[i]""",
}
REFUSED = ("a narrow total", "a caller holds the vector that comes round")


@pytest.mark.parametrize("name", [*LEVELS, *CALLS, *TRAPS])
def test_the_shortcuts_change_neither_the_ir_nor_an_error(translate, monkeypatch, name):
    body = textwrap.dedent(TRAPS[name]) if name in TRAPS else program(name, 3)
    with_shortcuts = translate(body)
    monkeypatch.setattr(LoopMemory, "recall", lambda *_: None)
    monkeypatch.setattr(loop_types, "predict_types", lambda *_: {})
    assert with_shortcuts == translate(body)
    assert ("kernel.func" not in with_shortcuts) == (name in REFUSED)
