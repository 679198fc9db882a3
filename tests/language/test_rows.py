"""Rows and slices, of local matrices and of arrays, act as NumPy's do or are refused."""

import runpy
import textwrap

import numpy as np
import pytest

import pumice as pm
from pumice import ir

VEC3, MAT3 = pm.vec[pm.float32, 3], pm.mat[pm.float32, 3, 3]
WITH_DEBUG = pytest.mark.parametrize("on_debug", [False, True])

PRELUDE = """\
from dataclasses import dataclass
from typing import NamedTuple
import numpy as np
import pumice as pm

@pm.struct
class P:
    x: pm.float32

class Pair(NamedTuple):
    first: object
    second: object

@dataclass
class State:
    position: object
    step: object

def bump(w):
    w += 1

def function(out, a, k):
"""


def data():
    numbers = np.random.default_rng(0).integers(1, 9, (40, 3)).astype("f4")
    return np.zeros((40, 3, 3), "f4"), numbers, 1


@pytest.fixture
def define(tmp_path):
    def run(body):
        path = tmp_path / "kernel.py"
        body = "m, v = np.array(a[:3, :3]), np.array(a[3, :3])\n" + body
        path.write_text(PRELUDE + textwrap.indent(body, "    ") + "\n")
        return runpy.run_path(str(path))["function"]

    return run


def check_against_numpy(function, device):
    function(*(expected := data()))
    *arrays, k = data()
    arrays = [pm.asarray(x, device=device) for x in arrays]
    pm.kernel(function).over(1)(*arrays, k)
    for found, wanted in zip(arrays, expected, strict=False):
        np.testing.assert_allclose(found.numpy(), wanted, rtol=1e-5)


LOST = [
    "r, s = m[0], m[1]\nr /= 2  #!\nm[2] = np.cross(r, s)\nout[0] = m",
    "r = m[k]\nr[0] = 5  #!\nout[0] = m + r",
    "r = m[k]\nr *= 2  #!\nm[k + 1] = r\nout[0] = m",
    "c = m[:, 1]\nc /= 2  #!\nout[0] = c * m[None, 0]",
    "c = m[:, 0]\nc /= 2  #!\nout[0] = c * m[1, 0]",
    "t = m.T\nt[0, 1] = 0  #!\nout[0] = t * m[1, 0]",
    "w = v[::-1]\nw[0] = 0  #!\nout[0] = w * v[2]",
    "w = v[:, None]\nw *= 2  #!\nout[0] = w * v",
    "w = m.reshape(9)\nw[5] = 0  #!\nout[0] = w.sum() * m[1, 2]",
    "for r in m:\n    r /= 2  #!\n    out[1] = r\nout[0] = m",
    "for _ in range(k):\n    for j in range(3):\n        r = m[j]\n        r /= 2  #!\n"
    "        out[j] = r",
    "r, c = m[0], m[:, 0]\nr *= 2  #!\nout[0] = r + c",
    "r = m[0]\nm[0] = m[1]  #!\nm[1] = r\nout[0] = m",
    "r = m[0]\nm *= 2  #!\nout[0] = m + r",
    "w = v\nw[0] = 1  #!\nout[0] = v",
    "r = np.asarray(a[0, :3])\nr[0] = 5  #!\nout[0] = r[0]",
    "ps = [P(1), P(2)]\np = ps[0]\np.x += 1  #!\nout[0, 0, 0] = p.x + ps[0].x",
    "ps = [P(1), P(2)]\nfor p in ps:\n    p.x += 1  #!\nout[0, 0, 0] = ps[0].x",
    "vs = [v + 1, v + 2]\nw = vs[1]\nw += 1  #!\nout[0] = w + vs.pop()",
    "vs = v + 1, v + 2\nw = vs[k]\nw += 1  #!\nout[0] = w + vs[1]",
    "vs = [v]\nv += 1  #!\nout[0] = v + vs[0]",
    "pair = Pair(v + 1, 2)\nw = pair.first\nw += 1  #!\nout[0] = w + pair[0]",
    "s = State(v + 1, 2)\nw = s.position\nw += 1  #!\nout[0] = w + s.position",
]

KEPT = [
    "r = m[0]\nr /= 2\nm[0] = r\nout[0] = m + r",
    "r = m[k]\nr /= 2\nm[k] = r\nout[1] = m + r",
    "c = m[:, k]\nc /= 2\nm[:, k] = c\nout[2] = m",
    "for j in range(3):\n    r = m[j]\n    r *= 2\n    m[j] = r\nout[3] = m",
    "n = m.copy()\nfor j in range(3):\n    r = n[j]\n    r *= 2\n    out[4, j] = r",
    "n = m.copy()\nc, d = n[:, 0], n[:, 1]\nc *= 2\nd -= c\nout[5] = c + d + n[0, 2]",
    "n = m.copy()\nc = n[:, 0]\nc *= 2\nout[14] = c + n[:, 1] * len(n)",
    "n = m.copy()\npivot = n[k - 1]\nfor j in range(k, 3):\n    n[j] -= pivot\nout[6] = n",
    "n = np.eye(3)\nr = n[0]\nn[1, 1] = v[0]\nout[7] = n + r",
    "r = m[0].copy()\nm[0] = m[1]\nm[1] = r\nout[8] = m",
    "vs = [v + 1, v + 2]\nfor j, w in enumerate(vs):\n    w += 1\n    vs[j] = w\nout[9] = vs[1]",
    "vs = [v + 1, v + 2]\nw = vs[0]\nw += 1\nout[10] = w + vs[1]",
    "s = State(v + 1, 2)\nw = s.position\nw += 1\nout[11] = w * s.step",
    # Nothing shares these, so a change that nothing uses loses nothing.
    "w = np.zeros(3)\nw[0] = a[0, 0]\nw[1] = a[0, 1]\nout[12, 0, 0] = w[1]",
    "w, n = v * 2, m * 2\nif k:\n    n[:, 2] *= -1\n    w[2] *= -1\nout[13] = n",
    "bump(v + 1)",
]

ROWS = [
    "a[4] += v",
    "a[k + 4, :3] -= v",
    "a[6, :2] *= 3",
    "a[7] /= v",
    "a[8, 1:] += a[8, :2]",
    "a[9] += a[10, :3]",
    "a[11:14, :3] += m",
    "a[11:14] += v",
    "a[k : k + 3, 0] += v",
    "r = a[15]\nfor _ in range(k + 1):\n    r += v\nout[0] = r - v",
    "rows = [a[16], a[17]]\nrows[k] += v",
    "bump(a[18, :3])",
    "a[19], a[20] = a[20] + v, a[19] - v",
    "a[21, :3], a[22, :3] = a[22, :3], a[21, :3]",
    "a[23:26, :3] = a[23:26, :3].T",
    "a[26] = a[27, :3]",
    "a.T[:, 28] += v",
    "out[1] = v * a[k] - a[k, :3] / 2",
    "out[2] = np.maximum(a[k], v) + np.sqrt(a[0, :3]) + abs(-a[0, :3])",
    "out[3] = (a[3] == v) * 1 + (a[2] != v) * 2 + (a[2, :3] < 4) * 4",
    "out[4] = np.where(a[k, :3] > 4, v, 0)",
]

SHAPES = [
    "out[0] = a[:3, :3].T @ a[:3, :3]",
    "out[1] = np.array(a[k : k + 3, :3].T)",
    "out[2, :, :2] = np.array(a[:2, :3].T)",
    "out[3] = m @ a[:3, :3].T + np.dot(a[:3, :3], a[:3, :3].T)",
    "out[4, 0, 0] = np.linalg.det(a[:3, :3].T)",
    "out[5] = m + np.array(a[k, :3][:, None]) + np.array(a[k, :3, None])",
    "out[6] = np.array(a[k, :3].view(np.int32)) >> 23",
    "out[7] = np.array(a[k, :3].view(np.uint16))[1::2]",
    "out[8, :2] = np.array(a[:3, :3].T[1:])",
    "out[9] = np.array(a[:3, :2].ravel())[3:]",
    "out[10, :2] = np.array(a[:3, :2].reshape(-1, 3))",
    "w = a[0, :3].copy()\nw[0] = 0\nout[11] = w",
    "out[12] = np.array((a[:3, :3] if k else out[0, :3, :3]).T)",
    "out[13] = v[:, None]",
    "out[14] = v[None]",
    "out[15] = np.cross(m, v) + np.cross(v, m.T) * 2 + np.cross(m, m.T)",
]


@pytest.mark.parametrize("body", LOST)
def test_a_change_that_python_would_show_elsewhere_is_refused(define, body):
    with pytest.raises(pm.CompileError) as caught:
        pm.kernel(define(body)).over(1)(*data())
    line = PRELUDE.count("\n") + 2 + body[: body.find("#!")].count("\n")
    assert [(x.code, x.line) for x in caught.value.diagnostics] == [("lost-change", line)]


@WITH_DEBUG
@pytest.mark.parametrize("forms", [KEPT, ROWS, SHAPES], ids=["kept", "rows", "shapes"])
def test_rows_give_what_numpy_does(define, forms, device, on_debug):
    check_against_numpy(define("\n".join(forms)), pm.device("debug") if on_debug else device)


@WITH_DEBUG
def test_an_update_of_a_row_is_not_lost(device, on_debug):
    @pm.kernel
    def scatter(g, keys, v, plain):
        i = pm.global_id()
        g[keys[i]] += v[i]
        g[keys[i], :3] += plain[i]
        row = g[keys[i]]
        row -= v[i] * 4
        pm.atomic.add(g, keys[i], plain[i, :3])

    device, count = (pm.device("debug"), 8) if on_debug else (device, 50_000)
    g, plain = pm.zeros((2, 3), pm.float32, device=device), np.ones((count, 3), "f4") * (1, 2, 3)
    keys = pm.asarray(np.arange(count) % 2, device=device)
    plain = pm.asarray(plain, pm.float32, device=device)
    scatter.over(count)(g, keys, pm.asarray(plain, VEC3), plain)
    assert g.tolist() == [[-count / 2, -count, -count * 1.5]] * 2


@WITH_DEBUG
@pytest.mark.parametrize(
    "body", ["a[0] += v[:2]", "a[0, :4] += 1", "out[0] = a[k:] + m", "out[0] = v + a[k, 1:]"]
)
def test_a_row_of_the_wrong_length_faults(define, body, device, on_debug):
    device = pm.device("debug") if on_debug else device
    with pytest.raises(pm.KernelError, match=r"this needs \d items"):
        *arrays, k = data()
        pm.kernel(define(body)).over(1)(*(pm.asarray(x, device=device) for x in arrays), k)
        device.synchronize()


@pytest.mark.parametrize(
    "body",
    ["a[0] += a[1]", "out[0] = a[0] * 2", "a[0], a[1] = a[1], a[0]", "pm.atomic.add(a, 0, a[1])"],
)
def test_a_row_of_unknown_length_names_the_remedies(define, body):
    with pytest.raises(pm.CompileError, match=r"pm\.Array\[pm\.vec.*pm\.asarray\(a, pm\.vec"):
        pm.kernel(define(body)).over(1)(*data())


@WITH_DEBUG
def test_items_meet_rows_and_columns(device, on_debug):
    @pm.kernel
    def mix(f, x, a):
        f[0] = x[0][:, None]
        x[1] = a[0]
        pm.atomic.add(x, 1, a[1])

    with pm.device("debug") if on_debug else device:
        f, x = pm.zeros(1, MAT3), pm.asarray([(1, 2, 3), (0, 0, 0)], VEC3)
        mix.over(1)(f, x, pm.asarray([(1, 2, 3), (4, 5, 6)], pm.float32))
    assert (f.tolist(), x.tolist()[1]) == ([[[1] * 3, [2] * 3, [3] * 3]], [5, 7, 9])


def test_a_vector_index_does_not_reach_into_an_item():
    @pm.kernel
    def gather(out, x):
        out[0] = x[pm.vec(0, 1)]

    with pytest.raises(pm.CompileError, match="would index into an item"):
        gather.over(1)(pm.zeros(1, VEC3), pm.zeros(2, VEC3))


def test_the_builder_takes_numpy_operands_and_chooses_arrays(device):
    b = ir.KernelBuilder("mixed")
    out, m, a = b.array("out", VEC3), b.array("m", MAT3), b.array("a", pm.float32, ndim=2)
    other = b.array("other", pm.float32, ndim=2)
    out[0] = (m[0] + np.eye(3))[1] + np.ones((3, 3)) @ m[0][0] + np.arange(3) * m[0][1]
    total = b.variable(np.zeros(3))
    total.set(total + m[0][2])
    out[1], out[2] = total, np.arange(3)
    out[3] = pm.cross(m[0][0], m[0][1]) * pm.length(m[0][2]) + pm.dot(total, np.ones(3))
    out[4] = a[0] - m[0][0] + a[0, :3] * 2
    with b.for_range(2) as k:
        b.choose(k > 0, a, other)[0, k] = 7
    with pytest.raises(pm.CompileError, match=r"array\[index, 1\] = "):
        out[0].y = 7
    out[2, 1] = 7
    with pytest.raises(pm.CompileError, match=r"b\.atomic\.add"):
        a[0] += m[0][0]

    out, a, other = pm.zeros(5, VEC3), *(pm.full((1, 3), 1, pm.float32) for _ in range(2))
    b.build().over(1)(out, pm.asarray([np.diag([1, 2, 3])], MAT3), a, other)
    assert out.tolist() == [[1, 6, 1], [0, 0, 3], [0, 7, 2], [3, 3, 9], [2, 3, 3]]
    assert (a.tolist(), other.tolist()) == ([[1, 7, 1]], [[7, 1, 1]])
