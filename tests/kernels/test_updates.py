"""Under `over`, `+=` and its like lose no update. Other updates that race are refused."""

import re

import numpy as np
import pytest

import pumice as pm
from pumice import ir
from pumice.language import dtypes
from tests.devices import WITH_DEBUG

PARTICLE = np.dtype([("position", "f4", 3), ("hits", "i2"), ("seen", "?")], align=True)


def items_for(device):
    """Enough for several CPU threads and many warps, where that is quick."""
    return 120 if device.name == "debug" else 20_000


def bump(a, k, x):
    a[k] += x


def total(a, x, i):
    a[0, 0] += x[i]


def histogram(a, x, i):
    a[0, x[i]] -= 1


def neighbours(a, x, i):
    a[i % 4, 0] += 1
    a[i // 4 % 4, 0] += x[i]


def through_views_and_a_helper(a, x, i):
    row = a[1:][i % 3]
    bump(row[::-1], x[i], 2)


def in_a_loop_and_a_branch(a, x, i):
    for k in range(x[i]):
        if k != 2:
            a[k % 4, x[i]] += k


def bits(a, x, i):
    a[0, x[i]] |= 1 << i % 31
    a[1, x[i]] ^= i
    a[2, x[i]] &= ~(1 << i % 5)


def with_a_float(a, x, i):
    a[0, x[i]] += 1.5


def after_a_long_loop(a, x, i):
    def slowly():
        trips = 0
        while trips < (1100 if i < 3 else 1):
            trips += 1
        return trips

    a[0, 0] += slowly()


@WITH_DEBUG
@pytest.mark.parametrize(
    "body",
    [
        total,
        histogram,
        neighbours,
        through_views_and_a_helper,
        in_a_loop_and_a_branch,
        bits,
        with_a_float,
        after_a_long_loop,
    ],
)
def test_a_launch_gives_what_a_loop_over_its_items_gives(device, rng, body):
    @pm.kernel
    def launch(a, x):
        body(a, x, pm.global_id())

    x = rng.integers(0, 8, items_for(device), np.int32)
    a = rng.integers(0, 99, (4, 8), np.int32)
    expected = a.copy()
    for i in range(x.size):
        body(expected, x, i)
    launch.over(x.size)(a, x)
    np.testing.assert_array_equal(a, expected)


@pm.kernel
def scatter(a, at, x):
    i = pm.global_id()
    a[at[i]] += x[i]


@WITH_DEBUG
@pytest.mark.parametrize("dtype", [*dtypes.KINDS, *dtypes.COMPLEX], ids=str)
def test_every_type_loses_nothing(device, needs, rng, dtype):
    if dtype.itemsize >= 8:
        needs("float64", "atomic_int64")
    at = rng.permutation(np.arange(120) % 15)  # Even float8 counts to 8 exactly.
    x = np.full(at.size, 1 + 1j if dtype.kind == "c" else 1, dtype)
    a, expected = np.zeros((2, 17), dtype)
    for k in at:
        expected[k + 1] += x[0]
    scatter.over(at.size)(a[1:], at, x)
    assert a.tobytes() == expected.tobytes()


@pytest.mark.parametrize("amount", [np.float32(1e-42), np.float64(0.1), np.float64(2.0)], ids=str)
def test_each_sum_rounds_as_the_plain_one_does(device, needs, amount):
    needs("float64", "denormal32")
    at, a, expected = np.arange(90) % 3 * 20_000, np.zeros(60_000, np.float32), np.float32(0)
    for _ in range(30):
        expected = np.float32(expected + amount)
    scatter.over(at.size)(a, at, np.full(at.size, amount))
    assert a[::20_000].tolist() == [expected] * 3


@WITH_DEBUG
def test_fields_and_vectors_lose_nothing(device):
    @pm.kernel
    def gather(cells):
        i = pm.global_id()
        cells[i % 2].position += pm.vec(1, 2, 3)
        cells[0].position.y -= 1
        cells["hits"][i % 2] += 1
        cells[1].seen |= i == 7

    cells, n = np.zeros(2, PARTICLE), items_for(device) // 2
    gather.over(2 * n)(cells)
    assert cells["position"].tolist() == [[n, 0, 3 * n], [n, 2 * n, 3 * n]]
    assert (cells["hits"].tolist(), cells["seen"].tolist()) == ([n, n], [False, True])


@WITH_DEBUG
def test_items_that_meet_only_through_their_arguments_lose_nothing(device):
    @pm.kernel
    def both(a, b):
        i = pm.global_id()
        a[i] += 1
        b[i] += 2

    n = items_for(device)
    a, b = pm.zeros(n + 1, pm.int32), pm.zeros(n, pm.int32)
    both.over(n)(a, b)
    both.over(n)(a[1:], a)
    assert a.tolist() == [3, *[4] * (n - 1), 1]


@WITH_DEBUG
def test_an_update_does_not_undo_another_items_atomic(device):
    @pm.kernel
    def mixed(a):
        a[pm.global_id()] += 1
        pm.atomic.add(a, a.size - 1 - pm.global_id(), 2)

    a = np.zeros(items_for(device), np.int32)
    mixed.over(a.size)(a)
    assert (a == 3).all()


def test_rows_that_overlap_in_this_launch_lose_nothing(device):
    @pm.kernel
    def rows(a, stride):
        a[pm.global_id(0) * stride + pm.global_id(1)] += 1

    for stride in 64, 63, 1, 0:
        a = np.zeros(64 * 64, np.int32)
        rows.over((64, 64))(a, stride)
        places = np.add.outer(np.arange(64) * stride, np.arange(64))
        np.testing.assert_array_equal(a, np.bincount(places.ravel(), minlength=a.size))


def test_an_update_out_of_range_faults_and_ends(device):
    a = np.zeros(3, np.int8)
    with pytest.raises(pm.KernelError, match="index 3 is out of range"):
        scatter.over(4)(a, np.arange(4), np.ones(4, np.int8))


@pytest.mark.parametrize("without", [(), ("share-expressions", "fold")], ids=["all", "fewer"])
def test_the_builder_loses_nothing(device, without):
    b = ir.KernelBuilder("counts", pipeline=lambda passes: passes.without(*without))
    a, i = b.array("a", pm.int32), b.global_id()
    a[1:][b.cast(i % 2, pm.int32)] += 2
    a[0] -= 1
    counts = np.zeros(3, np.int32)
    b.build().over(1000)(counts)
    assert counts.tolist() == [-1000, 1000, 1000]


def own_element(a, m, n):
    a[pm.global_id()] += 1


def own_row(a, m, n):
    for k in range(n):
        m[pm.global_id(), k] += a[k]


def own_row_as_a_view(a, m, n):
    row = a[pm.global_id() * n : (pm.global_id() + 1) * n]
    for k in range(n):
        row[k] += 1


def flat_row(a, m, n):
    for k in range(n):
        a[pm.global_id() * n + k] -= 1


def quotient_and_remainder(a, m, n):
    m[pm.global_id() // n, pm.global_id() % n] += 1


def three_digits(a, m, n):
    for j in range(n):
        for k in range(len(m)):
            a[(pm.global_id() * n + j) * len(m) + k] += 1


def in_32_bits(a, m, n):
    for k in range(n):
        a[pm.int32(pm.global_id()) * n + k] += 1


def shift_and_mask(a, m, n):
    m[pm.global_id() >> 4, pm.global_id() & 15] += 1


def three_remainders(a, m, n):
    i, rows = pm.global_id(), len(m)
    m[i // (rows * n), i // n % rows * n + i % n] += 1


def three_quotients(a, m, n):
    i, rows = pm.global_id(), len(m)
    m[i // (rows * n) * n + i % n, i % (rows * n) // n] += 1


def interleaved(a, m, n):
    a[2 * pm.global_id()] += 1
    a[2 * pm.global_id() + 1] += 2


def strided_loop(a, m, n):
    for k in range(pm.global_id(), n, pm.global_size()):
        a[k] += 1


def first_item_alone(a, m, n):
    if pm.global_id() == 0:
        a[0] += 1


def two_arrays(a, m, n):
    a[n - 1 - pm.global_id()] += 1
    m[0, pm.global_id()] += 1


@pytest.mark.parametrize(
    "function",
    [
        own_element,
        own_row,
        own_row_as_a_view,
        flat_row,
        quotient_and_remainder,
        three_digits,
        in_32_bits,
        shift_and_mask,
        three_remainders,
        three_quotients,
        interleaved,
        strided_loop,
        first_item_alone,
        two_arrays,
    ],
)
def test_items_that_never_meet_need_no_atomic(function):
    specs = pm.ArraySpec(pm.float32, 1), pm.ArraySpec(pm.float32, 2), 4
    source = pm.kernel(function).compile(*specs, target="cuda:sm_90").source
    assert not re.search(r"::atomic(Add|CAS)\((?!&?fault)", source[source.index("__global__") :])


def largest(a, x):
    a[0] = max(a[0], x[pm.global_id()])


def smallest_by_a_branch(a, x):
    if x[pm.global_id()] < a[0]:
        a[0] = x[pm.global_id()]


def spelled_out(a, x):
    a[0] = a[0] + x[pm.global_id()]


def affine(a, x):
    a[pm.global_id() // 2] = 2 * a[pm.global_id() // 2] + x[pm.global_id()]


def every_fourth(a, x):
    old = a[pm.global_id() % 4]
    a[pm.global_id() % 4] = np.minimum(old, x[pm.global_id()])


def by_a_run_time_period(a, x):
    k = pm.global_id() % (len(a) - 5)
    a[k] = max(a[k], x[pm.global_id()])


def by_run_time_groups(a, x):
    k = pm.global_id() // (len(a) - 5)
    a[k] = a[k] - x[pm.global_id()]


@pytest.mark.parametrize("name", ["cpu", "debug"])
@pytest.mark.parametrize(
    ("function", "atomic"),
    [
        (largest, "max"),
        (smallest_by_a_branch, "min"),
        (spelled_out, "add"),
        (affine, "compare_exchange"),
        (every_fourth, "min"),
        (by_a_run_time_period, "max"),
        (by_run_time_groups, "sub"),
    ],
)
def test_an_update_that_races_is_refused_with_its_atomic(name, function, atomic):
    kernel, arrays = pm.kernel(function), (np.full(8, 4, np.float32), np.arange(8, dtype="f4"))
    with pm.device(name):
        kernel.over(1)(*arrays)  # One item races with no other.
        for launch in kernel.over(8), kernel[1, 8], kernel[8, 1]:
            with pytest.raises(pm.CompileError, match=f"pm.atomic.{atomic}`") as caught:
                launch(*arrays)
            assert [x.code for x in caught.value.diagnostics] == ["racing-update"]


def test_a_sum_that_races_in_a_launch_by_blocks_is_refused():
    @pm.kernel
    def add_up(a):
        a[0] += 1

    with pytest.raises(pm.CompileError, match=r"use `pm\.atomic\.add`"):
        add_up[2, 32](np.zeros(1))


def append(a, x):
    x[a[0]] = pm.global_id()
    a[0] += 1


def share_of_the_total(a, x):
    a[0] += x[pm.global_id()]
    x[pm.global_id()] //= a[0]


@pytest.mark.parametrize("name", ["cpu", "debug"])
@pytest.mark.parametrize("function", [append, share_of_the_total])
def test_a_read_of_what_other_items_are_adding_to_is_refused(name, function):
    kernel, arrays = pm.kernel(function), (np.zeros(1, np.int32), np.ones(8, np.int32))
    with pm.device(name):
        kernel.over(1)(*arrays)
        with pytest.raises(pm.CompileError, match="while others read it") as caught:
            kernel.over(8)(*arrays)
    assert [x.code for x in caught.value.diagnostics] == ["racing-update"]


def test_what_lies_beside_a_total_can_be_read(device):
    @pm.kernel
    def count(a, own):
        i = pm.global_id()
        a[0].hits += a[1].hits + a[0].seen
        a[0].hits -= 1
        own[i] += 1
        own[i] += own[i] + 1

    a, own = np.array([(0, 0, True), (0, 2, False)], PARTICLE), np.zeros(8, np.int32)
    count.over(8)(a, own)
    assert (a["hits"].tolist(), own.tolist()) == ([16, 2], [3] * 8)


def in_a_grid_stride_loop(a, x):
    for i in range(pm.global_id(), len(x), pm.global_size()):
        a[0] += x[i]


def once_a_warp(a, x):
    total = pm.warp.sum(x[pm.global_id()])
    if pm.warp.lane() == 0:
        a[0] += total


def inside_a_border(a, x):
    if 5 <= pm.global_id() < len(x) - 5:
        a[0] += x[pm.global_id()]


@pytest.mark.parametrize("function", [in_a_grid_stride_loop, once_a_warp, inside_a_border])
@pytest.mark.parametrize("shape", [(2, 32), (1, 64)])
def test_a_race_is_found_behind_the_usual_loops_and_guards(function, shape):
    with pytest.raises(pm.CompileError, match=r"use `pm\.atomic\.add`"):
        pm.kernel(function)[shape](np.zeros(1), np.ones(64))


def test_those_loops_and_guards_are_not_refused_where_one_thread_passes():
    a = np.zeros(1)
    pm.kernel(in_a_grid_stride_loop)[2, 32](a, np.ones(1))
    pm.kernel(once_a_warp)[1, 32](a, np.ones(32))
    pm.kernel(inside_a_border)[2, 32](a, np.ones(11))
    assert a[0] == 1 + 32 + 1


def guarded(a, n):
    if pm.global_id() == n:
        a[0] *= 2


def after_a_return(a, n):
    if pm.global_id() > 0:
        return
    a[0] *= 2


def only_below(a, n):
    if pm.global_id() < n:
        a[0] *= 2


def chosen_by_data(a, n):
    if a[1 + pm.global_id()] == 2:
        a[0] *= 2


def one_trip_in_all(a, n):
    for _ in range(pm.global_id(), n):
        a[0] *= 2


def last_to_arrive(a, n):
    if pm.atomic.add(a, 1, 1) == 4:
        a[0] *= 2


@WITH_DEBUG
@pytest.mark.parametrize(
    "function",
    [guarded, after_a_return, only_below, chosen_by_data, one_trip_in_all, last_to_arrive],
)
def test_an_update_that_one_item_makes_is_not_refused(device, function):
    a = np.array([3, 1, 2, 3, 4], np.int32)
    pm.kernel(function).over(4)(a, 1)
    assert a[0] == 6
