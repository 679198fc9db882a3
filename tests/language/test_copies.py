"""Reading a record copies it, so a change that is not stored or returned is a mistake."""

import runpy
import textwrap

import numpy as np
import pytest

import pumice as pm
from pumice import ir

PRELUDE = """\
import pumice as pm

VERBOSE = False

@pm.struct
class Point:
    v: pm.vec[pm.float32, 3]
    m: pm.mat[pm.float32, 2, 2]

@pm.struct
class Item:
    p: Point
    n: pm.int32
    length: pm.int32

def keep(out, x):
    out[0] = x
    return 0

def both(r):
    r.n, r.length = 1, 2
    return r

def put(q, k, r):
    q[k] = r

@pm.kernel
def kernel(q, out, k):
    r, v, m = q[0], q[0].p.v, q[0].p.m
"""

LOST = [
    "v += 1  #!",
    "for _ in range(k):\n    v *= 2  #!",
    "for row in m:\n    row += 1  #!",
    "def bump(w):\n    w += 1  #!\nbump(v)\nq[0].p.v = v",
    "for _ in range(k):\n    r.n += 1  #!",
    "for _ in (1, 2):\n    r.n += 1  #!",
    "while out[0]:\n    r.n = max(r.n, k)  #!",
    "for _ in range(k):\n    more = r.n + 1\n    r.n = more  #!",
    "r.n = 1  #!\nout[0] = r.length",
    "r['n'] = 1  #!\nout[0] = r.p.v.x",
    "r.p.v.x = 1  #!\nout[0] = r.p.v[1]",
    "r.p.v[k] = 1  #!\nout[0] = r.p.m[k, 0]",
    "m[0, 1] = 1  #!\nout[0] = m[0][0]",
    "r.n = 1  #!\nr = q[1]\nq[0] = r",
    "r.n = 1  #!\nout[0] = sum(r.n for r in q)",
    "for r in q:\n    out[0] = r.n\n    r.n = 1  #!",
    "if k:\n    r.n = 1  #!\n    return\nq[0] = r",
]

# Python would have changed the array, whatever is then read.
NOT_STORED = [
    "for r in q:\n    r.n += 2  #!\n    out[0] += r.n",
    "for j, r in enumerate(q):\n    r.n = j  #!\n    print(r)",
    "v /= 2  #!\nout[0] = v.length()",
    "v[0] = 1  #!\nq[1].p.v = v * 2",
    "q[0].p.v = v * 2\nv[0] = 1  #!\nout[0] = v.x",
    "v += 1  #!\nq[0].p.v.x = v.x",
    "v[k] = 1  #!\nq[0].p.v[0] = v[0]",
    "r.n = 1  #!\nq[0].length = r.n",
    "r.n = 1  #!\nq[0].n += r.n",
    "for _ in range(k):\n    s = q[0]\n    s.n += 1  #!\n    out[0] = s.n\nq[0].n = 0",
    "s = q[k - 1]\ns.n = 1  #!\nq[k - 2].n = s.n",
    "s = q[0] if k else q[1]\ns.n = 1  #!\nq[0].n = s.n",
    "for j in (0, 1):\n    s = q[j]\n    s.n = 1  #!\n    q[0].n = s.n",
    "r.n = 1  #!\nq[0].p = r.p",
    "r.p.v.x = 1  #!\nq[0].p.m = r.p.m\nout[0] = r.p.v.x",
    "s = q[0] if k else q[1].copy()\ns.n = 1  #!\nout[0] = s.n",
    "for j in range(k):\n    r = q[j]\nr.n = 1  #!\nout[0] = r.n",
    "row = m[k - 1]\nrow[0] = 1  #!\nout[0] = row[0]",
    "w = m.T\nw[1, 0] = 1  #!\nout[0] = w[1, 0]",
    "w = m.T[0]\nw[1] = 1  #!\nout[0] = w[1]",
    "w = m[:, 0]\nw += 1  #!\nout[0] = w[0]",
    "w = r.p.v[1:]\nw[0] = 1  #!\nout[0] = w[0]",
    "def get():\n    return q[0], 1\ns, _ = get()\ns.n = 1  #!\nout[0] = s.n",
    "def bumped(s):\n    s.n += 1  #!\n    return s.n\nout[0] = bumped(r)",
    "r.n = 1  #!\nout[0] = (lambda s: s)(r).n",
    "r.n = 1  #!\nif VERBOSE:\n    q[0] = r",
    "def bump(w):\n    w += 1  #!\nw = v.copy()\nbump(w)\nout[0] = w.x",
]

BUMPED = "def bumped(s):\n    s.n += 1  #!\n    return s, s.n\n"

# The function returns its change, to a caller that drops it.
DROPPED = [
    "bumped(q[0])",
    "for s in q:\n    bumped(s)",
    "s, out[0] = bumped(q[0])",
    "r, a = bumped(r)\nr, b = bumped(r)\nout[0] = a + b",
    "(lambda s: bumped(s))(q[0])",
    "q[1], _ = bumped(q[1])\nbumped(q[0])",
]

# Each leaves 1 in `out[0]`.
KEPT = [
    "r.n = 1\nput(q, 1, r)\nout[0] = q[1].n",
    "r.n = 1\ns = r\nq[0], out[0] = s, s.n",
    "r.n = 1\nq[0] = r if k else q[1]\nout[0] = q[0].n",
    "r.p.v.x = 1\nq[1].p.v = r.p.v\nout[0] = q[1].p.v.x",
    "v += 1\nr.p.v = v\nq[0] = r\nout[0] = q[0].p.v.y",
    "v += 1\nq[0].p = Point(v, m)\nout[0] = q[0].p.v.y",
    "for j in range(k):\n    q[j] = r\n    r.n += 1\nout[0] = q[1].n",
    "v = v + 0\nv[0] = 1\nout[0] = v.x",
    "s = q[0].copy()\ns.n = 2\nout[0] = 1 + q[0].n",
    "w = q[0].p.v.copy()\nw += 1\nout[0] = w.x + q[0].p.v.x + k.copy() - 2",
    "s = r.copy()\ns.n = 1\nout[0] = s.copy().n",
    "out[0] = both(r).n",
    "s = both(r)\nout[0] = s.n",
    "both(q[0].copy())\nout[0] = 1",
    "r = both(r)\n(lambda s: s)(r)\nq[0] = r\nout[0] = q[0].n",
    "def step(j):\n    q[j] = s = both(q[j])\n    return s\nstep(0)\nout[0] = q[0].n",
    # What Python would have changed is written afterwards.
    "r.n += 1\nq[0].n = r.n\nout[0] = q[0].n",
    "v += 2\nv = v * 0.5\nq[0].p.v = v\nout[0] = q[0].p.v.y",
    "r.n += 1\nif k:\n    q[0].n = r.n\nout[0] = 1",
    "v[1] = 1\nq[0].p.v.y = v.y\nout[0] = q[0].p.v.y",
    "m[k - 1, 0] = 2\nq[0].p.m = m / 2\nout[0] = q[0].p.m[1, 0]",
    "r.n = 1\nq[0] = Item(r.p, r.n, r.length)\nout[0] = q[0].n",
    "s = q[k - 1]\nfor _ in range(k):\n    s.n += 1\nq[k - 1].n = s.n - 1\nout[0] = q[1].n",
    "for j in range(k):\n    s = q[j]\n    s.n += 1\n    q[j].n = s.n\nout[0] = q[1].n",
    "def draw(s):\n    s.n += 1\n    return s.n\nq[0].n = draw(q[0])\nout[0] = q[0].n",
    "def draw(s):\n    s.n += 1\n    return s\nq[0].n = draw(r).n\nout[0] = q[0].n",
    "m[0, 1] = 1\nq[0].p.m = m.T\nout[0] = q[0].p.m[1, 0]",
]

# So does each of these, on values that were taken with `.copy()`.
USED = [
    "v += 1\nout[0] = v.y",
    "r.n = 1\nq[0] = r\nout[0] = q[0].n",
    "r.p.v.x = 1\nout[0] = r.p.v[0]",
    "r.p.v[k] = 1\nout[0] = r['p'].v.z",
    "v[2] = 1\nout[0] = v[-1]",
    "v[1] = 1\nout[0] = v[1:][0]",
    "v[1] = 1\nout[0] = v.length()",
    "m[0, 1] = 1\nout[0] = m.T[1, 0]",
    "m[0, 1] = 1\nout[0] = m[:, 1][0]",
    "for _ in range(k):\n    out[0] = r.n\n    r.n += 1",
    "for _ in range(k):\n    r.length = r.n\n    r.n += 1\nout[0] = r.length",
    "while r.n < k:\n    out[0] = _ = 1\n    r.n += 1",
    "for _ in range(k):\n    r.n = 1\n    break\nout[0] = r.n",
    "r.n = 1\nunused = keep(out, r.n)",
    "r.n = 1\nunused = (n := r.n)\nout[0] = n",
    "r.n = 1\nrest = out[r.n - 1 :]\nrest[0] = 1",
    "get = lambda: r.n\nr.n = 1\nout[0] = get()",
    "r.n = 1\nout[0] = sum(r.n for _ in range(1))",
    "r.n = 2\nif VERBOSE:\n    print(r.n)\nout[0] = 1",
]
COPIED = "r, v, m = r.copy(), v.copy(), m.copy()\n"


@pytest.fixture
def launch(tmp_path):
    def run(body):
        path = tmp_path / "kernel.py"
        path.write_text(PRELUDE + textwrap.indent(body, "    ") + "\n")
        names, out = runpy.run_path(str(path)), np.zeros(1)
        names["kernel"].over(1)(np.zeros(2, names["Item"].dtype), out, 2)
        return out[0]

    return run


@pytest.mark.parametrize("body", [*LOST, *NOT_STORED, *(BUMPED + x for x in DROPPED)])
def test_a_change_that_is_lost_is_refused(launch, body):
    with pytest.raises(pm.CompileError) as caught:
        launch(body)
    line = PRELUDE.count("\n") + 1 + body[: body.find("#!")].count("\n")
    assert [(x.code, x.line) for x in caught.value.diagnostics] == [("lost-change", line)]


@pytest.mark.parametrize("body", [x for x in LOST if "def " not in x and " in q" not in x])
def test_a_change_to_a_copy_need_not_be_used(launch, body):
    assert launch(COPIED + body.replace("m[k, 0]", "m[k - 1, 0]")) == 0


@pytest.mark.parametrize("name", ["cpu", "debug"])
@pytest.mark.parametrize("body", [*KEPT, *(COPIED + body for body in USED)])
def test_a_change_that_is_kept_has_its_effect(name, launch, body):
    with pm.device(name):
        assert launch(body) == 1


HELPERS = """\
def draw(s):
    s.n += 1  #!
    return s.n
def step(s):
    s.length += 1
    return s, s.length
def first(w):
    w[0] += 1  #?
    return w[0]
def moved(w):
    w[0] += 1
    return w
"""

# Python would read the helper's change.
UNSEEN = [
    "a = draw(r)\nout[0] = a + draw(r)",
    "out[0] = draw(r) + draw(s=r)",
    "out[0] = draw(r) + r.n",
    "out[r.n - 1] = draw(r)",
    "out[0] = draw(r)\nq[0] = r",
    "for _ in range(k):\n    out[0] = draw(r)",
    "while draw(r) < k:\n    pass",
    "if draw(r):\n    out[0] = r.n",
    "for _ in range(k):\n    if draw(r):\n        break\n    r = q[0].copy()\nout[0] = r.n",
    "out[0] = sum(draw(r) for _ in range(k))",
    "print(f'{draw(r)} {r.n}')",
    "out[0] = (lambda s: draw(s))(r)\nout[0] = r.n",
    "s = r\nout[0] = draw(s)\nout[0] = r.n",
    "out[0] = draw(r if k else r.copy())\nout[0] = r.n",
    "pair = r, 1\nout[0] = draw(*pair[:1])\nout[0] = pair[0].n",
    "get = lambda: r.n\nout[0] = draw(r)\nout[0] = get()",
    "out[0] = (lambda s, n: s.n)(r, draw(r))",
    "def relay(s):\n    for _ in range(k):\n        s = s if k else s.copy()\n    return draw(s)\n"
    "out[0] = relay(r)\nout[0] = r.n",
    "out[0] = draw(q[0])",
    "out[0] = first(q[0].p.v)",
    "out[0] = first(r.p.v)\nout[0] = r.p.v.x",
    "out[0] = first(m[k - 1])\nout[0] = m[1, 0]",
    "out[0] = first(m.T[1])\nout[0] = m[0, 1]",
    "for row in m:\n    out[0] = first(row)\nout[0] = m[1, 0]",
    "v += first(v)\nout[0] = v.y",
]

# Each leaves 1 in `out[0]`, as Python would.
SEEN = [
    "out[0] = draw(r)",
    "out[0] = r.n + draw(r)",
    "out[0] = draw(r) + r.length",
    "out[0] = draw(r) if k else r.n",
    "out[0] = draw(r.copy()) + r.n",
    "out[0] = (lambda s: draw(s.copy()))(r) + r.n",
    "out[0] = first(v + 0) + v.x",
    "out[0] = first(r.p.v) + r.p.v.y + v.x",
    "out[0] = first(m[0]) + m[1, 0]",
    "out[0] = first(Point(v, m).v) + v.x",
    "r.n = draw(r)\nout[0] = r.n",
    "for _ in range(k):\n    r, n = step(r)\nout[0] = r.length - 1",
    "for _ in range(k):\n    s = r.copy()\n    out[0] = draw(s)",
    "v = moved(v)\nout[0] = v.x",
    "w = moved(r.p.v)\nr.p.v = w\nq[0] = r\nout[0] = q[0].p.v.x",
    "for j in range(k):\n    m[j] = moved(m[j])\nout[0] = m[1, 0]",
]


@pytest.mark.parametrize(("name", "body"), [("debug", UNSEEN[0]), *(("cpu", x) for x in UNSEEN)])
def test_a_change_that_the_caller_would_miss_is_refused(name, launch, body):
    with pm.device(name), pytest.raises(pm.CompileError, match=r"\.copy\(\)") as caught:
        launch(HELPERS + COPIED + body)
    mark = HELPERS.find("#?" if "first" in body else "#!")
    line = PRELUDE.count("\n") + 1 + HELPERS[:mark].count("\n")
    assert [(x.code, x.line) for x in caught.value.diagnostics] == [("lost-change", line)]


@pytest.mark.parametrize("name", ["cpu", "debug"])
@pytest.mark.parametrize("body", SEEN)
def test_a_function_may_change_what_its_caller_does_not_read_again(name, launch, body):
    with pm.device(name):
        assert launch(HELPERS + COPIED + body) == 1


def test_two_parameters_may_be_one_vector(launch):
    helper = "def add(a, b):\n    a += b + 1\n    return a.x + {}\nout[0] = add(v, v)"
    assert launch(COPIED + helper.format("0")) == 1
    with pytest.raises(pm.CompileError, match="lost-change"):
        launch(COPIED + helper.format("b.x"))


def test_the_builder_has_the_same_rule():
    def build(read, stores):
        b = ir.KernelBuilder("shifted")
        q, out = b.array("q", np.dtype([("v", "f4", 3)])), b.array("out", pm.float32)
        v = read(q[0].v)
        v += 1
        out[0] = v.x
        if stores:
            q["v"][0] = stores(v)
        return b.build()

    def same(v):
        return v

    for read, stores in (same, same), (same, lambda v: v * v), (lambda v: v.copy(), None):
        q, out = np.zeros(1, [("v", "f4", 3)]), np.zeros(1, np.float32)
        build(read, stores).over(1)(q, out)
        assert (q["v"][0, 2], out[0]) == (bool(stores), 1)
    with pytest.raises(pm.CompileError, match="lost-change"):
        build(same, stores=None)


def test_a_complex_field_can_be_written_back(device):
    @pm.kernel
    def turn(q):
        r = q[0]
        r.z *= 1j
        q[0].z = r.z

    q = np.array([(1, 2)], np.dtype([("z", "c8"), ("n", "i4")], align=True))
    turn.over(1)(q)
    assert q.tolist() == [(1j, 2)]
