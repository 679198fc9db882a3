/* A Vulkan device. Its one push constant is the address of a launch's arguments. */

typedef struct pm_image {
  const char *symbol;
  const void *words;
  size_t bytes;
  const void *tables; /* Constants that are too long for the code, which is given their address. */
  size_t table_bytes;
} pm_image;

/* Counts the trips of a loop that should make PM_PROBE_TRIPS, at the address that it is given. */
static const pm_image *pm_loop_probe(void);

/* Code has a pipeline for each size of dynamic shared memory, which is made at its first launch. */
typedef struct pm_pipeline {
  struct pm_pipeline *next;
  uint64_t shared_bytes;
  VkHandle handle;
} pm_pipeline;

typedef struct {
  pm_memory tables;
  pm_pipeline *pipelines;
} pm_loaded;

#define PM_STAGED_BYTES ((size_t)4 << 20)

struct pm_device {
  pm_adapter adapter;
  VkHandle handle, layout;
  pm_queue queue;
  pm_memory arguments; /* A block for each place in the queue's ring. */
  pm_memory staging;   /* Two halves: the host copies one while the device copies the other. */
  pm_loaded *loaded;   /* For each code, and then the probe. */
};

static size_t pm_block_bytes(void) { return pm_round_up(pm_most_argument_bytes(), 16); }

static pm_status pm_device_enter(pm_device *device PM_UNUSED) { return PM_OK; }

static void pm_device_leave(pm_device *device PM_UNUSED) {}

static pm_status pm_device_allocate(pm_device *device, size_t bytes, bool on_host,
                                    pm_memory *made) {
  const uint32_t enough = on_host ? PM_MAPPED : PM_LOCAL, best = enough | (on_host ? PM_CACHED : 0);
  return pm_vulkan_allocate(&device->adapter, device->handle, bytes, best, enough, made);
}

static void pm_device_free(pm_device *device, const pm_memory *memory) {
  pm_vulkan_free(device->handle, memory);
}

static pm_status pm_device_wait(pm_device *device) {
  return pm_queue_wait(&device->queue, device->queue.submitted);
}

static pm_status pm_copy(pm_device *device, const pm_memory *target, uint64_t to,
                         const pm_memory *origin, uint64_t from, size_t bytes) {
  VkHandle commands;
  PM_TRY(pm_queue_begin(&device->queue, &commands));
  const VkBufferCopy region = {pm_offset(origin, from), pm_offset(target, to), bytes};
  pm_vk.vkCmdCopyBuffer(commands, origin->handles[PM_VK_BUFFER], target->handles[PM_VK_BUFFER], 1,
                        &region);
  return pm_queue_submit(&device->queue, commands);
}

static pm_status pm_device_upload(pm_device *device, const pm_memory *memory, uint64_t to,
                                  const void *from, size_t bytes) {
  if (memory->host) {
    PM_TRY(pm_device_wait(device));
    memcpy((char *)memory->host + (to - memory->address), from, bytes);
    return PM_OK;
  }
  const pm_memory *staging = &device->staging;
  for (size_t done = 0; done < bytes; done += PM_STAGED_BYTES) {
    const size_t half = done % (2 * PM_STAGED_BYTES), piece = PM_MIN(bytes - done, PM_STAGED_BYTES);
    if (done) PM_TRY(pm_queue_wait(&device->queue, device->queue.submitted - 1));
    memcpy((char *)staging->host + half, (const char *)from + done, piece);
    PM_TRY(pm_copy(device, memory, to + done, staging, staging->address + half, piece));
  }
  return pm_device_wait(device);
}

static pm_status pm_device_download(pm_device *device, void *to, const pm_memory *memory,
                                    uint64_t from, size_t bytes) {
  if (memory->host) {
    PM_TRY(pm_device_wait(device));
    memcpy(to, (const char *)memory->host + (from - memory->address), bytes);
    return PM_OK;
  }
  const pm_memory *staging = &device->staging;
  for (size_t done = 0, asked = 0; done < bytes; done += PM_STAGED_BYTES) {
    for (; asked < bytes && asked <= done + PM_STAGED_BYTES; asked += PM_STAGED_BYTES) {
      PM_TRY(pm_copy(device, staging, staging->address + asked % (2 * PM_STAGED_BYTES), memory,
                     from + asked, PM_MIN(bytes - asked, PM_STAGED_BYTES)));
    }
    const bool is_ahead = asked > done + PM_STAGED_BYTES;
    PM_TRY(pm_queue_wait(&device->queue, device->queue.submitted - is_ahead));
    memcpy((char *)to + done, (const char *)staging->host + done % (2 * PM_STAGED_BYTES),
           PM_MIN(bytes - done, PM_STAGED_BYTES));
  }
  return PM_OK;
}

static pm_status pm_device_clear(pm_device *device, const pm_memory *memory, size_t bytes) {
  VkHandle commands;
  PM_TRY(pm_queue_begin(&device->queue, &commands));
  pm_vk.vkCmdFillBuffer(commands, memory->handles[PM_VK_BUFFER], pm_offset(memory, memory->address),
                        bytes, 0);
  return pm_queue_submit(&device->queue, commands);
}

static pm_status pm_compile(pm_device *device, const pm_code *code, const uint64_t constants[3],
                            VkHandle *made) {
  const pm_adapter *adapter = &device->adapter;
  const pm_image *image = code->image;
  VkHandle module;
  PM_TRY(PM_VK(vkCreateShaderModule, device->handle,
               &PM_NEW(VkShaderModuleCreateInfo, .codeSize = image->bytes, .pCode = image->words),
               NULL, &module));
  const VkSpecializationMapEntry entries[] = {{0, 0, 4}, {1, 8, 8}, {3, 16, 4}};
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size =
      PM_NEW(VkPipelineShaderStageRequiredSubgroupSizeCreateInfo,
             .requiredSubgroupSize = adapter->pinned_subgroup);
  const uint32_t threads = code->block[0] * code->block[1] * code->block[2];
  const bool is_full = adapter->has.sizes.computeFullSubgroups && !(threads % pm_subgroup(adapter));
  const VkPipelineShaderStageCreateInfo stage = PM_NEW(
      VkPipelineShaderStageCreateInfo, .pNext = adapter->pinned_subgroup ? &size : NULL,
      .flags = is_full ? VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT : 0,
      .stage = VK_SHADER_STAGE_COMPUTE_BIT, .module = module, .pName = image->symbol,
      .pSpecializationInfo = &(VkSpecializationInfo){3, entries, 24, constants});
  const pm_status status = PM_VK(
      vkCreateComputePipelines, device->handle, 0, 1,
      &PM_NEW(VkComputePipelineCreateInfo, .stage = stage, .layout = device->layout), NULL, made);
  pm_vk.vkDestroyShaderModule(device->handle, module, NULL);
  return status;
}

static pm_status pm_load_tables(pm_device *device, const pm_image *image, pm_memory *made) {
  pm_memory tables;
  PM_TRY(pm_device_allocate(device, image->table_bytes, false, &tables));
  const pm_status status =
      pm_device_upload(device, &tables, tables.address, image->tables, image->table_bytes);
  status ? pm_device_free(device, &tables) : (void)(*made = tables);
  return status;
}

static pm_status pm_pipeline_for(pm_device *device, pm_loaded *loaded, const pm_launch *launch,
                                 VkHandle *handle) {
  const uint64_t shared_bytes = pm_round_up(PM_MAX(launch->pool_bytes, 1), 16);
  pm_pipeline *found = loaded->pipelines;
  while (found && found->shared_bytes != shared_bytes) found = found->next;
  if (found) return *handle = found->handle, PM_OK;
  if (launch->code->image->table_bytes && !loaded->tables.address) {
    PM_TRY(pm_load_tables(device, launch->code->image, &loaded->tables));
  }
  /* With a mask of 0, a GPU's driver folds away what keeps lavapipe from making skipped reads. */
  const uint64_t software_mask = pm_is_software(&device->adapter) ? UINT32_MAX : 0;
  const uint64_t constants[] = {shared_bytes, loaded->tables.address, software_mask};
  PM_TRY(pm_compile(device, launch->code, constants, handle));
  if (!(found = malloc(sizeof *found))) {
    pm_vk.vkDestroyPipeline(device->handle, *handle, NULL);
    return PM_NO_HOST_MEMORY;
  }
  *found = (pm_pipeline){loaded->pipelines, shared_bytes, *handle};
  loaded->pipelines = found;
  return PM_OK;
}

static pm_status pm_dispatch(pm_device *device, pm_loaded *loaded, const pm_launch *launch) {
  VkHandle pipeline, commands;
  PM_TRY(pm_pipeline_for(device, loaded, launch, &pipeline));
  PM_TRY(pm_queue_begin(&device->queue, &commands));
  const size_t offset = pm_queue_place(&device->queue) * pm_block_bytes();
  const uint64_t address = device->arguments.address + offset;
  pm_pack((unsigned char *)device->arguments.host + offset, launch);
  pm_vk.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
  pm_vk.vkCmdPushConstants(commands, device->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, 8, &address);
  pm_vk.vkCmdDispatch(commands, launch->grid[0], launch->grid[1], launch->grid[2]);
  return pm_queue_submit(&device->queue, commands);
}

static pm_status pm_device_launch(pm_device *device, const pm_launch *launch) {
  return pm_dispatch(device, &device->loaded[pm_number_of(launch->code)], launch);
}

static pm_status pm_device_set_stream(pm_device *device PM_UNUSED, void *stream) {
  return stream ? PM_FAIL(PM_BAD_ARGUMENT, "only a library for CUDA takes a stream") : PM_OK;
}

/* Nothing that a device can be asked says whether it ends long loops early. */
static pm_status pm_probe(pm_device *device) {
  uint32_t *trips = device->staging.host;
  const pm_code code = {.image = pm_loop_probe(), .block = {1, 1, 1}};
  const pm_slot counter = {8, device->staging.address};
  const pm_launch launch = {.code = &code, .grid = {1, 1, 1}, .slots = &counter, .slot_count = 1};
  *trips = 0;
  PM_TRY(pm_dispatch(device, &device->loaded[pm_this_library()->code_count], &launch));
  PM_TRY(pm_device_wait(device));
  if (*trips >= PM_PROBE_TRIPS) return PM_OK;
  return PM_FAIL(PM_NO_DEVICE,
                 "%s silently ends loops after %u trips, as old versions of lavapipe do. Use a "
                 "newer one, such as conda-forge's mesa-lavapipe.",
                 device->adapter.basics.deviceName, *trips);
}

static pm_status pm_create_device(pm_device *device) {
  pm_features wanted;
  pm_enable(&wanted, &device->adapter);
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue =
      PM_NEW(VkDeviceQueueCreateInfo, .queueFamilyIndex = device->adapter.family, .queueCount = 1,
             .pQueuePriorities = &priority);
  PM_TRY(PM_VK(vkCreateDevice, device->adapter.handle,
               &PM_NEW(VkDeviceCreateInfo, .pNext = &wanted.all, .queueCreateInfoCount = 1,
                       .pQueueCreateInfos = &queue, .enabledExtensionCount = wanted.extension_count,
                       .ppEnabledExtensionNames = wanted.extensions),
               NULL, &device->handle));
  const VkPushConstantRange pushed = {VK_SHADER_STAGE_COMPUTE_BIT, 0, 8};
  return PM_VK(vkCreatePipelineLayout, device->handle,
               &PM_NEW(VkPipelineLayoutCreateInfo, .pushConstantRangeCount = 1,
                       .pPushConstantRanges = &pushed),
               NULL, &device->layout);
}

static pm_status pm_device_open(pm_device **made, int index, pm_traits *traits) {
  PM_TRY(pm_vulkan_start());
  pm_device *device = *made = calloc(1, sizeof *device);
  if (device) device->loaded = calloc(pm_this_library()->code_count + 1, sizeof(pm_loaded));
  if (!device || !device->loaded) return PM_NO_HOST_MEMORY;
  const pm_adapter *adapter = &device->adapter;
  PM_TRY(pm_find_adapter(&device->adapter, (uint32_t)index));
  *traits = (pm_traits){.most_shared_bytes = adapter->basics.limits.maxComputeSharedMemorySize};
  PM_TRY(pm_choose_architecture(adapter, &traits->architecture));
  PM_TRY(pm_create_device(device));
  PM_TRY(pm_queue_open(&device->queue, device->handle, adapter->family));
  PM_TRY(pm_vulkan_allocate(adapter, device->handle, PM_RING * pm_block_bytes(),
                            PM_LOCAL | PM_MAPPED, PM_MAPPED, &device->arguments));
  PM_TRY(pm_device_allocate(device, 2 * PM_STAGED_BYTES, true, &device->staging));
  return pm_is_software(adapter) ? pm_probe(device) : PM_OK;
}

static void pm_device_close(pm_device *device) {
  if (device->handle) {
    pm_queue_close(&device->queue);
    for (size_t n = 0; n <= pm_this_library()->code_count; n++) {
      for (pm_pipeline *next, *each = device->loaded[n].pipelines; each; each = next) {
        pm_vk.vkDestroyPipeline(device->handle, each->handle, NULL);
        next = each->next;
        free(each);
      }
      pm_device_free(device, &device->loaded[n].tables);
    }
    pm_device_free(device, &device->arguments);
    pm_device_free(device, &device->staging);
    pm_vk.vkDestroyPipelineLayout(device->handle, device->layout, NULL);
    pm_vk.vkDestroyDevice(device->handle, NULL);
  }
  free(device->loaded);
  free(device);
}
