"""Which device is chosen, and what happens when it is missing."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pumice as pm
from pumice.runtime.drivers.cpu.driver import CpuDriver


@pytest.fixture(autouse=True)
def nothing_chosen(monkeypatch):
    monkeypatch.delenv("PUMICE_DEVICE", raising=False)


@pytest.fixture
def other():
    return pm.Device("other", CpuDriver())


def test_the_default_is_the_first_device_and_the_cpu_is_always_there():
    assert pm.zeros(1).device is pm.device() is pm.devices()[0]
    assert pm.device("cpu") in pm.devices()
    assert not pm.device().name.startswith("vulkan")


def test_the_keyword_beats_with_which_beats_the_variable(monkeypatch, other):
    monkeypatch.setenv("PUMICE_DEVICE", "cpu")
    assert pm.zeros(1).device.name == "cpu"
    with other:
        assert pm.zeros(1).device is other
        assert pm.zeros(1, device="cpu").device.name == "cpu"


def test_with_nests_and_is_undone_by_an_exception(other):
    with other:
        with pytest.raises(KeyError), pm.device("cpu") as cpu:
            assert pm.device() is cpu
            raise KeyError
        assert pm.device() is other
    assert pm.device() is pm.devices()[0]


def test_one_thread_does_not_choose_for_another(other):
    with ThreadPoolExecutor(1) as pool:
        default = pool.submit(pm.device).result()
        with other:
            assert pool.submit(pm.device).result() is default


@pm.kernel
def poke(a, index):
    a[index] = 1


def test_a_kernel_runs_where_its_arrays_live_and_faults_only_there(other):
    a = pm.zeros(1, device=other)
    with pm.device("cpu") as cpu:
        poke.over(1)(a, 1)
        cpu.synchronize()
    with pytest.raises(pm.KernelError):
        other.synchronize()


def test_a_recorded_fault_is_raised_once_by_the_next_launch():
    a = pm.zeros(1, device="cpu")
    poke.over(1)(a, 5)
    event = a.device.default_stream.record()
    while not event.done():
        pass
    with pytest.raises(pm.KernelError, match="index 5 "):
        poke.over(1)(a, 0)
    poke.over(1)(a, 0)
    assert a.numpy()[0] == 1


@pytest.mark.parametrize("name", ["cuda:99", "vulkan:-1", "gpu", "cuda:-1", "CPU", "", 0])
def test_a_missing_device_is_an_error_and_never_a_fallback(name):
    with pytest.raises(pm.DeviceError, match=r"cuda|CUDA"):
        pm.zeros(1, device=name)
    with pytest.raises(pm.DeviceError):
        poke.over(1, device=name)(np.zeros(1), 0)


def test_a_missing_device_in_the_variable_is_an_error(monkeypatch):
    monkeypatch.setenv("PUMICE_DEVICE", "cuda:99")
    with pytest.raises(pm.DeviceError):
        pm.zeros(1)
    with pytest.raises(pm.DeviceError):
        poke.over(1)(np.zeros(1), 0)


DRIVERS = {
    "cuda-bindings is not installed": "None",
    "no NVIDIA driver was found": "Mock(**{'cuDriverGetVersion.side_effect': RuntimeError})",
    "too old, being for CUDA 12.4": "Mock(cuDriverGetVersion=lambda: (0, 12040))",
    "answered NO_DEVICE": "Mock(cuDriverGetVersion=lambda: (0, 13000), cuInit=lambda _: [absent])",
}


@pytest.mark.parametrize("reason", DRIVERS)
def test_the_command_explains_an_unusable_driver(reason):
    script = f"""if True:
        import enum, sys
        from unittest.mock import Mock
        from pumice.cli.main import main
        absent = enum.IntEnum("CUresult", dict(NO_DEVICE=100)).NO_DEVICE
        sys.modules["cuda.bindings.driver"] = {DRIVERS[reason]}
        sys.exit(main(["devices"]))
    """
    lines = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert lines[0].startswith("cpu")
    (cuda,) = (line for line in lines if line.startswith("cuda"))
    assert reason in cuda
    assert "580 or later" in cuda


@pytest.mark.gpu
def test_two_gpus_take_turns_and_trade_through_pinned_memory():
    if sum(x.name.startswith("cuda") for x in pm.devices()) < 2:
        pytest.skip("there is one GPU")
    first, second = arrays = [pm.zeros(4, pm.int32, device=x) for x in pm.devices()[:2]]
    for index in (0, 1):
        for array in arrays:
            poke.over(1)(array, index)
    with second.device.stream().capture() as graph:
        poke.over(1)(second, 3)
    graph.replay()
    assert first.numpy().tolist() == [1, 1, 0, 0]
    with pytest.raises(ValueError, match="cuda:1 to cuda:0"):
        pm.copy(first, second)
    pm.copy(between := pm.pinned(4, pm.int32, device=second.device), second)
    pm.copy(first, between)
    assert first.numpy().tolist() == [1, 1, 0, 1]
    assert pm.asarray(first, device=second.device).numpy().tolist() == [1, 1, 0, 1]


@pytest.mark.needs("warps of 32", "blocks of 1024", "48 KiB of shared memory")
def test_a_device_states_its_limits(device):
    assert (device.warp_size, device.max_block_size) == (32, 1024)
    assert device.multiprocessors >= 1
    assert device.max_shared_bytes >= 48 * 1024


def test_importing_pumice_imports_neither_xdsl_nor_a_driver():
    script = "import sys, pumice; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "pumice" in modules
    assert not {"xdsl", "cuda", "llvmlite"} & {name.partition(".")[0] for name in modules}
    assert "pumice.runtime.drivers.vulkan" not in modules
