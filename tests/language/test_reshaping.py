"""`reshape`, `.T`, `view(dtype)` and their kin, on arrays in a kernel."""

import numpy as np
import pytest

import pumice as pm
from pumice import ir
from tests.devices import WITH_DEBUG

TABLE = np.arange(6, dtype=np.int32) * 7


def assert_as_in_python(function, *args):
    """One work item must leave the arrays as the function itself does."""
    wanted, given = ([x.copy() if np.ndim(x) else x for x in args] for _ in range(2))
    function(*wanted)
    pm.kernel(function).over(1)(*given)
    assert [np.asarray(x).tobytes() for x in given] == [np.asarray(x).tobytes() for x in wanted], (
        given,
        wanted,
    )


@WITH_DEBUG
def test_reading(device):
    def k(out, a, n):
        for position, view in enumerate(
            (
                a.reshape(6, 4)[n:],
                a.reshape(n, -1),
                np.reshape(a[1], (4, 3), order="F"),
                a.reshape(a.shape[0], -1)[::-1, 1:-1:3],
                a[:, 1].T,
                a.transpose([1, 2, 0])[-1],
                np.moveaxis(a, 0, -1).swapaxes(0, 1)[n],
                a.mT[..., ::2].reshape([-1, 8]),
                a[0, :, None, 1],
                np.flip(a[None, 1].squeeze(0), 1),
                a.T.T[1].ravel()[None, 2:],
            )
        ):
            out[position, :2] = view.shape
            for k in range(view.size):
                out[position, 2 + k] = view[k // view.shape[1], k % view.shape[1]]

    assert_as_in_python(k, np.zeros((11, 26), "i4"), np.arange(24, dtype="i4").reshape(2, 3, 4), 2)


@WITH_DEBUG
def test_writing_through_any_kind_of_array(device):
    table = pm.constant(TABLE)

    @pm.kernel
    def k(out, a, cells):
        own, common = pm.local((2, 3), pm.int32), pm.shared(6, pm.int32)
        for n in range(6):
            own.ravel()[n] = table.reshape(3, 2).T[n // 3, n % 3]
            common.reshape(3, 2).T[n // 3, n % 3] = own[n // 3, n % 3]
        for n in range(6):
            out[n] = common[n]
        a.T[1] = (5, 6)
        a[:, 2:].ravel()[2] += 3  # NumPy would need a copy for this
        a.reshape(-1, 2)[0, :] = 9
        cells.reshape(2, 2).T[1, 0].pair[1] = 4

    out, a, cells = np.zeros(6, "i4"), np.zeros((2, 4), "i4"), np.zeros(4, [("pair", "i4", 2)])
    k[1, 1](out, a, cells)
    assert (out.tolist(), a.tolist()) == (TABLE.tolist(), [[9, 9, 0, 0], [0, 6, 3, 0]])
    assert cells["pair"].tolist() == [[0, 0], [0, 4], [0, 0], [0, 0]]


@WITH_DEBUG
def test_other_dtypes(device):
    pair = np.dtype([("a", "i2"), ("b", "u1", 2)])

    def k(out, floats, small, waves, n):
        bits, halves, words = floats.view(np.uint32), floats.view(np.int16), small.view(np.uint32)
        out[:4] = bits[0, 1], halves[1, n], words[n - 2], floats.view(pair)[1, 1]["b"][n - 2]
        out[4:] = waves.view(np.float32)[n], floats.view(np.complex64)[1, 0].imag, halves.shape[1]
        bits[0, 0] |= 0x80000000
        halves[0, n] = 0x4040
        halves[1, 2] += n
        words[0] = 0x01020304
        waves.view(np.float32)[n - 2] += 8
        small[1::2].view(np.int8)[n] = -2
        floats[1:].view(np.complex64)[0, 0] *= 2

    floats, small = np.float32([[1.5, 2.5], [3.1, 4.7]]), np.arange(8, dtype="u1")
    assert_as_in_python(k, np.zeros(7, "u4"), floats, small, np.complex64([1 + 2j, 3 + 4j]), 3)


@WITH_DEBUG
def test_no_update_is_lost(device):
    @pm.kernel
    def k(grid, counts, own, floats, waves):
        i = pm.global_id()
        grid.T[i % 3, 1] += 1
        grid.ravel()[0] += 2
        counts.view(pm.uint8)[i % 5] += 1
        own.view(pm.uint8)[i] = i
        pm.atomic.max(floats.view(pm.int32), 0, pm.bitcast(pm.float32(i), pm.int32))
        floats.view(pm.uint32)[1] += 1
        waves.view(pm.float32)[i % 2] += 1

    n = 60 if device.name == "debug" else 1200
    arrays = np.zeros((2, 3), "i4"), np.zeros(2, "u4"), np.zeros(n // 4, "u4"), np.zeros(2, "f4")
    k.over(n)(*arrays, waves := np.zeros(1, "c8"))
    grid, counts, own, floats = arrays
    assert grid.tolist() == [[2 * n, 0, 0], [n // 3] * 3]
    assert counts.view("u1").tolist() == [n // 5] * 5 + [0] * 3
    assert own.view("u1").tolist() == [x % 256 for x in range(n)]
    assert (floats[0], floats.view("u4")[1], waves[0]) == (n - 1, n, n / 2 * (1 + 1j))


@WITH_DEBUG
def test_faults_touch_no_memory(device):
    @pm.kernel
    def k(a, case, n):
        if case == 0:
            a.reshape(2, 3)[0, n] = 1
        elif case == 1:
            a[:n].reshape(2, 2)[0, 0] = 1
        elif case == 2:
            a.reshape(-1, n)[0, 0] = 1
        elif case == 3:
            a[:, None][0, n] = 1
        else:
            a[:n].view(pm.int32)[0] = 1

    said = r"index \(0, 3\) is out", "size 3 into the shape", "size 6 into", r"\(0, 1\)", "6 bytes"
    for case, (n, message) in enumerate(zip((3, 3, 4, 1, 3), said, strict=True)):
        with pytest.raises(pm.KernelError, match=message):
            k.over(1)(a := np.zeros(6, "i2"), case, n)
        assert not a.any()


def test_the_debug_device_sees_races_through_views():
    @pm.kernel
    def k(a, j):
        if pm.global_id():
            a.T.ravel()[j] = 1
        else:
            a.view(pm.uint8)[0, 5] = 1

    with pm.device("debug"):
        k.over(2)(np.zeros((2, 2), "i4"), 1)
        with pytest.raises(pm.KernelError, match="data race"):
            k.over(2)(np.zeros((2, 2), "i4"), 2)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a: pm.local(6, int).reshape(4, 2), r"size 6 into the shape \(4, 2\)"),
        (lambda a: a.reshape(-1, -1), "one length of a shape may be -1"),
        (lambda a: a.swapaxes(0, 2), "no axis 2"),
        (lambda a: a.squeeze(), "name them"),
        (lambda a: a.T[0, 0, 0], "gets 3 indices"),
        (lambda a: a.reshape(2, 3)[2, 0], r"index \(2, 0\) is out of range"),
        (lambda a: pm.atomic.add(a.view(pm.int32), (0, 0), 1), "before the launch"),
    ],
)
def test_refusals(function, message):
    @pm.kernel
    def k(a):
        function(a)

    with pytest.raises(pm.CompileError, match=message):
        k.over(1)(np.zeros((3, 2), "i2"))


def test_the_builder(device):
    b = ir.KernelBuilder("spread")
    a, i = b.array("a", pm.int32, ndim=2), b.global_id()
    a.T[0][1:][0] += 1
    a.reshape(-1)[i % 2 + 1] += 1
    a.view(pm.int16)[0, 0] += 1
    b.build().over(400)(a := np.zeros((2, 3), "i4"))
    assert a.tolist() == [[400, 200, 200], [400, 0, 0]]
