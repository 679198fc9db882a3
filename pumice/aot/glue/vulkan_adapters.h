/* The devices that the loader offers, and whether one can run the library's code. */

/* What the code for an architecture uses. A `subgroup` of 0 is any size. */
typedef struct pm_needs {
  uint32_t subgroup, threads, blocks;
  bool float64, atomic_int64, atomic_add_float32, atomic_add_float64, fma;
  bool denormal32, denormal64, nearest, reconvergence;
} pm_needs;

typedef struct {
  VkPhysicalDeviceFeatures2 all;
  VkPhysicalDeviceVulkan11Features v11;
  VkPhysicalDeviceVulkan12Features v12;
  VkPhysicalDeviceSubgroupSizeControlFeatures sizes;
  VkPhysicalDeviceShaderAtomicFloatFeaturesEXT atomics;
  VkPhysicalDeviceShaderFmaFeaturesKHR fma;
  VkPhysicalDeviceShaderMaximalReconvergenceFeaturesKHR reconvergence;
  const char *extensions[5];
  uint32_t extension_count;
} pm_features;

typedef struct {
  VkHandle handle;
  VkPhysicalDeviceProperties basics;
  VkPhysicalDeviceVulkan11Properties v11;
  VkPhysicalDeviceVulkan12Properties v12;
  VkPhysicalDeviceSubgroupSizeControlProperties sizes;
  VkPhysicalDeviceMaintenance4Properties buffers;
  VkPhysicalDeviceMemoryProperties memory;
  pm_features has; /* Its pointers are not to be followed, since an adapter is moved. */
  uint32_t family, pinned_subgroup;
  const char *lacks; /* The first thing that keeps any of Pumice's code from running. */
} pm_adapter;

#define PM_NO_FAMILY UINT32_MAX
#define PM_LINK(first, kind, next) \
  (next = PM_NEW(kind, .pNext = (first).pNext), (first).pNext = &next)

/* Makes a chain, all false, of the structures that the device has the extensions for. */
static void pm_chain_features(pm_features *f, VkHandle adapter) {
  *f = (pm_features){.all = PM_NEW(VkPhysicalDeviceFeatures2, .pNext = NULL)};
  PM_LINK(f->all, VkPhysicalDeviceVulkan11Features, f->v11);
  PM_LINK(f->all, VkPhysicalDeviceVulkan12Features, f->v12);
#define PM_USES(name) \
  (pm_has_extension(adapter, name) && (f->extensions[f->extension_count++] = name))
  if (PM_USES("VK_EXT_subgroup_size_control")) {
    PM_LINK(f->all, VkPhysicalDeviceSubgroupSizeControlFeatures, f->sizes);
  }
  if (PM_USES("VK_EXT_shader_atomic_float")) {
    PM_LINK(f->all, VkPhysicalDeviceShaderAtomicFloatFeaturesEXT, f->atomics);
  }
  if (PM_USES("VK_KHR_shader_fma")) PM_LINK(f->all, VkPhysicalDeviceShaderFmaFeaturesKHR, f->fma);
  if (PM_USES("VK_KHR_shader_maximal_reconvergence")) {
    PM_LINK(f->all, VkPhysicalDeviceShaderMaximalReconvergenceFeaturesKHR, f->reconvergence);
  }
  (void)PM_USES("VK_KHR_portability_subset"); /* A device that offers it must be created with it. */
#undef PM_USES
}

#define PM_REQUIRED_FEATURES(X)    \
  X(v12, bufferDeviceAddress)      \
  X(v12, timelineSemaphore)        \
  X(v12, vulkanMemoryModel)        \
  X(v12, shaderInt8)               \
  X(all.features, shaderInt16)     \
  X(all.features, shaderInt64)     \
  X(v12, storageBuffer8BitAccess)  \
  X(v11, storageBuffer16BitAccess) \
  X(v12, shaderSubgroupExtendedTypes)

/* The features to create the device with. Others, such as robust access, would slow it. */
static void pm_enable(pm_features *wanted, const pm_adapter *adapter) {
  pm_chain_features(wanted, adapter->handle);
#define PM_TAKE(part, name) wanted->part.name = adapter->has.part.name;
  PM_REQUIRED_FEATURES(PM_TAKE)
  PM_TAKE(all.features, shaderFloat64)
  PM_TAKE(v12, shaderBufferInt64Atomics)
  PM_TAKE(v12, shaderSharedInt64Atomics)
  PM_TAKE(v12, vulkanMemoryModelDeviceScope)
  PM_TAKE(sizes, subgroupSizeControl)
  PM_TAKE(sizes, computeFullSubgroups)
  PM_TAKE(atomics, shaderBufferFloat32Atomics)
  PM_TAKE(atomics, shaderBufferFloat32AtomicAdd)
  PM_TAKE(atomics, shaderSharedFloat32Atomics)
  PM_TAKE(atomics, shaderSharedFloat32AtomicAdd)
  PM_TAKE(atomics, shaderBufferFloat64Atomics)
  PM_TAKE(atomics, shaderBufferFloat64AtomicAdd)
  PM_TAKE(atomics, shaderSharedFloat64Atomics)
  PM_TAKE(atomics, shaderSharedFloat64AtomicAdd)
  PM_TAKE(fma, shaderFmaFloat32)
  PM_TAKE(fma, shaderFmaFloat64)
  PM_TAKE(reconvergence, shaderMaximalReconvergence)
#undef PM_TAKE
}

static const char *pm_first_lack(const pm_adapter *adapter) {
  const VkPhysicalDeviceVulkan12Properties *v12 = &adapter->v12;
#define PM_REQUIRE(part, name) \
  if (!adapter->has.part.name) return #name;
  PM_REQUIRED_FEATURES(PM_REQUIRE)
#undef PM_REQUIRE
  if (!v12->shaderSignedZeroInfNanPreserveFloat32 ||
      (adapter->has.all.features.shaderFloat64 && !v12->shaderSignedZeroInfNanPreserveFloat64)) {
    return "shaderSignedZeroInfNanPreserve";
  }
  const uint32_t operations = VK_SUBGROUP_FEATURE_BASIC_BIT | VK_SUBGROUP_FEATURE_BALLOT_BIT |
                              VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
  if (!(adapter->v11.subgroupSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT) ||
      (adapter->v11.subgroupSupportedOperations & operations) != operations) {
    return "basic, ballot and shuffle subgroup operations";
  }
  return adapter->family == PM_NO_FAMILY ? "a queue that computes" : NULL;
}

static void pm_query(pm_adapter *adapter, VkHandle handle) {
  *adapter = (pm_adapter){.handle = handle, .family = PM_NO_FAMILY, .lacks = "Vulkan 1.2"};
  pm_vk.vkGetPhysicalDeviceProperties(handle, &adapter->basics);
  if (adapter->basics.apiVersion < PM_VULKAN_1_2) return;
  pm_chain_features(&adapter->has, handle);
  pm_vk.vkGetPhysicalDeviceFeatures2(handle, &adapter->has.all);
  VkPhysicalDeviceProperties2 all = PM_NEW(VkPhysicalDeviceProperties2, .pNext = NULL);
  PM_LINK(all, VkPhysicalDeviceVulkan11Properties, adapter->v11);
  PM_LINK(all, VkPhysicalDeviceVulkan12Properties, adapter->v12);
  if (adapter->has.sizes.sType) {
    PM_LINK(all, VkPhysicalDeviceSubgroupSizeControlProperties, adapter->sizes);
  }
  if (pm_has_extension(handle, "VK_KHR_maintenance4")) {
    PM_LINK(all, VkPhysicalDeviceMaintenance4Properties, adapter->buffers);
  }
  pm_vk.vkGetPhysicalDeviceProperties2(handle, &all);
  pm_vk.vkGetPhysicalDeviceMemoryProperties(handle, &adapter->memory);

  VkQueueFamilyProperties families[32];
  uint32_t count = PM_COUNT(families);
  pm_vk.vkGetPhysicalDeviceQueueFamilyProperties(handle, &count, families);
  while (count--) {
    if (families[count].queueFlags & VK_QUEUE_COMPUTE_BIT) adapter->family = count;
  }
  /* Asking for a size limits a block's, so only a device with a choice is asked. */
  const uint32_t least = adapter->sizes.minSubgroupSize, most = adapter->sizes.maxSubgroupSize;
  if (adapter->has.sizes.subgroupSizeControl && least < most &&
      adapter->sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) {
    adapter->pinned_subgroup = PM_MIN(PM_MAX(32, least), most);
  }
  adapter->lacks = pm_first_lack(adapter);
}

static bool pm_is_software(const pm_adapter *adapter) {
  return adapter->basics.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
}

static uint32_t pm_subgroup(const pm_adapter *adapter) {
  return adapter->pinned_subgroup ? adapter->pinned_subgroup : adapter->v11.subgroupSize;
}

/* The least is the best. Software comes after even a GPU that cannot be used, so that it never
   stands in for one unseen. */
static uint64_t pm_rank(const pm_adapter *adapter) {
  const int32_t type = adapter->basics.deviceType;
  const uint64_t kind = 8u * pm_is_software(adapter) + 4u * !!adapter->lacks +
                        2u * (type != VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU) +
                        (type != VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU);
  return kind << 32 | (pm_is_software(adapter) ? UINT32_MAX - adapter->basics.driverVersion : 0);
}

/* Devices have the numbers that `pumice devices` gives them. */
static pm_status pm_find_adapter(pm_adapter *adapter, uint32_t index) {
  VkHandle handles[64];
  uint64_t ranks[PM_COUNT(handles)];
  uint32_t count = PM_COUNT(handles);
  if (pm_vk.vkEnumeratePhysicalDevices(pm_instance, &count, handles) < 0 || !count) {
    return PM_NO_VULKAN("%s", "no device was found");
  }
  for (uint32_t n = 0; n < count; n++) pm_query(adapter, handles[n]), ranks[n] = pm_rank(adapter);
  for (uint32_t n = 0; n < count; n++) {
    uint32_t place = 0;
    for (uint32_t m = 0; m < count; m++) place += ranks[m] < ranks[n] + (m < n);
    if (place != index) continue;
    pm_query(adapter, handles[n]);
    if (!adapter->lacks) return PM_OK;
    return PM_FAIL(PM_NO_DEVICE, "%s lacks what Pumice needs: %s. A newer driver may have it.",
                   adapter->basics.deviceName, adapter->lacks);
  }
  return PM_FAIL(PM_NO_DEVICE, "there is no device %u: the loader sees %u", index, count);
}

/* The first of the needs that the device does not meet, by its name in a target, or NULL. */
static const char *pm_unmet(const pm_adapter *adapter, const pm_needs *needs) {
  const pm_features *has = &adapter->has;
  const VkPhysicalDeviceLimits *limits = &adapter->basics.limits;
  const VkPhysicalDeviceVulkan12Properties *v12 = &adapter->v12;
  const bool is_wide = has->all.features.shaderFloat64;
  uint64_t threads =
      PM_MIN(limits->maxComputeWorkGroupInvocations, limits->maxComputeWorkGroupSize[0]);
  if (adapter->pinned_subgroup) {
    const uint64_t subgroups = adapter->sizes.maxComputeWorkgroupSubgroups;
    threads = PM_MIN(threads, adapter->pinned_subgroup * subgroups);
  }
  const bool is_tied =
      v12->denormBehaviorIndependence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE && is_wide;
  const bool keeps32 = v12->shaderDenormPreserveFloat32, keeps64 = v12->shaderDenormPreserveFloat64;
  if (needs->threads > threads) return "threads";
  if (needs->blocks > limits->maxComputeWorkGroupCount[0]) return "blocks";
#define PM_NEED(name, is_met) \
  if (needs->name && !(is_met)) return #name;
#define PM_BOTH(what) (has->atomics.shaderBuffer##what && has->atomics.shaderShared##what)
  PM_NEED(float64, is_wide)
  PM_NEED(atomic_int64, has->v12.shaderBufferInt64Atomics && has->v12.shaderSharedInt64Atomics)
  PM_NEED(atomic_add_float32, PM_BOTH(Float32Atomics) && PM_BOTH(Float32AtomicAdd))
  PM_NEED(atomic_add_float64, PM_BOTH(Float64Atomics) && PM_BOTH(Float64AtomicAdd))
  PM_NEED(fma, has->fma.shaderFmaFloat32 && (!is_wide || has->fma.shaderFmaFloat64))
  PM_NEED(denormal32, keeps32 && (keeps64 || !is_tied))
  PM_NEED(denormal64, keeps64 && (keeps32 || !is_tied))
  PM_NEED(nearest,
          v12->shaderRoundingModeRTEFloat32 && (!is_wide || v12->shaderRoundingModeRTEFloat64))
  PM_NEED(reconvergence, has->reconvergence.shaderMaximalReconvergence)
  PM_NEED(subgroup, needs->subgroup == pm_subgroup(adapter))
#undef PM_BOTH
#undef PM_NEED
  return NULL;
}

static pm_status pm_choose_architecture(const pm_adapter *adapter, size_t *chosen) {
  const pm_library *library = pm_this_library();
  const char *unmet = NULL;
  for (*chosen = 0; *chosen < library->architecture_count; ++*chosen) {
    if (!(unmet = pm_unmet(adapter, library->architectures[*chosen].needs))) return PM_OK;
  }
  return PM_FAIL(PM_NO_DEVICE,
                 "%s cannot run the code for %s, as it differs in `%s`. `pumice devices` names "
                 "the target to build for it.",
                 adapter->basics.deviceName, pm_architecture_names(), unmet);
}
