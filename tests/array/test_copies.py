"""`pm.copy`, and assignment to a view."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pumice as pm
from pumice.runtime.drivers.cpu.driver import CpuDriver


@pytest.mark.parametrize(
    "keys",
    [
        np.s_[10:20, 500:510],
        np.s_[::2, 500:],
        np.s_[1:, :-1],
        np.s_[:-1, 1:],
        np.s_[:, ::-1],
        np.s_[::2, 1::2],
        np.s_[:, :],
        np.s_[5:5, 7:7],
    ],
    ids=str,
)
def test_a_copy_within_one_array_acts_as_numpy_s_does(device, keys):
    (to, source), expected = keys, np.arange(1000, dtype=np.int16)
    array = pm.asarray(expected)
    pm.copy(array[to], array[source])
    expected[to] = expected[source]
    np.testing.assert_array_equal(array.numpy(), expected)


def test_an_array_is_transposed_in_place(device, rng):
    host = rng.random((40, 40))
    array = pm.asarray(host)
    pm.copy(array, array.T)
    np.testing.assert_array_equal(array.numpy(), host.T)


def test_a_strided_copy_keeps_every_bit_of_a_nan(device):
    bits = np.array([0x7C01, 0xFE55, 0x8000], np.uint16)
    reversed_ = pm.asarray(bits.view(np.float16))[::-1].numpy()
    np.testing.assert_array_equal(reversed_.view(np.uint16), bits[::-1])


def test_either_side_may_be_a_strided_numpy_array(device):
    array, host = pm.zeros(6, pm.int16), np.arange(6, dtype=np.int16)
    pm.copy(array[::2], host[:2:-1])
    pm.copy(host[1::2], array[:3])
    assert array.numpy().tolist() == [5, 0, 4, 0, 3, 0]
    assert host.tolist() == [0, 5, 2, 0, 4, 4]


def test_only_asarray_and_pinned_memory_cross_devices(device):
    other = pm.Device("other", CpuDriver())
    array, far = pm.zeros(3, pm.int16), pm.asarray([1, 2, 3], pm.int16, device=other)
    with pytest.raises(ValueError, match=r"from other to .*pm\.asarray"):
        pm.copy(array, far)
    assert pm.asarray(far[::-1], device=device).numpy().tolist() == [3, 2, 1]
    pinned = pm.pinned(3, pm.int16, device=other)
    pm.copy(pinned, far)
    pm.copy(array, pinned)
    assert array.numpy().tolist() == [1, 2, 3]


def test_assignment_broadcasts(device):
    array = pm.zeros((3, 3), pm.int16)
    array[:] = [1, 2, 3]
    array[1:, 0] = 9
    array[:, 1:] = array[:, :1]
    assert array.numpy().tolist() == [[1, 1, 1], [9, 9, 9], [9, 9, 9]]


def test_a_mismatched_copy_is_refused_and_changes_nothing(device):
    array = pm.zeros(4, pm.int32)
    with pytest.raises(ValueError, match=r"\(1,\).*\(4,\)"):
        pm.copy(array, np.ones(1, np.int32))
    with pytest.raises(ValueError, match=r"\(2, 4\)"):
        array[:] = np.ones((2, 4))
    with pytest.raises(TypeError, match=r"float32.*int32"):
        pm.copy(array, np.ones(4, np.float32))
    with pytest.raises(TypeError, match="`src`"):
        pm.copy(array, [1, 2, 3, 4])
    assert not array.numpy().any()


FIELDS = np.dtype([("a", "f4"), ("b", "f4"), ("c", "f4")])


@pm.kernel
def copy_records(out, x):
    out[pm.global_id()] = x[pm.global_id()]


@pm.fuse
def fused_assignment(out, x):
    out[...] = x


def some_fields():
    """Records, their fields `a` and `c`, and new values for those."""
    records, new = np.array([(1, 2, 3), (4, 5, 6)], FIELDS), np.array([(7, 8, 9)] * 2, FIELDS)
    return records, records[["a", "c"]], new[["a", "c"]]


@pytest.mark.parametrize("write", [pm.copy, copy_records.over(2)], ids=["copy", "kernel"])
@pytest.mark.parametrize("place", [np.asarray, pm.asarray])
def test_writing_some_fields_of_numpy_s_records_leaves_the_others(device, write, place):
    records, part, new = some_fields()
    write(part, place(new))
    assert records.tolist() == [(7, 2, 9), (7, 5, 9)]


@pytest.mark.parametrize(
    "write",
    [
        pm.copy,
        lambda out, x: pm.copy(out, x.numpy()),
        lambda out, x: out.__setitem__(..., x[0]),
        lambda out, x: out.__setitem__(..., (7, 9)),
        lambda out, x: out.__setitem__([1, 0], x),
        lambda out, x: out.__setitem__(pm.asarray([True, True], device="cpu"), x[0]),
        fused_assignment,
    ],
)
def test_an_array_that_shares_some_fields_leaves_the_others(write):
    records, part, new = some_fields()
    write(pm.asarray(part, copy=False), pm.asarray(new, device="cpu"))
    assert records.tolist() == [(7, 2, 9), (7, 5, 9)]


@pytest.mark.parametrize("is_pinned", [False, True])
def test_what_the_host_writes_over_a_fault_is_sound(device, is_pinned):
    @pm.kernel
    def beyond(out, index):
        out[0] = out[index]

    x = (pm.pinned if is_pinned else pm.empty)(4, pm.int32)
    with pytest.raises(pm.KernelError):
        beyond.over(1)(x, 4)
        device.synchronize()
    x[:2] = np.int32([1, 2])
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(x[:2].tolist).result() == [1, 2]
        assert isinstance(pool.submit(x.tolist).exception(), pm.KernelError)


def test_the_host_can_fill_an_array_of_a_graph_that_has_not_run(device):
    with device.stream().capture():
        x = pm.zeros(2, pm.int32)
    x[...] = np.int32([1, 2])
    assert x.tolist() == [1, 2]


@pytest.mark.parametrize(
    "share",
    [
        pm.from_dlpack,
        lambda x: pm.asarray(x, copy=False),
        lambda x: pm.from_dlpack(x, device="debug"),
    ],
)
def test_a_write_through_a_shared_array_bumps_a_host_tensor_s_version(share):
    torch = pytest.importorskip("torch")
    x = share(tensor := torch.ones(2))
    for write in (lambda: x.__iadd__(1), lambda: pm.copy(x, np.float32([5, 6]))):
        before = tensor._version
        write()
        assert tensor._version > before
    with pytest.raises(TypeError, match="requires grad"):
        share(tensor.requires_grad_())
