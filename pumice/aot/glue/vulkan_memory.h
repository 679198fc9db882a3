/* Memory by its device address. Each allocation is a buffer of its own. */

enum { PM_VK_BUFFER, PM_VK_MEMORY, PM_VK_START }; /* The handles of a `pm_memory`. */

#define PM_LOCAL VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
#define PM_MAPPED (VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)
#define PM_CACHED VK_MEMORY_PROPERTY_HOST_CACHED_BIT

/* Where a device's memory is the host's, it is mapped, and a transfer is one copy. With this set,
   such a device goes the way of a discrete GPU. */
#ifndef PM_ALWAYS_STAGES
#define PM_ALWAYS_STAGES 0
#endif

static void pm_vulkan_free(VkHandle device, const pm_memory *memory) {
  pm_vk.vkDestroyBuffer(device, memory->handles[PM_VK_BUFFER], NULL);
  pm_vk.vkFreeMemory(device, memory->handles[PM_VK_MEMORY], NULL);
}

/* Vulkan lists a type before those that only add properties to it, so the first is plainest. */
static pm_status pm_memory_type(const pm_adapter *adapter, uint32_t flags,
                                const VkMemoryRequirements *needs, uint32_t *number) {
  for (*number = 0; *number < adapter->memory.memoryTypeCount; ++*number) {
    const VkMemoryType *type = &adapter->memory.memoryTypes[*number];
    if (needs->memoryTypeBits >> *number & 1 && (type->propertyFlags & flags) == flags &&
        needs->size <= adapter->memory.memoryHeaps[type->heapIndex].size) {
      return PM_OK;
    }
  }
  return PM_FAIL(PM_OUT_OF_MEMORY, "no heap of the device's has %" PRIu64 " bytes", needs->size);
}

static pm_status pm_back(const pm_adapter *adapter, VkHandle device, uint32_t flags,
                         pm_memory *memory) {
  const VkHandle buffer = memory->handles[PM_VK_BUFFER];
  VkMemoryRequirements needs;
  pm_vk.vkGetBufferMemoryRequirements(device, buffer, &needs);
  VkMemoryAllocateInfo description = PM_NEW(
      VkMemoryAllocateInfo, .allocationSize = needs.size,
      .pNext = &PM_NEW(VkMemoryAllocateFlagsInfo, .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT));
  PM_TRY(pm_memory_type(adapter, flags, &needs, &description.memoryTypeIndex));
  VkHandle backing;
  PM_TRY(PM_VK(vkAllocateMemory, device, &description, NULL, &backing));
  memory->handles[PM_VK_MEMORY] = backing;
  PM_TRY(PM_VK(vkBindBufferMemory, device, buffer, backing, 0));
  const uint64_t start = memory->handles[PM_VK_START] =
      pm_vk.vkGetBufferDeviceAddress(device, &PM_NEW(VkBufferDeviceAddressInfo, .buffer = buffer));
  memory->address = pm_round_up(start, PM_ALIGNMENT);
  const uint32_t has = adapter->memory.memoryTypes[description.memoryTypeIndex].propertyFlags;
  if (flags & PM_MAPPED || (!PM_ALWAYS_STAGES && !(~has & (PM_MAPPED | PM_CACHED)))) {
    PM_TRY(PM_VK(vkMapMemory, device, backing, 0, VK_WHOLE_SIZE, 0, &memory->host));
    memory->host = (char *)memory->host + (memory->address - start);
  }
  return PM_OK;
}

/* It has the `best` properties if it can, and those that are `enough` in any case. */
static pm_status pm_vulkan_allocate(const pm_adapter *adapter, VkHandle device, size_t bytes,
                                    uint32_t best, uint32_t enough, pm_memory *made) {
  /* `maxMemoryAllocationSize` is only what surely works. A GPU gives more, or fails cleanly. */
  const bool is_firm = pm_is_software(adapter) || !adapter->buffers.maxBufferSize;
  const uint64_t most =
      is_firm ? adapter->v11.maxMemoryAllocationSize : adapter->buffers.maxBufferSize;
  const uint64_t size = pm_round_up(bytes, PM_ALIGNMENT) + PM_ALIGNMENT;
  if (size > most) {
    return PM_FAIL(PM_OUT_OF_MEMORY, "the device allocates less than %" PRIu64 " bytes at once",
                   most);
  }
  const uint32_t usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                         VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                         VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
  pm_memory memory = {.bytes = bytes};
  PM_TRY(PM_VK(vkCreateBuffer, device, &PM_NEW(VkBufferCreateInfo, .size = size, .usage = usage),
               NULL, &memory.handles[PM_VK_BUFFER]));
  const pm_status status = pm_back(adapter, device, best, &memory);
  if (!status) {
    *made = memory;
    return PM_OK;
  }
  pm_vulkan_free(device, &memory);
  return best == enough ? status : pm_vulkan_allocate(adapter, device, bytes, enough, enough, made);
}

/* Of an address, within the buffer. */
static uint64_t pm_offset(const pm_memory *memory, uint64_t address) {
  return address - memory->handles[PM_VK_START];
}
