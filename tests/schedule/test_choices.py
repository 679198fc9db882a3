"""The schedules that large launches get: their results, their faults, and what is said of them."""

import math

import numpy as np
import pytest
from xdsl.dialects import scf

import pumice as pm
from pumice import ir
from pumice.jit import geometry, specialization
from pumice.jit.inspection import inspect_launch
from pumice.language.vulkan import Features

MATRIX = pm.ArraySpec(pm.float32, 2)


def matmul(c, a, b):
    i, j = pm.global_id(0), pm.global_id(1)
    total = 0.0
    for k in range(a.shape[1]):
        total += a[i, k] * b[k, j]
    c[i, j] = total


def softmax(out, a):
    i = pm.global_id()
    top = a[i, 0]
    for k in range(a.shape[1]):
        top = max(top, a[i, k])
    total = 0.0
    for k in range(a.shape[1]):
        out[i, k] = math.exp(a[i, k] - top)
        total += out[i, k]
    for k in range(a.shape[1]):
        out[i, k] /= total


def causal(out, a, b):
    i, j = pm.global_id(0), pm.global_id(1)
    total = 0.0
    for k in range(i + 1):
        total += a[i, k] * b[k, j]
    out[i, j] = total


def blur(out, a):
    x, y = pm.global_id(0), pm.global_id(1)
    total = 0.0
    for v in range(max(y - 1, 0), min(y + 2, a.shape[0])):
        for u in range(x - 1, x + 2):
            total += a[v, min(max(u, 0), a.shape[1] - 1)]
    out[y, x] = total


def halve(out, a):
    y, x = pm.global_id(0), pm.global_id(1)
    value = a[y, max(x - 1, 0)] + a[y, x]
    while value > 0.1:
        value *= 0.5
    out[y, x] = value


def transpose(out, a):
    i, j = pm.global_id(0), pm.global_id(1)
    out[i, j] = a[j, i]


def largest(out, a):
    i = pm.global_id()
    top, at = a[i, 0], 0
    for k in range(a.shape[1]):
        if a[i, k] > top:
            top, at = a[i, k], k
    out[i, 0], out[i, 1] = top, at


def gathered_sums(out, picks, x):
    i = pm.global_id()
    total = 0.0
    for k in range(picks.shape[1]):
        total += x[picks[i, k]]
    out[i] = total


def counted(out, a, counter):
    i = pm.global_id()
    for k in range(a.shape[1]):
        out[i, k] = a[i, k] + pm.atomic.add(counter, 0, 1)


def unscheduled(function):
    return pm.kernel(function, pipeline=lambda p: p.without("weigh-launch"))


def remarks_of(function, *arguments, target="cuda:sm_90"):
    remarks = pm.kernel(function).compile(*arguments, target=target).remarks
    first = function.__code__.co_firstlineno
    return [(x.line - first, x.message, x.help) for x in remarks if x.code == "choose-schedule"]


@pytest.mark.parametrize(
    ("function", "size", "shapes"),
    [
        (matmul, (133, 70), [(133, 70), (133, 37), (37, 70)]),
        (matmul, (256, 256), [(256, 256), (256, 64), (64, 256)]),
        (softmax, (37,), [(37, 1000), (37, 1000)]),
        (softmax, (500,), [(500, 51), (500, 51)]),
        (causal, (150, 64), [(150, 64), (150, 150), (150, 64)]),
        (blur, (300, 260), [(260, 300), (260, 300)]),
        (halve, (260, 300), [(260, 300), (260, 300)]),
        (transpose, (300, 333), [(300, 333), (333, 300)]),
    ],
)
def test_a_schedule_keeps_every_bit(device, function, size, shapes):
    rng = np.random.default_rng(0)
    hosts = [rng.standard_normal(shape, np.float32) for shape in shapes]
    results = []
    for kernel in (pm.kernel(function), unscheduled(function)):
        arrays = [pm.asarray(x, device=device, copy=True) for x in hosts]
        kernel.over(*size)(*arrays)
        results.append(arrays[0].numpy())
    assert results[0].tobytes() == results[1].tobytes()
    assert not (results[0] == hosts[0]).any()


def test_a_shared_maximum_keeps_pythons_rules_for_nan_and_ties(device):
    a = np.random.default_rng(0).choice(np.float32([-1, -0.0, 0.0, np.nan]), (64, 700))
    a[5] = np.arange(700)  # where every trip changes it
    out = pm.zeros((64, 2), pm.float32, device=device)
    pm.kernel(largest).over(64)(out, pm.asarray(a, device=device))
    at = [max(range(700), key=row.tolist().__getitem__) for row in a]
    assert out.numpy()[:, 1].tolist() == at
    assert (np.signbit(out.numpy()[:, 0]) == np.signbit(a[range(64), at])).all()


def test_a_fault_in_a_shared_loop_is_the_items_first(device):
    picks = np.random.default_rng(0).integers(0, 50, (40, 900), np.int32)
    picks[17, [300, 301, 800]] = 77, 88, 99
    arrays = [pm.asarray(x, device=device) for x in (np.zeros(40, "f"), picks, np.ones(50, "f"))]
    message = r"index 77 is out of range for `x` with shape \(50,\)"
    with pytest.raises(pm.KernelError, match=message) as caught:
        pm.kernel(gathered_sums).over(40)(*arrays)
        arrays[0].numpy()
    assert caught.value.line == gathered_sums.__code__.co_firstlineno + 4


def test_overlapping_arguments_get_no_schedule_and_the_right_result():
    a = np.random.default_rng(0).standard_normal((64, 400), np.float32)
    said = remarks_of(softmax, a, a)
    assert said == [
        (
            10,
            "not scheduled, since `out` overlaps `a` in this launch",
            "pass an array of its own for the result",
        )
    ]
    expected = np.empty_like(a)
    kernel = pm.kernel(softmax)
    kernel.over(64)(expected, a)
    kernel.over(64)(a, a)
    assert a.tobytes() == expected.tobytes()


@pytest.mark.parametrize("target", ["cuda:sm_90", "vulkan", "cpu"])
def test_remarks_stand_at_the_loop_and_at_its_loads(target):
    said = remarks_of(matmul, MATRIX, MATRIX, MATRIX, target=target)
    assert [line for line, text, _ in said if text.startswith("scheduled as blocks of")] == [3]
    assert {line for line, text, _ in said if "is staged by the whole block" in text} == {4}


def test_a_remark_names_what_rules_out_any_schedule():
    ((line, text, _),) = remarks_of(counted, MATRIX, MATRIX, pm.ArraySpec(pm.int32, 1))
    assert (line, text.partition(",")[0]) == (3, "not scheduled")
    assert "its result is used" in text


@pytest.mark.parametrize(("threads", "shared"), [(128, 16384), (64, 4096), (256, 512)])
def test_a_schedule_fits_a_small_device(threads, shared):
    target = Features(threads=threads, shared=shared).name
    for function, count in (matmul, 3), (softmax, 2), (transpose, 2):
        compiled = pm.kernel(function).compile(*[MATRIX] * count, target=target)
        assert math.prod(compiled.plan.block) <= threads
        assert compiled.plan.shared_bytes + compiled.plan.pool_bytes <= shared


def test_a_schedule_leaves_room_for_gathered_atomics():
    @pm.kernel
    def odd_pairs(count, a, b):
        i, j = pm.global_id(0), pm.global_id(1)
        total = 0
        for k in range(a.shape[1]):
            total += abs(a[i, k] - b[j, k])
        if total % 2:
            count[i] += 1

    count, a = np.zeros(1025, np.int32), np.ones((1025, 130), np.int32)
    form = geometry.by_size((1025, 513))
    target = Features(shared=32768).name
    compiled = inspect_launch(odd_pairs, odd_pairs.bind((count, a, a), {}), form, target)
    assert {"stage", "aggregate-atomics"} <= {name for name, _ in compiled.stages}
    assert 16384 < compiled.plan.shared_bytes + compiled.plan.pool_bytes <= 32768


def test_a_maths_function_rounds_alike_in_small_and_large_launches(device):
    @pm.kernel(float=pm.float32)
    def series(out, x, n, m):
        i = pm.global_id()
        total, power = 0.0, 3.0
        for k in range(n):
            total += x[i] ** k + math.exp(-k / 0.7)
        for _ in range(n):
            total += abs(x[i]) ** power
            power += x[i]
        for k in range(m):
            total += x[i] * k
        out[i] = total + x[i] ** m

    x = pm.asarray(np.random.default_rng(0).standard_normal(50_000, np.float32), device=device)
    small, large = (pm.zeros(n, pm.float32, device=device) for n in (500, 50_000))
    for out in small, large:
        series.over(out.size)(out, x, 5, 4)
    assert small.numpy().tobytes() == large.numpy()[:500].tobytes()


def test_an_unsound_schedule_is_dropped_with_a_remark():
    class Reckless(ir.KernelPass):
        name = "reckless"

        def run(self, context, function):
            (loop,) = ir.find(function, scf.ForOp)
            ir.Schedule((ir.Split(8),), 0, trips=((loop, ir.Split(4)),)).write(function)

    @pm.kernel(pipeline=lambda p: p.replace("choose-schedule", Reckless()))
    def every_other(a):
        i = pm.global_id()
        for k in range(2, a.shape[1]):
            a[i, k] += a[i, k - 2]

    a = np.ones((16, 2000), np.float32)
    every_other.over(16)(a)
    assert (a == np.arange(2000) // 2 + 1).all()
    assert "two trips may meet at an element of `a`" in str(every_other.compile(a).explain())


def test_new_sizes_cause_few_compiles_and_a_much_larger_one_gets_its_own(monkeypatch):
    made, build = [], specialization.Specialization.compile

    def counting(*arguments):
        made.append(build(*arguments))
        return made[-1]

    monkeypatch.setattr(specialization, "MAX_VARIANTS", 3)
    monkeypatch.setattr(specialization.Specialization, "compile", counting)
    kernel, rng = pm.kernel(matmul, pipeline=lambda p: p), np.random.default_rng(0)

    def launch(m, n, k):
        a, b = (rng.integers(-3, 4, shape).astype(np.float32) for shape in ((m, k), (k, n)))
        kernel.over(m, n)(c := np.empty((m, n), np.float32), a, b)
        assert (c == a @ b).all()

    for _ in range(100):
        launch(*rng.integers(24, 48, 3).tolist())
    assert len(made) <= 3 * 3 + 1
    launch(512, 512, 256)
    assert made[-1].plan.block == kernel.compile(MATRIX, MATRIX, MATRIX, target="cpu").plan.block


def test_a_sweep_of_short_loops_leaves_later_launches_their_bits(monkeypatch):
    def accumulate(c, a, b):
        i, j = pm.global_id(0), pm.global_id(1)
        for k in range(a.shape[1]):
            c[i, j] += a[i, k] * b[k, j]

    monkeypatch.setattr(specialization, "MAX_VARIANTS", 3)
    used, fresh = (pm.kernel(accumulate, pipeline=lambda p: p) for _ in range(2))

    def launch(kernel, depth):
        rng = np.random.default_rng(depth)
        a, b = (rng.standard_normal(shape, np.float32) for shape in ((128, depth), (depth, 128)))
        kernel.over(128, 128)(c := np.zeros((128, 128), np.float32), a, b)
        return c.tobytes()

    for depth in range(2, 16):
        launch(used, depth)
    assert launch(used, 100) == launch(fresh, 100)


def test_remarks_name_an_uncounted_loop_and_give_no_float_advice_for_integers():
    def every_other(out, a):
        i, k = pm.global_id(), 0
        while k < a.shape[1]:
            out[i] += a[i, k]
            k += 2

    def hashes(out, a):
        i, state = pm.global_id(), 7
        for x in a[i]:
            state = (state ^ x) * 16777619
        out[i] = state

    arrays = pm.ArraySpec(pm.int64, 1), pm.ArraySpec(pm.int64, 2)
    assert "its trips are not counted" in str(pm.kernel(every_other).compile(*arrays).explain())
    helps = [help for _, text, help in remarks_of(hashes, *arrays) if "in order" in text]
    assert [bool(x) for x in helps] == [False]


def test_loops_that_read_from_the_cache_are_not_shared_out():
    def flat(c, a, b, n, depth):
        i, j = divmod(pm.global_id(), n)
        total = 0.0
        for k in range(depth):
            total += a[i * depth + k] * b[k * n + j]
        c[i * n + j] = total

    def upper(out, a):
        i, j = pm.global_id(0), pm.global_id(1)
        if j > i:
            total = 0.0
            for k in range(a.shape[1]):
                total += a[i, k] * a[j, k]
            out[i, j] = total

    c, a = np.zeros((1024, 1024), np.float32), np.zeros((1024, 1024), np.float32)
    launches = (
        (flat, (c.size,), (c.ravel(), a.ravel(), a.ravel(), 1024, 1024)),
        (upper, c.shape, (c, a)),
    )
    for function, size, arguments in launches:
        kernel = pm.kernel(function)
        form = geometry.by_size(size)
        compiled = inspect_launch(kernel, kernel.bind(arguments, {}), form, "cuda:sm_90")
        assert "__shfl_sync" not in compiled.source
