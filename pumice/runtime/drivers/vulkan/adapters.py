"""The devices that the loader offers, and what each says that it can do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from pumice.language.errors import DeviceError
from pumice.language.python.lazy import cached_property
from pumice.language.signature import MAX_BLOCK_SIZE, WARP_SIZE, WARP_SIZES
from pumice.language.vulkan import Features
from pumice.runtime.drivers.cpu.workers import thread_count
from pumice.runtime.drivers.cuda import api as cuda_api
from pumice.runtime.drivers.vulkan import binding as vk
from pumice.runtime.drivers.vulkan import loader
from pumice.runtime.drivers.vulkan.structure import Structure, chain

# Each structure, with the extension that brings it. Their fields are asked for by name alone.
_FEATURES: dict[type[Structure], str | None] = {
    vk.VkPhysicalDeviceVulkan11Features: None,
    vk.VkPhysicalDeviceVulkan12Features: None,
    vk.VkPhysicalDeviceSubgroupSizeControlFeatures: "VK_EXT_subgroup_size_control",
    vk.VkPhysicalDeviceShaderAtomicFloatFeaturesEXT: "VK_EXT_shader_atomic_float",
    vk.VkPhysicalDeviceShaderFmaFeaturesKHR: "VK_KHR_shader_fma",
    vk.VkPhysicalDeviceShaderMaximalReconvergenceFeaturesKHR: "VK_KHR_shader_maximal_reconvergence",
    vk.VkPhysicalDeviceDynamicRenderingFeatures: "VK_KHR_dynamic_rendering",
    vk.VkPhysicalDeviceShaderDemoteToHelperInvocationFeatures: (
        "VK_EXT_shader_demote_to_helper_invocation"
    ),
    vk.VkPhysicalDeviceAccelerationStructureFeaturesKHR: "VK_KHR_acceleration_structure",
    vk.VkPhysicalDeviceRayTracingPipelineFeaturesKHR: "VK_KHR_ray_tracing_pipeline",
}
_PROPERTIES: dict[type[Structure], str | None] = {
    vk.VkPhysicalDeviceVulkan11Properties: None,
    vk.VkPhysicalDeviceVulkan12Properties: None,
    vk.VkPhysicalDeviceSubgroupSizeControlProperties: "VK_EXT_subgroup_size_control",
    vk.VkPhysicalDeviceMaintenance4Properties: "VK_KHR_maintenance4",
    vk.VkPhysicalDeviceShaderSMBuiltinsPropertiesNV: "VK_NV_shader_sm_builtins",
    vk.VkPhysicalDeviceShaderCoreProperties2AMD: "VK_AMD_shader_core_properties2",
    vk.VkPhysicalDeviceAccelerationStructurePropertiesKHR: "VK_KHR_acceleration_structure",
    vk.VkPhysicalDeviceRayTracingPipelinePropertiesKHR: "VK_KHR_ray_tracing_pipeline",
}
_PORTABILITY = "VK_KHR_portability_subset"
"""A device that offers it must be created with it."""

_REQUIRED = (
    "bufferDeviceAddress",
    "timelineSemaphore",
    "vulkanMemoryModel",
    "shaderInt8",
    "shaderInt16",
    "shaderInt64",
    "storageBuffer8BitAccess",
    "storageBuffer16BitAccess",
    "shaderSubgroupExtendedTypes",
)
_SUBGROUP_OPERATIONS = {
    "basic": vk.VK_SUBGROUP_FEATURE_BASIC_BIT,
    "ballot": vk.VK_SUBGROUP_FEATURE_BALLOT_BIT,
    "shuffle": vk.VK_SUBGROUP_FEATURE_SHUFFLE_BIT,
}
_OPTIONAL = {
    "float64": ["shaderFloat64"],
    "atomic_int64": ["shaderBufferInt64Atomics", "shaderSharedInt64Atomics"],
    **{
        f"atomic_add_float{bits}": [
            f"shader{memory}Float{bits}{what}"
            for memory in ("Buffer", "Shared")
            for what in ("Atomics", "AtomicAdd")
        ]
        for bits in (32, 64)
    },
    "reconvergence": ["shaderMaximalReconvergence"],
}
"""For fields of `Features`, all that each stands for."""
_ENABLED_IF_PRESENT = (
    *(name for names in _OPTIONAL.values() for name in names),
    "shaderFmaFloat32",
    "shaderFmaFloat64",
    "vulkanMemoryModelDeviceScope",
    "subgroupSizeControl",
    "computeFullSubgroups",
    "geometryShader",
    "tessellationShader",
    "shaderTessellationAndGeometryPointSize",
    "largePoints",
    "fullDrawIndexUint32",
    "independentBlend",
)
EXTRAS = {
    "graphics": (
        "dynamicRendering",
        "shaderDemoteToHelperInvocation",
        "vertexPipelineStoresAndAtomics",
        "fragmentStoresAndAtomics",
        "VK_KHR_push_descriptor",
    ),
    "windows": ("VK_KHR_swapchain",),
    "ray tracing": (
        "accelerationStructure",
        "rayTracingPipeline",
        "VK_KHR_deferred_host_operations",
        "VK_KHR_push_descriptor",
    ),
}
"""What kernels do not need, with the features and extensions that each does."""

_PREFERRED_TYPES = (
    vk.VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
    vk.VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
)
_NVIDIA = 0x10DE
_USUAL_MULTIPROCESSORS = 32
"""Vulkan itself has no such count, and only the sizes of grids depend on it."""


class MemoryType(NamedTuple):
    number: int
    flags: int
    heap_bytes: int


class Answers(dict[str, Any]):
    """A device's features, properties and limits, by Vulkan's names. One that it lacks is 0."""

    def __missing__(self, name: str) -> int:
        return 0


def _fields(structure: Any) -> list[str]:
    return [name for name, _ in structure._fields_ if name not in ("sType", "pNext")]


@dataclass(frozen=True)
class Adapter:
    """A physical device."""

    handle: int
    says: Answers
    extensions: set[str]
    families: list[Any]
    """Of queues."""
    memory_types: list[MemoryType]

    @property
    def name(self) -> str:
        return self.says["deviceName"].decode(errors="replace")

    @property
    def is_software(self) -> bool:
        return self.says["deviceType"] == vk.VK_PHYSICAL_DEVICE_TYPE_CPU

    @property
    def multiprocessors(self) -> int:
        usual = thread_count() if self.is_software else _USUAL_MULTIPROCESSORS
        return self.says["shaderSMCount"] or self.says["activeComputeUnitCount"] or usual

    @property
    def family(self) -> int | None:
        """One that computes and, if any does, draws too, so that no array ever changes family."""
        for wanted in (vk.VK_QUEUE_COMPUTE_BIT | vk.VK_QUEUE_GRAPHICS_BIT, vk.VK_QUEUE_COMPUTE_BIT):
            for index, family in enumerate(self.families):
                if family.queueFlags & wanted == wanted:
                    return index
        return None

    @property
    def pinned_subgroup(self) -> int | None:
        """The size to ask for. Asking limits a block's size, so only a device with a choice is."""
        says = self.says
        least, most = says["minSubgroupSize"], says["maxSubgroupSize"]
        can_ask = says["requiredSubgroupSizeStages"] & vk.VK_SHADER_STAGE_COMPUTE_BIT
        if says["subgroupSizeControl"] and can_ask and least < most:
            return min(max(WARP_SIZE, least), most)
        return None

    @cached_property
    def features(self) -> Features:
        says, pinned = self.says, self.pinned_subgroup
        threads = [says["maxComputeWorkGroupInvocations"], says["maxComputeWorkGroupSize"][0]]
        threads += [pinned * says["maxComputeWorkgroupSubgroups"]] if pinned else []
        widths = (32, 64) if says["shaderFloat64"] else (32,)
        keeping = {bits for bits in widths if says[f"shaderDenormPreserveFloat{bits}"]}
        is_tied = (
            says["denormBehaviorIndependence"] == vk.VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE
        )
        if is_tied and len(keeping) < len(widths):
            keeping.clear()
        return Features(
            subgroup=pinned or says["subgroupSize"],
            threads=min(MAX_BLOCK_SIZE, *threads),
            blocks=says["maxComputeWorkGroupCount"][0],
            shared=says["maxComputeSharedMemorySize"],
            fma=all(says[f"shaderFmaFloat{bits}"] for bits in widths),
            denormal32=32 in keeping,
            denormal64=64 in keeping,
            software=self.is_software,
            nearest=all(says[f"shaderRoundingModeRTEFloat{bits}"] for bits in widths),
            **{field: all(says[x] for x in names) for field, names in _OPTIONAL.items()},
        )

    @property
    def lacks(self) -> list[str]:
        """What keeps Pumice from using it."""
        says = self.says
        if says["apiVersion"] < loader.VERSION:
            return ["Vulkan 1.2"]
        special = [f"shaderSignedZeroInfNanPreserveFloat{bits}" for bits in (32, 64)]
        needs = {name: says[name] for name in (*_REQUIRED, *special[: 1 + says["shaderFloat64"]])}
        in_compute = says["subgroupSupportedStages"] & vk.VK_SHADER_STAGE_COMPUTE_BIT
        for name, bit in _SUBGROUP_OPERATIONS.items():
            has_it = in_compute and says["subgroupSupportedOperations"] & bit
            needs[f"{name} subgroup operations"] = has_it
        needs["subgroups of 4 to 64 threads"] = self.features.subgroup in WARP_SIZES
        needs["a queue that computes"] = self.family is not None
        return [name for name, is_met in needs.items() if not is_met]

    def lacks_for(self, extra: str) -> list[str]:
        lacks = [x for x in EXTRAS[extra] if not (self.says[x] or x in self.extensions)]
        if extra == "windows" and "VK_KHR_surface" not in loader.instance().extensions:
            lacks.append("VK_KHR_surface")
        if extra == "ray tracing" and self.says["vendorID"] == _NVIDIA:
            if cuda_api.hides(bytes(self.says["deviceUUID"])):  # Its driver would crash.
                lacks.append("CUDA, which it needs for that, and which CUDA_VISIBLE_DEVICES hides")
        draws = self.families[self.family or 0].queueFlags & vk.VK_QUEUE_GRAPHICS_BIT
        return lacks if draws else [*lacks, "a queue that draws"]

    def enabled(self, extras: Sequence[str]) -> tuple[Structure, list[str]]:
        """The chain of features, and the extensions, to create the device with."""
        more = dict.fromkeys(name for extra in extras for name in EXTRAS[extra])
        wanted = {name for name in (*_REQUIRED, *_ENABLED_IF_PRESENT, *more) if self.says[name]}

        def filled(kind: type[Structure]) -> Structure:
            return kind(**dict.fromkeys(wanted.intersection(_fields(kind)), True))

        used = {kind: x for kind, x in _FEATURES.items() if wanted.intersection(_fields(kind))}
        first = vk.VkPhysicalDeviceFeatures2(features=filled(vk.VkPhysicalDeviceFeatures))
        extensions = [
            x for x in (*used.values(), *more, _PORTABILITY) if x and x in self.extensions
        ]
        return chain(first, *map(filled, used)), extensions


def _query(api: loader.Commands, handle: int) -> Adapter:
    extensions = loader.extensions(api.vkEnumerateDeviceExtensionProperties, handle)
    api.vkGetPhysicalDeviceProperties(handle, basics := vk.VkPhysicalDeviceProperties())
    answers: list[Any] = [basics, basics.limits]
    if basics.apiVersion >= loader.VERSION:
        features, properties = (
            [kind() for kind, x in table.items() if x is None or x in extensions]
            for table in (_FEATURES, _PROPERTIES)
        )
        first = chain(vk.VkPhysicalDeviceFeatures2(), *features)
        api.vkGetPhysicalDeviceFeatures2(handle, first)
        api.vkGetPhysicalDeviceProperties2(
            handle, chain(vk.VkPhysicalDeviceProperties2(), *properties)
        )
        answers += [first.features, *features, *properties]
    api.vkGetPhysicalDeviceMemoryProperties(handle, memory := vk.VkPhysicalDeviceMemoryProperties())
    return Adapter(
        handle,
        Answers({name: getattr(x, name) for x in answers for name in _fields(x)}),
        extensions,
        loader.listed(
            vk.VkQueueFamilyProperties, api.vkGetPhysicalDeviceQueueFamilyProperties, handle
        ),
        [
            MemoryType(index, x.propertyFlags, memory.memoryHeaps[x.heapIndex].size)
            for index, x in enumerate(memory.memoryTypes[: memory.memoryTypeCount])
        ],
    )


def rank(adapter: Adapter) -> tuple[int, ...]:
    """Software comes after even a GPU that cannot be used, so it never stands in for one unseen."""
    kind, newness = adapter.says["deviceType"], adapter.says["driverVersion"] * adapter.is_software
    preference = (kind != x for x in _PREFERRED_TYPES)
    return adapter.is_software, bool(adapter.lacks), *preference, -newness


@cache
def _all(api: loader.Commands) -> list[Adapter]:
    try:
        handles = loader.listed(vk.Handle, api.vkEnumeratePhysicalDevices, api.handle)
    except DeviceError as error:
        raise loader.unavailable(f"no device was found, as {error}", error.code) from None
    if not handles:
        raise loader.unavailable("no device was found")
    return sorted((_query(api, handle) for handle in handles), key=rank)


def adapters() -> list[Adapter]:
    """In the order of their names: the first is "vulkan:0"."""
    return _all(loader.instance())


def usable(index: int) -> Adapter:
    if index >= len(found := adapters()):
        names = ", ".join(x.name for x in found)
        raise DeviceError(f"there is no vulkan:{index}: the loader sees only {names}")
    if lacks := found[index].lacks:
        raise DeviceError(
            f"{found[index].name} lacks what Pumice needs: {'; '.join(lacks)}. "
            "A newer driver may have it."
        )
    return found[index]
