"""A kernel prints, stores, faults and is refused on the debug device as it is on the CPU."""

import runpy
import textwrap

import numpy as np
import pytest

import pumice as pm

PRELUDE = """\
import cmath, math
from collections import namedtuple
import numpy as np
import pumice as pm

@pm.struct
class Inner:
    v: pm.vec[pm.float32, 3]
    size: pm.int32

@pm.struct
class Outer:
    n: pm.int32
    p: Inner
    z: pm.complex64
    shape: pm.mat[pm.int16, 2, 2]

@pm.struct
class Heavy(Inner):
    mass: pm.float16 = 2

Best = namedtuple("Best", "value place")

class Scale:
    def __call__(self, x):
        return 2 * x

DOUBLE, TABLE = Scale(), [1, 2]

@pm.kernel
def kernel(A, q, z, h, b, k):
"""


def arguments(outer):
    q = np.zeros(3, outer.dtype)
    q["n"], q["p"]["size"], q["z"] = [4, 5, 6], [0, 8, 9], [1j, 2, 3 - 1j]
    q["p"]["v"], q["shape"] = np.arange(9).reshape(3, 3) / 10, np.arange(12).reshape(3, 2, 2)
    A = np.float32([[3, 1, 4, 1], [5, 9, 2, 6], [5, 3, 5, 8]])
    z, h = np.complex64([3 + 4j, 12j, 0]), np.array([300, 1, 2.5], pm.bfloat16)
    return A, q, z, h, np.int8([100, 120, -3]), 2


@pytest.fixture
def outcome(tmp_path, capsys):
    """What a kernel with this body prints and leaves in memory, or else its error."""

    def launch(body, device):
        path = tmp_path / "kernel.py"
        path.write_text(PRELUDE + textwrap.indent(body, "    ") + "\n")
        module = runpy.run_path(str(path))
        given = arguments(module["Outer"])
        try:
            module["kernel"].configure(1, 2 if "thread_idx" in body else 1, device=device)(*given)
        except pm.PumiceError as error:
            return error
        return capsys.readouterr().out, [x.tobytes() for x in given[:-1]]

    return launch


ACCEPTED = {
    "an item of a typed vector keeps its type": """
v, w = pm.vec(b[0], b[1]), pm.vec(k, 1)
m = pm.mat(v, v)
v[0], v[-1], w[0], m[0, k - 1], m[1] = 2.75, 300, 2.75, A[0, 0] / 2, (0.5, 1.5)
print(v, w, m, v.dtype)""",
    "slices of a matrix": """
m = pm.mat((A[0, 0], 2, 3), (4, 5, 6))
print(m[:, 1], m[1, 1:], m[:, ::2], m[:, k], A[pm.vec(1, k)])""",
    "the length of a complex vector": "print((pm.length(pm.vec(z[0], z[1])),))",
    "products and lengths of narrow numbers": """
half, byte = pm.vec(h[0], h[1], h[2]), pm.vec(b[0], b[1], b[2])
print((half @ half, pm.length(half), pm.dot(half, byte), (pm.mat(half, half) @ half).x))
print((byte @ byte, pm.length(byte), pm.length(pm.vec(k << 40, 1))))""",
    "methods of vectors": """
v = pm.vec(A[0, 0], 4, 0)
print(v.length(), v.dot(v), v.cross(v + 1), (v * 1j).conjugate(), isinstance(v, pm.vec))""",
    "complex powers": "print(z[0] ** k, z[0] ** (k + 1), z[2] ** (k - 2), z[2] ** -2, 0j**-2)",
    "cmath": """
print(cmath.polar(z[2] + 2), cmath.rect(A[0, 0], 0), cmath.isnan(z[0]), cmath.isfinite(k))""",
    "a printed record": "print(q[2].p, f'{q[0].p}', (q[0].p, 1))",
    "views of fields": """
n, imag = q["n"], z.imag
n[1] += 10
imag[k] = q.p.v[1, 2] + q["p"]["v"][2][0]
q.z.real[1:] = 7
q[0]["n"] = sum(q.p["size"])
print(q.size, q.p.size, q["shape"].shape, q[k]["shape"][1], pm.vec(q.p.v[k]))
print(q[1].dtype.itemsize, tuple(j for j in range(len(q.p.v[0]))))""",
    "fields with the names of attributes": """
for r in q:
    if r.p.size > 0:
        print(r.p.size + 1, r.shape * 2)""",
    "records from tuples and numbers": """
q[0].p = ((1, 2, 3), 4.5)
q[1] = 1
q[2] = Outer(p=(0.5, k))""",
    "inherited fields": "print(Heavy(q[1].p.v, k), pm.local(1, Heavy)[0].size)",
    "generators that are unpacked": """
first, second = (A[0, j] + k for j in range(2))
m = pm.mat(pm.vec(A[r, c] for c in range(r, r + 2)) for r in range(2))
print(tuple(A[1, j - 1] for j in range(3)), first, second, m, *(j for j in range(4) if j % 2))""",
    "named tuples": """
best = Best(0, place=0)
for j, x in enumerate(A[1]):
    if x > best.value:
        best = Best(x, j)
value, place = best
print((best.value, best[1], value, place), DOUBLE(k))""",
    "atomics on narrow floats and on fields": """
print(pm.atomic.add(h, 0, 1), pm.atomic.max(h, 1, 7), pm.atomic.compare_exchange(h, 2, 2.5, 3))
print(pm.atomic.sub(q["n"], k, 1), pm.atomic.min(z.real, 0, -1))""",
    "zeros of either sign are uniform": """
A[0, pm.thread_idx.x] = pm.uniform(0.0 * -pm.thread_idx.x)""",
    "atomics on an array in a record": """
print(pm.atomic.add(q[0].p.v, k, 1), pm.atomic.max(q[k].p["v"], -1, 9), pm.length(q[0].p.v * 0))""",
    "vectors of slices": """
t, j = pm.local(5, pm.int32), b[2] + 3
print(pm.vec(A[k, 0:3]), pm.mat(A[:2, -2:]), tuple(A[1, k - 2 : k + 1]), *t[2 * j : 2 * (j + 2)])
print(pm.vec(x * 2 for x in A[0, k + 1 : k - 1 : -1]), *t[3:99])""",
    "sums of vectors": """
print(sum(r.p.v for r in q), sum(r.p.v for r in q if r.n > 9), q[0].p.v if k < 0 else 2)""",
    "a choice of rows": """
row = A[0] if k > 2 else A[k]
while len(row) > k:
    row = row[1:]
row[0] = -1""",
    "extremes by a key": """
print((min(A[1], key=lambda x: abs(x - 7)), max(range(4), key=lambda j: A[2, j] % 8)))
print((max((0, -1), key=lambda j: A[1, j]), min(k, -2.5, key=abs), min(A, key=lambda r: r[k])[0]))
print(max(q, key=lambda r: r.z.real).p, min(1, A[0, 0], key=lambda x: x if k > 0 else 0) / 3)""",
    "operands whose types need not meet": """
print(np.float_power(pm.uint64(k), b[2] + 5), np.ldexp(A[0, 0], pm.vec(k, 1)), np.gcd(k > 0, k > 1))
print((math.dist((h[1], pm.uint64(k), 3), b) * h[1]).dtype.itemsize)""",
    "extremes of tuples": """
print(min((x, -j) for j, x in enumerate(A[0])), max((k, 1), (2, A[0, 0])), (k, 1) < (2, 1, 0))""",
}


@pytest.mark.parametrize("name", ACCEPTED)
def test_a_kernel_does_the_same(outcome, name):
    expected = outcome(ACCEPTED[name], "cpu")
    assert not isinstance(expected, Exception), expected
    assert outcome(ACCEPTED[name], "debug") == expected


FAULTY = [
    "print(len(A[k - 3 :]))",
    "print(len(A[:: k - 3]))",
    "A[0] = (1, 2, 3)",
    "print(A[0, 1:3][k])",
    "print(A[1:][k, 0])",
    "row = A[k + 1]",
    "print(A[k + 1][0])",
    "row = A[1:][1]\nrow[2 * k] = 1",
    "print(q[0].p.v[k + 1])",
    "print(q[k + 1].n)",
    "print(pm.vec(1, 2)[k])",
    "A[0, pm.thread_idx.x] = pm.uniform(pm.thread_idx.x)",
    "print(min(x for x in A[0] if x < 0))",
    "print(max(A[0, k:2]))",
    "value, place = min((x, j) for j, x in enumerate(A[0]) if x < 0)",
    "print(min(A[k:2], key=lambda row: row[0])[0])",
    "print(pm.vec(A[0, :5]))",
    "t = pm.local(4, pm.int32)\nprint(pm.vec(x for x in t[k : k + 3]))",
]


@pytest.mark.parametrize("body", FAULTY)
def test_a_fault_has_the_same_text(outcome, body):
    expected, found = outcome(body, "cpu"), outcome(body, "debug")
    assert type(found) is type(expected) is pm.KernelError
    assert (found.message, found.line) == (expected.message, expected.line)


REFUSED = [
    "def f(n):\n    return " + "1 + (" * 20 + "f(n - 1)" + ")" * 20 + "\nf(k)",
    "def f(n):\n    return g(n)\ndef g(n):\n    return f(n)\nf(k)",
    "A[0, 0] = " + " + ".join(["k"] * 600),
    "if k > 5:\n    y = 1\nprint(y)",
    "for j in range(k - 2):\n    y = 1\ny += 1",
    "if k > 5:\n    y = 1\nf = lambda: y\nprint(f())",
    "print(f'{A[0, 0]:d}')",
    "print(1 << 2**40)",
    "print(tuple(j for j in range(9999)))",
    "print(tuple(j for j in range(k)))",
    "print(A[0, 1, 2])",
    "print(k[0])",
    "if k < 0:\n    y = 1\n    return\nif k > 0:\n    y = 1\nprint(y)",
    "r = q[0]\nr.n = 1",
    "print(sum(h))",
    "pm.atomic.add(pm.local(1, pm.int32), 0, 1)",
    "pm.shared(1 << 20, pm.int8)[0] = 1",
    "pm.local(1 << 20, pm.int8)[0] = 1",
    "print(pm.block.reduce(k, lambda x, y: pm.block.sum(x)))",
    "print(np.gcd(pm.uint64(k), b[0]))",
    "print(TABLE)",
]


@pytest.mark.parametrize("body", REFUSED, ids=range(len(REFUSED)))
def test_a_refusal_is_the_same_error(outcome, body):
    expected, found = outcome(body, "cpu"), outcome(body, "debug")
    assert isinstance(expected, pm.CompileError)
    assert type(found) is type(expected)
    assert [(x.code, x.message, x.line) for x in found.diagnostics] == [
        (x.code, x.message, x.line) for x in expected.diagnostics
    ]
