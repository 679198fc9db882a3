"""Inactive lanes touch no memory, and neither fault nor trap. Here that would end the process."""

import ctypes
import mmap
import sys

import numpy as np
import pytest

import pumice as pm

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")

COUNT = 77
"""Two whole vectors and a part of one."""
SIZES = [np.uint8, np.int16, np.float32, np.int64]
RECORD = np.dtype([("a", "u1"), ("b", "i2"), ("c", "f4"), ("d", "i8")], align=True)


def guarded(values, at_end):
    """A copy that ends, or begins, at a page that may not be touched."""
    page = mmap.PAGESIZE
    room = -(-values.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    for guard in (memory, memory[-page:]):
        address = ctypes.c_void_p(guard.ctypes.data)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(page), 0) == 0
    start = page + (room - values.nbytes) * at_end
    copy = memory[start : start + values.nbytes].view(values.dtype)
    copy[:] = values
    return copy


@pm.kernel(checked=False)
def move(outs1, outs2, outs4, outs8, a1, a2, a4, a8, n, skip, step: pm.Const[int]):
    """The first `skip` threads lie before the arrays, and some more after them."""
    i = pm.thread_idx.x - skip
    if 0 <= i < n:
        at = i * step if step > 0 else (n - 1 - i) * -step
        for out, a in ((outs1, a1), (outs2, a2), (outs4, a4), (outs8, a8)):
            out[at] = a[at] + 1


@pytest.mark.parametrize("step", [1, -1, 2, -3, 4])
def test_a_run_ends_with_the_array_and_leaves_its_gaps_alone(processor, step):
    length = (COUNT - 1) * abs(step) + 1
    for at_end, skip in ((True, 0), (False, 0), (True, 19), (False, 19)):
        sources = [guarded((np.arange(length) % 100).astype(x), at_end) for x in SIZES]
        outs = [guarded(np.full(length, 111, x), at_end) for x in SIZES]
        move[1, 128](*outs, *sources, COUNT, skip, step)
        for out, source in zip(outs, sources, strict=True):
            expected = np.full_like(out, 111)
            expected[:: abs(step)] = source[:: abs(step)] + 1
            np.testing.assert_array_equal(out, expected)


@pm.kernel
def bump_fields(records):
    i = pm.global_id()
    records[i].a += 1
    records[i].c += records[i].b
    records[i].d += 3


@pm.kernel
def swap_pairs(pairs):
    i = pm.global_id()
    pairs[2 * i], pairs[2 * i + 1] = pairs[2 * i + 1], pairs[2 * i]


def test_records_and_merged_accesses_end_with_the_array(processor):
    before = np.zeros(COUNT, RECORD)
    before["b"] = np.arange(COUNT)
    for at_end in (True, False):
        bump_fields.over(COUNT)(records := guarded(before, at_end))
        assert records.tolist() == [(1, i, i, 3) for i in range(COUNT)]
        swap_pairs.over(COUNT)(pairs := guarded(np.arange(2 * COUNT, dtype=np.int32), at_end))
        np.testing.assert_array_equal(pairs, np.arange(2 * COUNT) ^ 1)


@pm.kernel(checked=False)
def gather(outs1, outs2, outs4, outs8, a1, a2, a4, a8, places):
    at = places[pm.global_id()]
    if 0 <= at < len(a1):
        for out, a in ((outs1, a1), (outs2, a2), (outs4, a4), (outs8, a8)):
            out[at] = a[at]


def test_a_gather_and_a_scatter_skip_the_places_of_inactive_lanes(processor, rng):
    places = rng.permutation(np.arange(-40, COUNT + 40, dtype=np.int32))
    for at_end in (True, False):
        sources = [guarded(np.arange(1, COUNT + 1).astype(x), at_end) for x in SIZES]
        outs = [guarded(np.zeros(COUNT, x), at_end) for x in SIZES]
        gather.over(len(places))(*outs, *sources, guarded(places, at_end))
        np.testing.assert_array_equal(outs, sources)


@pm.kernel
def unguarded(out, a, shift):
    i = pm.global_id()
    out[i + shift] = a[i + shift]


def test_a_lane_that_faults_touches_nothing(processor):
    for at_end, shift in ((True, 5), (False, -5)):
        out, a = (guarded(np.ones(COUNT, np.float32), at_end) for _ in range(2))
        with pytest.raises(pm.KernelError, match="out of range"):
            unguarded.over(COUNT)(out, a, shift)


@pm.kernel(checked=False)
def rarely(out, far, flags, where, divisor):
    i = pm.global_id()
    if flags[i]:
        out[i] = far[where] + 100 // divisor
    for _ in range(flags[i]):
        pm.atomic.add(far, where, 1)


def test_what_is_uniform_does_not_run_when_no_lane_does():
    out, far = np.zeros(COUNT, np.int32), guarded(np.zeros(4, np.int32), True)
    rarely.over(COUNT)(out, far, np.zeros(COUNT, np.int32), 4, 0)
    assert not out.any()


@pm.kernel
def divide(quotients, remainders, a, b):
    i = pm.global_id()
    if b[i] != 0 and b[i] != -1:
        quotients[i], remainders[i] = a[i] // b[i], a[i] % b[i]
        assert b[i] != 0


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_inactive_lanes_do_not_divide(processor, dtype, rng):
    a, b = np.full(COUNT, np.iinfo(dtype).min), rng.integers(-3, 4, COUNT).astype(dtype)
    a, active = a.astype(dtype), (b != 0) & (b != -1)
    divide.over(COUNT)(*(found := np.zeros((2, COUNT), dtype)), a, b)
    np.testing.assert_array_equal(found[:, active], np.divmod(a[active], b[active]))
    assert not found[:, ~active].any()


def test_a_masked_load_is_not_folded_into_the_shuffle_of_its_fields(processor):
    @pm.kernel
    def swap_twice(a, b, n):
        i = pm.global_id()
        if i < n:
            b[i].f0, b[i].f1 = b[i].f1, b[i].f0
        pm.barrier()
        if i < n:
            b[i].f0, b[i].f1 = b[i].f1, b[i].f0
            for _ in range(n % 3):
                a[i].f0 += 1

    pairs = np.arange(200, dtype=np.int32).view("i4,i4")
    swap_twice[15, 7](np.zeros_like(pairs), last := guarded(pairs, True), 100)
    np.testing.assert_array_equal(last, pairs)
