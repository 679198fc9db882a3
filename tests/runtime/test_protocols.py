"""NumPy, DLPack and `__cuda_array_interface__`, both ways, with no other library."""

import gc
import weakref

import numpy as np
import pytest

import pumice as pm
from pumice.runtime.interop import dlpack

DTYPES = [pm.bool, pm.int8, pm.uint64, pm.float16, pm.bfloat16, pm.float8_e5m2, pm.complex64]


@pm.kernel
def increment(a):
    a[pm.global_id()] += 1


class ByDlpack:
    """Another library's array, as far as Pumice can tell."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class ByOldDlpack(ByDlpack):
    def __init__(self, array):
        super().__init__(array)
        self.__dlpack__ = lambda stream=None: array.__dlpack__(stream=stream)


class ByInterface:
    def __init__(self, array, **changes):
        if array.device.name == "cpu":
            pytest.skip("this interface is for a GPU's memory")
        self.array = array
        self.__cuda_array_interface__ = array.__cuda_array_interface__ | changes


@pytest.fixture
def fresh(device):
    """Imported arrays land on the device that `pm.device` gives."""
    return device


@pytest.mark.parametrize("share", [np.from_dlpack, np.asarray])
@pytest.mark.parametrize("key", [np.s_[:], np.s_[::-2], np.s_[3:7]], ids=str)
def test_numpy_shares_an_array_on_the_cpu_and_keeps_it_alive(share, key):
    a = pm.asarray(np.arange(8), device="cpu")
    seen = share(a[key])
    increment.over(8)(a)
    a.close()
    pm.zeros(8, pm.int64, device="cpu").numpy()
    np.testing.assert_array_equal(seen, np.arange(1, 9)[key])


@pytest.mark.parametrize("share", [pm.from_dlpack, lambda x: pm.asarray(x, copy=False)])
def test_a_numpy_array_is_shared_when_asked_and_held_no_longer_than_needed(share):
    host = np.arange(8)
    a, owner = share(host[::-2]), weakref.ref(host)
    increment.over(4)(a)
    assert host.tolist() == [0, 2, 2, 4, 4, 6, 6, 8]
    del host
    assert owner() is not None
    del a
    assert owner() is None


def test_a_numpy_array_is_otherwise_copied(device):
    host = np.arange(8)
    increment.over(8)(a := pm.asarray(host))
    assert (a.numpy()[0], host[0]) == (1, 0)


def test_read_only_memory_stays_so():
    a = pm.from_dlpack(np.frombuffer(bytes(64), np.int64))
    with pytest.raises(pm.LaunchError, match="read-only"):
        increment.over(8)(a)
    assert not np.from_dlpack(a).flags.writeable


@pytest.mark.needs("memory that DLPack can share")
def test_what_has_no_protocol_or_no_dlpack_type_is_refused(device):
    with pytest.raises(TypeError, match="list"):
        pm.from_dlpack([1])
    with pytest.raises(BufferError, match="records"):
        pm.zeros(2, np.dtype([("x", "f4")])).__dlpack__()


def test_numpy_may_ask_for_a_copy_from_any_device(device):
    a = pm.asarray(np.arange(4))
    seen = np.from_dlpack(a, device="cpu", copy=True)
    increment.over(4)(a)
    assert seen.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.needs("memory that DLPack can share")
def test_dlpack_keeps_dtype_shape_and_strides(device, dtype):
    a = pm.asarray(np.arange(12).reshape(3, 4).astype(dtype)).T[1:]
    b = pm.from_dlpack(ByDlpack(a))
    assert (b.device, b.address, b.dtype, b.strides) == (device, a.address, dtype, a.strides)
    assert b.numpy().tobytes() == a.numpy().tobytes()


@pytest.mark.parametrize("foreign", [ByDlpack, ByOldDlpack, ByInterface])
@pytest.mark.needs("memory that DLPack can share")
def test_a_foreign_array_goes_straight_into_a_launch(device, foreign):
    a = pm.zeros(8, pm.int32)
    increment.over(4)(foreign(a[::2]))
    assert a.numpy().tolist() == [1, 0] * 4


@pytest.mark.parametrize("foreign", [ByDlpack, ByInterface])
@pytest.mark.needs("memory that DLPack can share")
def test_two_names_for_one_memory_are_ordered(device, plus, hold, ints, foreign):
    first, second, a, out = device.stream(), device.stream(), ints(0), ints(0)
    alias = pm.from_dlpack(foreign(a))
    hold(first).open(after=0.05)
    plus(alias, alias, 3, first)
    plus(out, a, 0, second)
    assert out.numpy()[0] == 3


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cuda"], indirect=True)
class TestOnAGpu:
    def test_a_foreign_owner_outlives_its_work(self, device, plus, hold, ints):
        stream, out, producer = device.stream(), ints(0), ByInterface(ints(5))
        a, owner = pm.from_dlpack(producer), weakref.ref(producer)
        gate = hold(stream)
        plus(out, a, 0, stream)
        del a, producer
        gc.collect()
        device.memory()
        assert owner() is not None
        gate.open()
        device.synchronize()
        assert (owner(), out.numpy()[0]) == (None, 5)

    def test_exported_memory_is_reused_only_after_the_device_has_finished(self, device):
        a = pm.empty(7777, pm.uint8)
        address, capsule = a.address, a.__dlpack__()
        del a, capsule
        kept = [pm.empty(7777, pm.uint8) for _ in range(4)]
        assert address not in [x.address for x in kept]
        device.synchronize()
        assert pm.empty(7777, pm.uint8).address == address

    def test_the_interface_s_flags_are_honoured(self, device, ints):
        a = ints(0)
        with pytest.raises(pm.LaunchError, match="read-only"):
            increment.over(64)(ByInterface(a, data=(a.address, True)))
        with pytest.raises(pm.LaunchError, match="mask"):
            increment.over(64)(ByInterface(a, mask=a))


def test_an_array_on_the_cpu_has_no_cuda_interface():
    assert not hasattr(pm.zeros(1, device="cpu"), "__cuda_array_interface__")


class OneCapsule:
    def __init__(self, array, **options):
        self.capsule = array.__dlpack__(**options)

    def __dlpack_device__(self):
        return 1, 0

    def __dlpack__(self, **_):
        return self.capsule


@pytest.mark.parametrize("version", [None, (1, 0)])
def test_an_import_uses_up_the_capsule_and_frees_its_memory_once(version):
    source = np.full(64, 7.0)
    producer, alive = OneCapsule(source, max_version=version), weakref.ref(source)
    del source
    ours = pm.from_dlpack(producer)
    with pytest.raises(BufferError, match="used already"):
        pm.from_dlpack(producer)
    with pytest.raises(ValueError):
        np.from_dlpack(producer)
    del producer
    gc.collect()
    assert alive() is not None and ours.tolist() == [7.0] * 64
    del ours
    assert alive() is None


@pytest.mark.parametrize("copy", [None, False, True])
@pytest.mark.needs("memory that DLPack can share")
def test_a_capsule_says_whether_it_is_a_copy(device, copy):
    capsule = pm.zeros(4).__dlpack__(max_version=(1, 0), copy=copy)
    assert dlpack._open(capsule)[1].flags == (2 if copy else 0)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [*DTYPES, pm.float8_e4m3fn])
def test_the_interface_names_a_type_that_numpy_knows(dtype):
    a = pm.zeros(4, dtype, device="cuda")
    assert np.dtype(a.__cuda_array_interface__["typestr"]).itemsize == a.dtype.itemsize
