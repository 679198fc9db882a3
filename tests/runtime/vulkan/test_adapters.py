"""What is made of a device's answers, and what is said when it cannot be used."""

import os
import subprocess
import sys

import pytest

import pumice as pm
from pumice.language.vulkan import Features
from pumice.runtime.drivers.vulkan import adapters, probe
from pumice.runtime.drivers.vulkan import binding as vk
from pumice.runtime.drivers.vulkan.driver import VulkanDriver
from tests.runtime.vulkan.pretence import saying

pytestmark = pytest.mark.vulkan

CHOICE = {"subgroupSizeControl": 1, "requiredSubgroupSizeStages": vk.VK_SHADER_STAGE_COMPUTE_BIT}
TIED = {"denormBehaviorIndependence": vk.VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE}


def sizes(least, most, usual, subgroups=64):
    return {
        "minSubgroupSize": least,
        "maxSubgroupSize": most,
        "subgroupSize": usual,
        "maxComputeWorkgroupSubgroups": subgroups,
        "maxComputeWorkGroupInvocations": 2048,
        "maxComputeWorkGroupSize": [2048] * 3,
    }


def keeps(narrow, wide):
    return {
        "shaderFloat64": 1,
        "shaderDenormPreserveFloat32": narrow,
        "shaderDenormPreserveFloat64": wide,
        "denormBehaviorIndependence": 0,
    }


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        (CHOICE | sizes(32, 64, 64), {"subgroup": 32, "threads": 1024}),
        (CHOICE | sizes(8, 16, 8, subgroups=16), {"subgroup": 16, "threads": 256}),
        (CHOICE | sizes(8, 8, 8, subgroups=32), {"subgroup": 8, "threads": 1024}),
        (sizes(32, 64, 64) | {"subgroupSizeControl": 0}, {"subgroup": 64}),
        (keeps(1, 0), {"denormal32": True, "denormal64": False}),
        (keeps(1, 0) | TIED, {"denormal32": False, "denormal64": False}),
        (keeps(1, 1) | TIED, {"denormal32": True, "denormal64": True}),
        ({"shaderFloat64": 1, "shaderFmaFloat32": 1, "shaderFmaFloat64": 0}, {"fma": False}),
        ({"shaderFloat64": 0, "shaderFmaFloat32": 1}, {"fma": True, "float64": False}),
        ({"shaderFloat64": 0, "shaderRoundingModeRTEFloat32": 1}, {"nearest": True}),
        ({"shaderFloat64": 1, "shaderRoundingModeRTEFloat64": 0}, {"nearest": False}),
        ({"shaderSharedInt64Atomics": 0}, {"atomic_int64": False}),
        ({"shaderSharedFloat32AtomicAdd": 0}, {"atomic_add_float32": False}),
    ],
)
def test_features_follow_from_the_answers(adapter, answers, expected):
    features = saying(adapter, **answers).features
    assert {name: getattr(features, name) for name in expected} == expected


def test_a_device_s_limits_are_those_of_its_target(device):
    features = Features.parse(device.target)
    limits = device.warp_size, device.max_block_size, device.max_shared_bytes
    assert limits == (features.subgroup, features.threads, features.shared)
    assert device is pm.device("vulkan:0") and device in pm.devices()


def test_a_kernel_runs_with_its_subgroup_size_pinned(adapter, opened, monkeypatch):
    if not adapter.says["requiredSubgroupSizeStages"] & vk.VK_SHADER_STAGE_COMPUTE_BIT:
        pytest.skip("this Vulkan device lacks a capability: subgroup size control")
    monkeypatch.setattr(adapters.Adapter, "pinned_subgroup", size := adapter.features.subgroup)

    @pm.kernel
    def count(out):
        out[pm.global_id()] = pm.warp.sum(1)

    out = pm.zeros(2 * size, pm.int64, device=opened(saying(adapter)))
    count[1, out.size](out)
    assert out.tolist() == [size] * out.size


@pytest.mark.parametrize(
    ("answers", "named"),
    [
        ({"apiVersion": 1 << 22 | 1 << 12}, "Vulkan 1.2"),
        ({"shaderInt8": 0, "timelineSemaphore": 0}, "timelineSemaphore; shaderInt8"),
        ({"subgroupSupportedOperations": vk.VK_SUBGROUP_FEATURE_BASIC_BIT}, "ballot subgroup"),
        ({"shaderFloat64": 1, "shaderSignedZeroInfNanPreserveFloat64": 0}, "PreserveFloat64"),
        ({"subgroupSize": 128, "subgroupSizeControl": 0}, "subgroups of 4 to 64"),
    ],
)
def test_a_missing_feature_is_named(adapter, monkeypatch, answers, named):
    count = len(found := adapters.adapters())
    monkeypatch.setattr(adapters, "adapters", lambda: [*found, saying(adapter, **answers)])
    with pytest.raises(pm.DeviceError, match=named):
        pm.device(f"vulkan:{count}")
    assert f"vulkan:{count}" not in [x.name for x in pm.devices()]


def test_gpus_come_before_software_even_if_they_cannot_be_used(adapter):
    gpu, software = vk.VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, vk.VK_PHYSICAL_DEVICE_TYPE_CPU
    best_first = [
        saying(adapter, deviceType=gpu),
        saying(adapter, deviceType=vk.VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU),
        saying(adapter, deviceType=gpu, shaderInt8=0),
        saying(adapter, deviceType=software, driverVersion=2),
        saying(adapter, deviceType=software, driverVersion=1),
    ]
    ranks = [adapters.rank(x) for x in best_first]
    assert ranks == sorted(set(ranks))


def test_a_portability_driver_is_created_with_its_extension(adapter):
    portable = saying(adapter)
    object.__setattr__(portable, "extensions", adapter.extensions | {"VK_KHR_portability_subset"})
    assert "VK_KHR_portability_subset" in portable.enabled([])[1]


def test_software_that_ends_loops_early_is_refused(adapter, monkeypatch):
    """The probe's loop is given the bound that such a driver puts on it."""
    cut = [(*x[:-1], 65534) if x[-1] == probe.TRIPS - 1 else x for x in probe._INSTRUCTIONS]
    monkeypatch.setattr(probe, "_INSTRUCTIONS", cut)
    with pytest.raises(pm.DeviceError, match="ends loops after 65,535 trips"):
        VulkanDriver(saying(adapter, deviceType=vk.VK_PHYSICAL_DEVICE_TYPE_CPU))


NO_LOADER = (
    "from pumice.runtime.drivers.vulkan import loader; loader._LIBRARIES[sys.platform] = ['absent']"
)


@pytest.mark.parametrize(("spoil", "reason"), [(NO_LOADER, "no loader"), ("pass", "no device")])
def test_the_command_explains_a_missing_vulkan(tmp_path, spoil, reason):
    script = f"import sys; {spoil}; from pumice.cli.main import main; sys.exit(main(['devices']))"
    environment = os.environ | {"VK_DRIVER_FILES": str(tmp_path / "absent.json")}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    (line,) = (x for x in output.splitlines() if x.startswith("vulkan"))
    assert reason in line
    assert "mesa-lavapipe" in line
