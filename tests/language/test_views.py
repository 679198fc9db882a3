import numpy as np
import pytest

import pumice as pm
from tests.devices import WITH_DEBUG


def views(out, a, n):
    for position, view in enumerate(
        (
            a[1],
            a[:, 2],
            a[1, 1:n],
            a[0, ::-1],
            a[n:, -1],
            a[2, -3::2],
            a[1:][1][:n],
            a[..., 0],
            a[0, n::-2],
            a[0, 9:],
        )
    ):
        out[position, 0] = len(view)
        for k, x in enumerate(view):
            out[position, 1 + k] = x


def fills(out, a, n):
    row = out[1]
    row[-1] = 5
    out[2, 1:n] = 7
    out[3:5, ::2] = a[0, 0]
    out[5, :2] = (n, -n)


def generators(out, a, n):
    out[0, 0] = sum(x * k for k, x in enumerate(a[1]) if k != n)
    out[0, 1] = max(a[y, x] for y in range(3) for x in range(y + 1))
    out[0, 2] = min(a[2])
    out[0, 3] = any(x > 3 * n for x in a[0]) + 2 * all(x > n for x in a[1])
    out[0, 4] = sum((n, 2, 3), start=10) + sum(x * y for x, y in zip(a[0], a[1], strict=True))
    first, second = (a[0, k] + n for k in range(2))
    out[0, 5] = first * second + tuple(k * k for k in range(5))[n]


def chosen_views(out, a, n):
    row = a[n // 2] if n < 3 else a[-1]
    part = a[0, 1:n] if n else a[1]
    target = out[0] if n == 2 else out[1, ::-1]
    target[0], target[1] = row[2], sum(part) + 100 * len(part)
    best = a[0]
    for k in range(3):
        if a[k, n] % 3 == 0:
            best = a[k]
            break
    rest = best
    while len(rest) > n + 1:
        rest = rest[1:]
    out[2, 0] = rest[0]
    if n == 4:
        return
    else:
        last = a[n // 2 + 1]
    out[2, 1] = last[0]


def unpacked_slices(out, a, n):
    out[0, :3] = tuple(a[1, 0:3])
    out[1, :2] = (*a[0, -2:],)
    out[2, :2] = tuple(a[2, :4][::3])
    k = n // 4
    out[3, :2] = tuple(a[1, 2 * k : 2 * (k + 1)])
    k = np.int32(n // 2)
    out[4, 0], out[4, 1] = a[0, k + 2 : k : -1]


def extremes(out, a, n):
    out[0, 0] = min(a[1], key=lambda x: abs(x - 6 - n))
    out[0, 1] = max(range(5), key=lambda k: a[0, k] % (n + 1))
    out[0, 2] = min(n, 3, -1, key=abs) + 10 * max((n, -2), key=abs) + min((3, 1), key=None)
    out[1, :2] = min((x % (n + 2), -k) for k, x in enumerate(a[2]) if k != n)
    out[2, :2] = max((n, 1), (2, 3), (2, n))
    out[3, :2] = max(enumerate(a[0]), key=lambda pair: (pair[1] % 2, -abs(pair[0] - n)))
    out[4, 0] = min(a, key=lambda row: row[n] % 3)[0]
    out[4, 1] = max(y * x for y in range(n + 1) for x in (1, -2) if x < y)
    out[5, :4] = (n, 1) < (2, 2), (n,) >= (2, 0), (2, (n, 1)) <= (2, (2, 1)), (n,) < ()


@pytest.mark.parametrize(
    "function", [views, fills, generators, chosen_views, unpacked_slices, extremes]
)
def test_it_does_what_python_does(device, function):
    a, kernel = np.arange(1, 16).reshape(3, 5), pm.kernel(function)
    for n in (0, 2, 4):
        got, expected = np.zeros((2, 10, 6), int)
        kernel.over(1)(got, a, n)
        function(expected, a, n)
        assert got.tolist() == expected.tolist()


def test_an_index_past_a_slice_faults_though_the_array_goes_on(device):
    @pm.kernel
    def poke(a, k):
        a[1:3][k] = 1

    a = np.zeros(8)
    poke.over(1)(a, 1)
    with pytest.raises(pm.KernelError, match="index 2 is out of range for a slice of length 2"):
        poke.over(1)(a, 2)
    assert a.tolist() == [0, 0, 1, 0, 0, 0, 0, 0]


def test_a_vector_of_a_slice_faults_where_the_array_ends_first(device):
    @pm.kernel
    def lengths(out, a):
        i = pm.global_id()
        out[i] = pm.length(pm.vec(a[i, 0:2])) + pm.mat(a[:2, :2])[1, 0]

    out = np.zeros(2)
    lengths.over(2)(out, np.array([[3.0, 4, 9], [6, 8, 9]]))
    assert out.tolist() == [11, 16]
    with pytest.raises(pm.KernelError, match="needs 2 items, but the array ends after 1"):
        lengths.over(2)(out, np.ones((2, 1)))


def test_a_row_that_does_not_exist_faults_where_it_is_taken(device):
    @pm.kernel
    def take(a):
        _row = a[pm.global_id()]

    with pytest.raises(pm.KernelError, match="index 2 "):
        take.over(3)(np.zeros((2, 2)))


def test_the_checks_of_a_slice_are_hoisted():
    @pm.kernel
    def difference(out, a):
        i = pm.global_id()
        out[i] = a[1:][i] - a[:-1][i]

    assert "fault" not in difference.compile(*[pm.ArraySpec(pm.float32)] * 2).source


def test_the_least_of_nothing_faults(device):
    @pm.kernel
    def least(a):
        a[0] = min(x for x in a if x > 0)

    with pytest.raises(pm.KernelError, match="empty"):
        least.over(1)(np.zeros(2))


def test_a_sum_of_narrow_numbers_is_refused():
    @pm.kernel
    def total(out, a):
        out[0] = sum(a)

    with pytest.raises(pm.CompileError, match="narrow-accumulator"):
        total.compile(np.zeros(1), pm.ArraySpec(pm.bfloat16))


def test_an_argument_of_the_wrong_rank_or_kind_is_a_launch_error(device):
    @pm.kernel
    def double(out, a):
        out[0] = 2 * a[0]

    for wrong in (np.zeros((2, 2)), np.zeros(()), 3, None):
        with pytest.raises(pm.LaunchError, match="`a`"):
            double.over(1)(np.zeros(1), wrong)


@pm.kernel
def measure_slices(out, a, start, stop, step):
    views = a[start:], a[:stop], a[start:stop], a[start::-1], a[:stop:-2], a[::step], a[1:][start:]
    for k, view in enumerate(views):
        out[k, 0] = len(view)
        for _ in view:
            out[k, 1] += 1


@pytest.mark.parametrize("bad", [-1, -(2**40), -(2**63)])
@WITH_DEBUG
def test_a_slice_that_faults_is_empty(device, bad):
    out = pm.full((7, 2), 0, pm.int64)
    with pytest.raises(pm.KernelError, match="is negative, and not a constant"):
        measure_slices.over(1)(out, pm.zeros(8), bad, bad, bad)
        device.synchronize()
    assert not out.numpy().any()
