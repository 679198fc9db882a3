/* An NVIDIA GPU as a device. Its context is the primary one, which CUDA's runtime shares. */

typedef struct pm_needs {
  int capability;
  bool is_exact; /* Whether its instructions exist on no later GPU. */
} pm_needs;

/* How Hopper's copy engine is to read boxes of an array. The contiguous axis is first. */
typedef struct {
  size_t array;
  uint32_t rank, axes[5], box[5];
} pm_tensor_map;

typedef struct pm_image {
  const char *symbol;
  const void *cubin, *ptx;
  const pm_tensor_map *maps;
  size_t map_count;
} pm_image;

typedef struct {
  _Alignas(128) uint64_t words[16];
} pm_encoded_map;

struct pm_device {
  pm_cuda cuda;
  int handle;
  void *context, *stream, *event;
  struct {
    void *module, *function;
  } *loaded; /* For each code. */
  void **parameters;
  pm_encoded_map *maps;
};

#define PM_CUDA(name, ...) pm_cuda_status(&device->cuda, #name, device->cuda.name(__VA_ARGS__))

static pm_status pm_device_enter(pm_device *device) {
  return PM_CUDA(cuCtxPushCurrent_v2, device->context);
}

static void pm_device_leave(pm_device *device) {
  void *popped;
  device->cuda.cuCtxPopCurrent_v2(&popped);
}

static pm_status pm_choose_architecture(int capability, size_t *chosen) {
  const pm_library *library = pm_this_library();
  for (*chosen = 0; *chosen < library->architecture_count; ++*chosen) {
    const pm_needs *needs = library->architectures[*chosen].needs;
    if (needs->is_exact ? needs->capability == capability : needs->capability <= capability) {
      return PM_OK;
    }
  }
  return PM_FAIL(PM_NO_DEVICE, "this GPU is cuda:sm_%d, and cannot run the code for %s", capability,
                 pm_architecture_names());
}

static pm_status pm_load(pm_device *device, const pm_code *code, bool is_native, int most_shared) {
  const pm_image *image = code->image;
  void **module = &device->loaded[pm_number_of(code)].module, *function;
  char log[1024] = "";
  int options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES}, declared;
  void *values[] = {log, (void *)sizeof log};
  int result = CUDA_ERROR_NO_BINARY_FOR_GPU;
  if (is_native) result = device->cuda.cuModuleLoadDataEx(module, image->cubin, 2, options, values);
  if (result == CUDA_ERROR_NO_BINARY_FOR_GPU) { /* A Tegra need not run its family's CUBINs. */
    result = device->cuda.cuModuleLoadDataEx(module, image->ptx, 2, options, values);
  }
  const pm_status status = pm_cuda_status(&device->cuda, "cuModuleLoadDataEx", result);
  if (status) {
    const size_t end = strlen(pm_message);
    if (*log) snprintf(pm_message + end, sizeof pm_message - end, ":\n%s", log);
    *module = NULL;
    return status;
  }
  PM_TRY(PM_CUDA(cuModuleGetFunction, &function, *module, image->symbol));
  device->loaded[pm_number_of(code)].function = function;
  /* Without this, a block gets no more than 48 KiB. */
  PM_TRY(PM_CUDA(cuFuncGetAttribute, &declared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function));
  return PM_CUDA(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                 most_shared - declared);
}

/* All of it now, so that a call can be captured in a graph, and the first is not slow. */
static pm_status pm_load_all(pm_device *device, const pm_traits *traits, int capability) {
  const pm_library *library = pm_this_library();
  const int built_for = library->architectures[traits->architecture].needs->capability;
  const bool is_native = built_for / 10 == capability / 10; /* Otherwise the driver compiles PTX. */
  size_t most_maps = 1;
  for (const pm_code *code = library->codes; pm_number_of(code) < library->code_count; code++) {
    if (code->architecture != traits->architecture) continue;
    PM_TRY(pm_load(device, code, is_native, (int)traits->most_shared_bytes));
    most_maps = PM_MAX(most_maps, code->image->map_count);
  }
  device->maps = aligned_alloc(_Alignof(pm_encoded_map), most_maps * sizeof(pm_encoded_map));
  device->parameters = calloc(most_maps + library->most_slots + 1, sizeof(void *));
  if (!device->maps || !device->parameters) return PM_NO_HOST_MEMORY;
  return PM_CUDA(cuEventCreate, &device->event, CU_EVENT_DISABLE_TIMING);
}

static pm_status pm_device_open(pm_device **made, int index, pm_traits *traits) {
  pm_device *device = *made = calloc(1, sizeof *device);
  if (device) device->loaded = calloc(pm_this_library()->code_count, sizeof *device->loaded);
  if (!device || !device->loaded) return PM_NO_HOST_MEMORY;
  PM_TRY(pm_cuda_load(&device->cuda));
  int count, major, minor, shared;
  PM_TRY(PM_CUDA(cuDeviceGetCount, &count));
  if (index >= count) {
    return PM_FAIL(PM_NO_DEVICE, "there is no device %d: the driver sees %d GPUs", index, count);
  }
  PM_TRY(PM_CUDA(cuDeviceGet, &device->handle, index));
#define PM_ASK(answer, name) \
  PM_CUDA(cuDeviceGetAttribute, answer, CU_DEVICE_ATTRIBUTE_##name, device->handle)
  PM_TRY(PM_ASK(&major, COMPUTE_CAPABILITY_MAJOR));
  PM_TRY(PM_ASK(&minor, COMPUTE_CAPABILITY_MINOR));
  PM_TRY(PM_ASK(&shared, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
#undef PM_ASK
  *traits = (pm_traits){.most_shared_bytes = shared, .takes_pointers = true};
  PM_TRY(pm_choose_architecture(10 * major + minor, &traits->architecture));
  PM_TRY(PM_CUDA(cuDevicePrimaryCtxRetain, &device->context, device->handle));
  PM_TRY(pm_device_enter(device));
  const pm_status status = pm_load_all(device, traits, 10 * major + minor);
  pm_device_leave(device);
  return status;
}

static void pm_device_close(pm_device *device) {
  const pm_cuda *cuda = &device->cuda;
  if (device->context && !cuda->cuCtxPushCurrent_v2(device->context)) {
    for (size_t n = 0; n < pm_this_library()->code_count; n++) {
      if (device->loaded[n].module) cuda->cuModuleUnload(device->loaded[n].module);
    }
    if (device->event) cuda->cuEventDestroy_v2(device->event);
    pm_device_leave(device);
  }
  if (device->context) cuda->cuDevicePrimaryCtxRelease_v2(device->handle);
  free(device->loaded);
  free(device->parameters);
  free(device->maps);
  free(device);
}

static pm_status pm_device_allocate(pm_device *device, size_t bytes, bool on_host,
                                    pm_memory *made) {
  pm_memory memory = {.bytes = bytes};
  PM_TRY(on_host ? PM_CUDA(cuMemHostAlloc, &memory.host, bytes, CU_MEMHOSTALLOC_DEVICEMAP)
                 : PM_CUDA(cuMemAlloc_v2, &memory.address, bytes));
  if (on_host) memory.address = (uintptr_t)memory.host;
  *made = memory;
  return PM_OK;
}

static void pm_device_free(pm_device *device, const pm_memory *memory) {
  memory->host ? device->cuda.cuMemFreeHost(memory->host)
               : device->cuda.cuMemFree_v2(memory->address);
}

static pm_status pm_device_wait(pm_device *device) {
  return PM_CUDA(cuStreamSynchronize, device->stream);
}

static pm_status pm_device_upload(pm_device *device, const pm_memory *memory PM_UNUSED, uint64_t to,
                                  const void *from, size_t bytes) {
  PM_TRY(PM_CUDA(cuMemcpyAsync, to, (uintptr_t)from, bytes, device->stream));
  return pm_device_wait(device);
}

static pm_status pm_device_download(pm_device *device, void *to, const pm_memory *memory PM_UNUSED,
                                    uint64_t from, size_t bytes) {
  PM_TRY(PM_CUDA(cuMemcpyAsync, (uintptr_t)to, from, bytes, device->stream));
  return pm_device_wait(device);
}

static pm_status pm_device_clear(pm_device *device, const pm_memory *memory, size_t bytes) {
  return PM_CUDA(cuMemsetD8Async, memory->address, 0, bytes, device->stream);
}

/* Past an edge, the engine reads zeros. */
static pm_status pm_encode(pm_device *device, const pm_call *call, const pm_tensor_map *map,
                           pm_encoded_map *encoded) {
  static const int types[] = {[1] = CU_TENSOR_MAP_DATA_TYPE_UINT8,
                              [2] = CU_TENSOR_MAP_DATA_TYPE_UINT16,
                              [4] = CU_TENSOR_MAP_DATA_TYPE_UINT32,
                              [8] = CU_TENSOR_MAP_DATA_TYPE_UINT64};
  static const int swizzles[] = {[1] = CU_TENSOR_MAP_SWIZZLE_32B,
                                 [2] = CU_TENSOR_MAP_SWIZZLE_64B,
                                 [4] = CU_TENSOR_MAP_SWIZZLE_128B};
  static const uint32_t steps[] = {1, 1, 1, 1, 1};
  const pm_array *array = &call->arrays[map->array];
  const size_t item_bytes = call->kernel->parameters[map->array].item_bytes;
  uint64_t lengths[5], strides[5];
  for (uint32_t n = 0; n < map->rank; n++) {
    lengths[n] = (uint64_t)array->shape[map->axes[n]];
    /* An axis of length 1 has no stride of its own, but needs a legal one. */
    strides[n] = PM_MAX((uint64_t)array->stride[map->axes[n]] * item_bytes, 16);
  }
  return PM_CUDA(cuTensorMapEncodeTiled, encoded, types[item_bytes], map->rank,
                 (void *)(uintptr_t)array->address, lengths, strides + 1, map->box, steps,
                 CU_TENSOR_MAP_INTERLEAVE_NONE, swizzles[map->box[0] * item_bytes / 32],
                 CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

static pm_status pm_launch_cooperatively(pm_device *device, const pm_launch *launch) {
  const uint32_t *grid = launch->grid, *block = launch->code->block;
  void *function = device->loaded[pm_number_of(launch->code)].function;
  int each, multiprocessors;
  PM_TRY(PM_CUDA(cuOccupancyMaxActiveBlocksPerMultiprocessor, &each, function,
                 (int)(block[0] * block[1] * block[2]), launch->pool_bytes));
  PM_TRY(PM_CUDA(cuDeviceGetAttribute, &multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
                 device->handle));
  PM_TRY(pm_check_blocks(launch->call, (int64_t)each * multiprocessors));
  return PM_CUDA(cuLaunchCooperativeKernel, function, grid[0], grid[1], grid[2], block[0], block[1],
                 block[2], (unsigned)launch->pool_bytes, device->stream, device->parameters);
}

static pm_status pm_device_launch(pm_device *device, const pm_launch *launch) {
  const pm_code *code = launch->code;
  void **next = device->parameters;
  for (size_t n = 0; n < code->image->map_count; n++) {
    PM_TRY(pm_encode(device, launch->call, &code->image->maps[n], &device->maps[n]));
    *next++ = &device->maps[n];
  }
  for (size_t n = 0; n < launch->slot_count; n++) *next++ = (void *)&launch->slots[n].bits;
  *next = (void *)launch->report;
  if (code->max_blocks) return pm_launch_cooperatively(device, launch);
  return PM_CUDA(cuLaunchKernel, device->loaded[pm_number_of(code)].function, launch->grid[0],
                 launch->grid[1], launch->grid[2], code->block[0], code->block[1], code->block[2],
                 (unsigned)launch->pool_bytes, device->stream, device->parameters, NULL);
}

/* The context's work stays in order, so the new stream waits for the old. */
static pm_status pm_device_set_stream(pm_device *device, void *stream) {
  if (stream == device->stream) return PM_OK;
  PM_TRY(PM_CUDA(cuEventRecord, device->event, device->stream));
  PM_TRY(PM_CUDA(cuStreamWaitEvent, stream, device->event, 0));
  device->stream = stream;
  return PM_OK;
}
