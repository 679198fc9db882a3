/* The part of CUDA's driver that is used. It is loaded when a context is opened, so a program needs
   no toolkit to build, and starts on a machine with no GPU. */

#include <dlfcn.h>

#define PM_CUDA_FUNCTIONS(X)                                                                       \
  X(cuDriverGetVersion, int *)                                                                     \
  X(cuGetErrorName, int, const char **)                                                            \
  X(cuInit, unsigned)                                                                              \
  X(cuDeviceGetCount, int *)                                                                       \
  X(cuDeviceGet, int *, int)                                                                       \
  X(cuDeviceGetAttribute, int *, int, int)                                                         \
  X(cuDevicePrimaryCtxRetain, void **, int)                                                        \
  X(cuDevicePrimaryCtxRelease_v2, int)                                                             \
  X(cuCtxPushCurrent_v2, void *)                                                                   \
  X(cuCtxPopCurrent_v2, void **)                                                                   \
  X(cuModuleLoadDataEx, void **, const void *, unsigned, int *, void **)                           \
  X(cuModuleUnload, void *)                                                                        \
  X(cuModuleGetFunction, void **, void *, const char *)                                            \
  X(cuFuncGetAttribute, int *, int, void *)                                                        \
  X(cuFuncSetAttribute, void *, int, int)                                                          \
  X(cuMemAlloc_v2, uint64_t *, size_t)                                                             \
  X(cuMemFree_v2, uint64_t)                                                                        \
  X(cuMemHostAlloc, void **, size_t, unsigned)                                                     \
  X(cuMemFreeHost, void *)                                                                         \
  X(cuMemcpyAsync, uint64_t, uint64_t, size_t, void *)                                             \
  X(cuMemsetD8Async, uint64_t, unsigned char, size_t, void *)                                      \
  X(cuEventCreate, void **, unsigned)                                                              \
  X(cuEventDestroy_v2, void *)                                                                     \
  X(cuEventRecord, void *, void *)                                                                 \
  X(cuStreamWaitEvent, void *, void *, unsigned)                                                   \
  X(cuStreamSynchronize, void *)                                                                   \
  X(cuLaunchKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,  \
    void *, void **, void **)                                                                      \
  X(cuLaunchCooperativeKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, void *, void **)                                                                     \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor, int *, void *, int, size_t)                       \
  X(cuTensorMapEncodeTiled, void *, int, uint32_t, void *, const uint64_t *, const uint64_t *,     \
    const uint32_t *, const uint32_t *, int, int, int, int)

enum {
  CUDA_ERROR_NO_BINARY_FOR_GPU = 209,
  CUDA_ERROR_OUT_OF_MEMORY = 2,
  CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
  CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
  CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97,
  CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
  CU_EVENT_DISABLE_TIMING = 2,
  CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES = 1,
  CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
  CU_JIT_ERROR_LOG_BUFFER = 5,
  CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 6,
  CU_MEMHOSTALLOC_DEVICEMAP = 2,
  CU_TENSOR_MAP_DATA_TYPE_UINT8 = 0,
  CU_TENSOR_MAP_DATA_TYPE_UINT16 = 1,
  CU_TENSOR_MAP_DATA_TYPE_UINT32 = 2,
  CU_TENSOR_MAP_DATA_TYPE_UINT64 = 4,
  CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE = 0,
  CU_TENSOR_MAP_INTERLEAVE_NONE = 0,
  CU_TENSOR_MAP_L2_PROMOTION_L2_128B = 2,
  CU_TENSOR_MAP_SWIZZLE_32B = 1,
  CU_TENSOR_MAP_SWIZZLE_64B = 2,
  CU_TENSOR_MAP_SWIZZLE_128B = 3,
};

typedef struct {
#define PM_DECLARE(name, ...) int (*name)(__VA_ARGS__);
  PM_CUDA_FUNCTIONS(PM_DECLARE)
#undef PM_DECLARE
} pm_cuda;

static const char *pm_cuda_error(const pm_cuda *cuda, int code) {
  const char *name = NULL;
  return cuda->cuGetErrorName(code, &name) ? "an error that has no name" : name;
}

static pm_status pm_cuda_status(const pm_cuda *cuda, const char *operation, int code) {
  if (!code) return PM_OK;
  return PM_FAIL(code == CUDA_ERROR_OUT_OF_MEMORY ? PM_OUT_OF_MEMORY : PM_DEVICE_ERROR,
                 "%s failed with %s", operation, pm_cuda_error(cuda, code));
}

#define PM_NO_CUDA(format, ...)                                                          \
  PM_FAIL(PM_NO_DEVICE,                                                                  \
          "CUDA is not available: " format ". It needs an NVIDIA GPU with a driver for " \
          "CUDA 13, which is version 580 or later.",                                     \
          __VA_ARGS__)

/* The library stays loaded, since the driver's threads outlive a context. */
static pm_status pm_cuda_load(pm_cuda *cuda) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW);
  if (!library) return PM_NO_CUDA("no NVIDIA driver was found (%s)", dlerror());
  const char *missing = NULL;
#define PM_LOAD(name, ...) \
  if (!(*(void **)&cuda->name = dlsym(library, #name))) missing = #name;
  PM_CUDA_FUNCTIONS(PM_LOAD)
#undef PM_LOAD
  int version = 0;
  if (cuda->cuDriverGetVersion && !cuda->cuDriverGetVersion(&version) && version < PM_OLDEST_CUDA) {
    return PM_NO_CUDA("the NVIDIA driver is too old, being for CUDA %d.%d", version / 1000,
                      version / 10 % 100);
  }
  if (missing) return PM_NO_CUDA("the NVIDIA driver has no %s", missing);
  const int code = cuda->cuInit(0);
  return code ? PM_NO_CUDA("the driver answered %s", pm_cuda_error(cuda, code)) : PM_OK;
}
