"""Lists of a known length and `sorted`, compared with the same Python."""

import itertools
from typing import NamedTuple

import numpy as np
import pytest

import pumice as pm
from tests.devices import WITH_DEBUG
from tests.language.plain_python import X, agrees, faults, launch, refuses


def making(x, n):
    a, zeros = [x[0], x[n], 2], [0.0] * 3
    grid = [[i * x[j] for j in range(3) if j != i] for i in range(3)]
    joined = a[1:] + 2 * [n] + list(range(2)) + [*zeros[:1], *(n, 7)] + list(x[1:3])
    first, *middle, last = joined
    middle.append(5)
    [p, q] = grid[2]
    tests = a == [x[0], x[1], 2], a != zeros, [n, 1] < [3, 0], a == (x[0], x[n], 2), bool(a), not []
    totals = (
        sum(a),
        min(a),
        max(joined),
        len(sum(grid, zeros)),
        sum(u * v for u, v in zip(a, a[::-1], strict=True)),
    )
    kinds = isinstance(a, list), isinstance(a, tuple), any([n > 2, n < 1]), all([n, 1])
    return first, *middle, last, p, q, a[-1], a[n % 3], grid[n % 3][n % 2], *tests, *totals, *kinds


def changing(x, n):
    counts, m = [0] * 4, [[0.0] * 3 for _ in range(2)]
    for k in range(n + 3):
        counts[k % 4] += k
        for i in range(2):
            if x[k] > 0:
                m[i][k % 3] += x[k + i]
    counts[0], counts[n % 4] = counts[n % 4], counts[0]
    row = m[n % 2]
    row[1] = 9
    m[0][1:] = m[0][:0:-1]
    state = [1.0, 0.0]
    while state[0] < n + 2:
        state = [state[0] + 1, state[1] + x[n]]
        state[1] *= 0.5
        if state[1] > 1:
            break
    chosen = [1, 2] if n % 2 else [x[0], 4]
    chosen[0] += 1
    return *counts, *m[0], *m[1], *state, *chosen


def replacing_rows(x, n):
    a, m = [1, 2], [[6, 7], [8, 9]]
    for k in range(n):
        m[k % 2][0] += x[n]
        m[0] = a[:]
    for _ in np.ndindex(n % 3, 2):
        for k in range(n):
            a[0] += k
        a = [v + 1 for v in a]
    return *m[0], *m[1], *a


def meeting_again(x, n):
    a = [0, 0]
    for k in (0, 1):
        for _ in range(n):
            a = [k, 2]
        a[k] = 8
    m = [[1, 2], [3, 4]]
    if n % 2:
        m[0] = [n, n]
        row = [5, 6]
    else:
        row = m[n // 4]
    return a[0] + 1, *row


def exchange(items, i, j):
    if items[i] <= items[j]:
        return False
    items[i], items[j] = items[j], items[i]
    return True


class Stack(NamedTuple):
    items: list
    size: list

    def push(self, value):
        self.items[self.size[0]] = value
        self.size[0] += 1


def halves(value):
    if value < 0:
        return [0, value]
    return [value / 2] * 2


def returning_early(n):
    a = [0, 0]
    for k in range(n):
        a[0] += k
        if a[0] > 2:
            return a
    a[1] = 1
    return a


def sharing(x, n):
    a = [x[n], x[n + 1], x[n + 2]]
    same, copy, swaps = a, a.copy(), 0
    for _ in range(n % 3):
        for i in range(2):
            swaps += exchange(same, i, i + 1)
    repeated = [[0, 0]] * 2
    repeated[0][n % 2] = 3
    stack = Stack([0.0] * 6, [0])
    for k in range(n):
        if x[k] > 0:
            stack.push(x[k])
    sums = [1, 2, 3]

    def double():
        sums[2] *= 2

    for k, value in enumerate(sums):
        sums[min(k + 1, 2)] += value
        if n > k:
            double()
    more = sums
    more += (n,)
    return (
        *a,
        *copy,
        swaps,
        *returning_early(n),
        *repeated[1],
        *stack.items,
        *sums,
        *halves(x[n]),
        a is same,
        a is copy,
    )


def resizing(x, n):
    a, pairs, window = [], [], [0.0] * 3
    for k in range(3):
        a.append(x[k] * n)
    for i, j in np.ndindex(2, 2):
        pairs += [i * n + j]
    for k in range(n):
        window.pop(0)
        window.append(x[k])
    a.insert(1, 7)
    a.extend(v + 1 for v in pairs)
    a.reverse()
    if n > 2:
        a.append(1)
    else:
        a.append(x[0])
    rows = [[1], [2]]
    rows[0] += [n]
    return a.pop(), *a, *window, *rows[0], pairs.count(n), pairs.index(n + 1), len(a)


def sorting(x, n):
    floats = [x[n + k] for k in range(5)]
    whole = sorted((int(x[k] * n) for k in range(9)), reverse=True)
    ranked = sorted(enumerate(floats), key=lambda pair: int(pair[1]) // 3)
    backward = sorted(range(5), key=lambda k: floats[k] > 0, reverse=True)
    pairs = sorted([(n % 2, x[0]), (1, x[1]), (0, x[2])])
    zeros = [np.copysign(1, z) for z in sorted((0 * x[n], -0 * x[n], 0 * -x[n]))]
    floats.sort()
    constant = sorted([3, 1.5, 2], key=lambda v: -v)
    constant.append(len(sorted(["bb", "a"])[0]))
    return *floats, *whole, *[k for k, _ in ranked], *backward, *pairs[1], *zeros, *constant


def dicts(x, n):
    d = {"a": x[n], "b": [1, 2]}
    d["b"][0] = n
    e = {**d, "a": 1, **{key: len(key) * n for key in ("c", "dd")}}
    return d["a"], e["a"], e["b"][0], e["dd"], len(e), dict(e, z=4)["z"]


@WITH_DEBUG
@pytest.mark.parametrize(
    "function", [making, changing, replacing_rows, meeting_again, sharing, resizing, sorting, dicts]
)
def test_lists_compute_what_python_does(device, function):
    agrees(function)


@WITH_DEBUG
def test_lists_of_vectors_and_arrays(device):
    def function(x, n):
        points = [pm.vec([x[k], 1.0]) for k in range(3)]
        points[n % 3] += pm.vec(1.0, 1.0)
        points[0].y = 5
        scratch = [pm.local(2, pm.float32), pm.local([2], pm.float32)]
        scratch[1][:] = [n, 2]
        scratch[1][0] += 1
        m = pm.mat([[1, 2], [n, 4]])
        return *sum(points), scratch[1][0], (m @ pm.vec(1, 1))[1], *sorted(pm.vec(n, 2))

    wanted = [[X[:3].sum() + 1, 7 + (n % 3 > 0), n + 1, n + 4, *sorted((n, 2))] for n in range(6)]
    np.testing.assert_allclose(launch(function), wanted, rtol=1e-6)


@WITH_DEBUG
def test_a_list_takes_the_type_of_what_is_added_to_it(device):
    def function(x, n):
        totals, other = [0.1, 0.1], [0.1]
        for k in range(n):
            totals[0] += x[k]
        either = other if n < 9 else [x[0]]
        return [isinstance(v, np.float32) for v in (*totals, *either)] + [other[0] == 0.1]

    assert launch(function).tolist() == [[1, 0, 1, 1]] * 6


@pytest.mark.parametrize("size", [2, 3, 5, 6, 7])
def test_the_network_for_integers_sorts_every_input(size):
    @pm.kernel
    def sort(rows):
        i = pm.global_id()
        rows[i] = sorted(rows[i, :size])

    rows = np.array(list(itertools.product((0, 1), repeat=size)), np.uint8)
    wanted = np.sort(rows)
    with pm.device("cpu"):
        sort.over(len(rows))(rows)
    assert np.array_equal(rows, wanted)


@WITH_DEBUG
def test_printing(device, capsys):
    @pm.kernel
    def kernel(n):
        a = [n, [1.5, "x"]]
        print(a, f"{[n] * 2}")

    kernel.over(1)(3)
    device.synchronize()
    assert capsys.readouterr().out == "[3, [1.5, 'x']] [3, 3]\n"


@WITH_DEBUG
def test_faults(device):
    faults(lambda x, n: [[1, 2][n]], "index [2-5] is out of range for a list of 2")
    faults(lambda x, n: [[1, 2].index(n)], "not in the list")


def changed_through_a_merge(x, n):
    a, b = [1, 2], [3, 4]
    either = a if n else b
    either[0] = 0
    return a


def kept_without_a_copy(x, n):
    best, candidate = [0], [0]
    for k in range(n):
        candidate[0] = x[k]
        if x[k] > best[0]:
            best = candidate
    return best


def changed_on_the_next_trip(x, n):
    a, b, total = [1], [2], 0
    for k in range(n):
        total += a[0]
        (a if k else b)[0] = 5
    return [total]


def grown_in_a_loop(x, n):
    a = []
    for k in range(n):
        a.append(k)
    return a


def grown_while_read(x, n):
    a = [1, 2]
    for v in a:
        if v == 2:
            a.append(3)
    return a


def changed_copy(x, n):
    vectors = [pm.local(1, pm.vec[pm.float32, 2])[0]]
    vectors[0].x = 1
    return vectors[0]


def holding_itself(x, n):
    a = [0]
    a[0] = (a,)
    return ()


@pytest.mark.parametrize(
    ("function", "code", "match"),
    [
        (changed_through_a_merge, "merge", "may be the same as one that has been changed"),
        (kept_without_a_copy, "merge", "may be the same as one that has been changed"),
        (changed_on_the_next_trip, "merge", "may be the same as one that has been changed"),
        (grown_in_a_loop, "merge", "length of this list depends on the run"),
        (grown_while_read, "not-constant", "changes the length"),
        (changed_copy, "lost-change", "copy from an array"),
        (holding_itself, "type", "cannot hold itself"),
        (lambda x, n: [v for v in (1, 2) if v > n], "not-constant", "how many items pass"),
        (lambda x, n: [0] * n, "not-constant", "number of copies"),
        (lambda x, n: [1] if n else [1, 2], "merge", "a list of 1 meets a list of 2"),
        (lambda x, n: x[0] * [1, 2], "type", "pm.vec"),
        (lambda x, n: [1] + (2,), "type", "a list and a `tuple`"),
        (lambda x, n: [x[[0]]], "type", "not a list"),
        (lambda x, n: [[1][1]], "index-out-of-range", "list of 1"),
        (lambda x, n: sorted(x), "not-constant", "length of this array"),
        (lambda x, n: {n: 1}, "not-constant", "key must be a string"),
    ],
)
def test_refusals(function, code, match):
    refuses(function, code, match)
