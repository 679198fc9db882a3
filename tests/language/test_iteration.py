"""Products, `in` and unpacking, compared with the same Python."""

import itertools
import re
from itertools import product

import numpy as np
import pytest

import pumice as pm
from tests.devices import WITH_DEBUG
from tests.language.plain_python import agrees, faults, refuses

PRIMES = frozenset({2, 3, 5, "two"})


def products(x, n):
    w, total, found = [x[0], x[1], x[n]], 0.0, -1
    for i, j in np.ndindex(3, 3):
        total += w[i] * w[j] * (i + 2 * j)
    for i, j, k in product(range(n), (1, 2.5), range(1, n, 2)):
        if k == 3:
            continue
        total += x[i] * j + k
    for count, (i, j) in enumerate(itertools.product(range(n), repeat=2)):
        if x[i + j] > 2:
            found = count
            break
    else:
        found = -2
    sums = sum(x[i] * j for i, j in np.ndindex((n, 2))), sum(1 for _ in np.ndindex())
    pairs = sum(a * b for a, b in product(x[:n], reversed(range(3)))), len(list(product(w, [])))
    table = [i - j * v for (i, v), j in product(enumerate(w), (k for k in range(2)))]
    return total, found, *sums, *pairs, *table


def ranges(x, n):
    tests = n in range(2, 5), n not in range(n - 1), 7 in range(1, 20, n + 1), n in range(5, 0, -2)
    tests += n / 2 in range(3), n in range(3, n - 9, n % 2 * 4 - 3), None in range(n), 2 in range(3)
    return *tests, np.uint8(n) in range(-4, 300, 3), n - 2**62 in range(2**62, -(2**63), -2)


def containers(x, n):
    tests = n in [1, 4], n not in {0, 2.0, None}, (n, 1) in {(2, 1), (3, 2)}, [n] in [[1], (2,)]
    odd = {1, 3}
    tests += n in odd, n in PRIMES, "two" in PRIMES, "wo" in "two", "x" not in "two"
    tests += np.float32(0.1 * n) in {0.1, 0.5}, np.float32(0.1 * n) in (0.1, 0.5)
    tests += x[3] in x[:n], x[n] not in x[::2], 4 in (k * k for k in range(n))
    return *tests, (1, 2) in product(range(n), repeat=2), n in reversed(range(n % 3, 4))


def rows(x, n):
    a, b = x[n : n + n // 9 + 2]
    c, d = range(n, n + 2)
    return a, b, c, d


@WITH_DEBUG
@pytest.mark.parametrize("function", [products, ranges, containers, rows])
def test_kernels_compute_what_python_does(device, function):
    agrees(function)


@pytest.mark.parametrize("launch", [{}, {"block": 32}])
def test_a_stencil_over_a_list_has_no_selection_and_no_division(launch):
    @pm.kernel(checked=False)
    def kernel(out, x):
        w = [pm.vec(x[k, :3]) for k in range(3)]
        total = pm.vec(0.0, 0.0, 0.0)
        for i, j, k in np.ndindex(3, 3, 3):
            total += w[i].x * w[j].y * w[k].z * (pm.vec(i, j, k) - w[0])
        out[pm.global_id()] = sum(total)

    arrays = pm.ArraySpec(pm.float32, 1), pm.ArraySpec(pm.float32, 2)
    source = kernel.compile(*arrays, target="cuda:sm_90", **launch).source
    body = re.sub("//.*", "", source[source.rindex("__global__") :])
    assert not re.search(r"== [012]\b| [/%] |< 3;", body)


@WITH_DEBUG
def test_rows_unpack_and_are_searched(device):
    @pm.kernel
    def kernel(out, points):
        x, y = points[1]
        for a, b in points:
            out[0] += a * b
        out[1:] = x - y, sum(p - q for p, q in points), 4 in points, 9 in points, y in pm.vec(1, 4)

    out = np.zeros(6, np.float32)
    kernel.over(1)(out, np.float32([[2, 3], [7, 4]]))
    assert out.tolist() == [34, 3, 2, 1, 0, 1]
    with pytest.raises(pm.KernelError, match="3 values cannot be unpacked into 2 names"):
        kernel.over(1)(out, np.ones((2, 3), np.float32))
        device.synchronize()


@WITH_DEBUG
def test_thread_idx_prints_and_unpacks(device, capsys):
    @pm.kernel
    def kernel():
        x, y, _ = pm.thread_idx
        if x == 1 and y == 2:
            print(pm.thread_idx, f"{pm.block_dim}", sum(pm.grid_dim), *pm.block_idx)

    kernel[1, (2, 3)]()
    device.synchronize()
    assert capsys.readouterr().out == "(1, 2, 0) (2, 3, 1) 3 0 0 0\n"


@WITH_DEBUG
def test_a_negative_length_is_a_fault(device):
    faults(lambda x, n: [sum(1 for _ in np.ndindex(2, n - 1))], "negative dimensions")


def writing_a_factor(x, n):
    for a, b in product(x, range(n)):
        x[0] += a * b
    return ()


@pytest.mark.parametrize(
    ("function", "code", "match"),
    [
        (lambda x, n: list(product((1, 2), repeat=n)), "not-constant", "`repeat`"),
        (lambda x, n: list(product(n)), "type", "cannot loop over"),
        (writing_a_factor, "unsupported-call", "would copy first"),
        (lambda x, n: [n in "12"], "type", "only a constant string"),
        (lambda x, n: [(1, 2) in x], "type", "only a number"),
        (lambda x, n: {n, 1}, "unsupported-syntax", "right after `in`"),
    ],
)
def test_refusals(function, code, match):
    refuses(function, code, match)
