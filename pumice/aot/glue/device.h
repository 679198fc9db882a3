/* What each target provides. One thread uses a device at a time, between `enter` and `leave`, and
   its work runs in the order in which it was given. */

typedef struct pm_device pm_device;

typedef struct {
  size_t architecture;
  int64_t most_shared_bytes;
  bool sees_host_memory, takes_pointers;
} pm_traits;

typedef struct {
  uint64_t address; /* As kernels know it. It is 0 in memory that has not been allocated. */
  size_t bytes;
  void *host;          /* If the host can reach it. */
  uint64_t handles[3]; /* The target's own. */
} pm_memory;

/* After a failure too, `*made` is to be closed unless it is NULL. */
static pm_status pm_device_open(pm_device **made, int index, pm_traits *traits);
static void pm_device_close(pm_device *device);

static pm_status pm_device_enter(pm_device *device);
static void pm_device_leave(pm_device *device);

/* Its address is a multiple of PM_ALIGNMENT. Memory is freed only while the device is idle. */
#define PM_ALIGNMENT 128
static pm_status pm_device_allocate(pm_device *device, size_t bytes, bool on_host, pm_memory *made);
static void pm_device_free(pm_device *device, const pm_memory *memory);

/* These take an address within `memory`, and have finished with the host's when they return. */
static pm_status pm_device_upload(pm_device *device, const pm_memory *memory, uint64_t to,
                                  const void *from, size_t bytes);
static pm_status pm_device_download(pm_device *device, void *to, const pm_memory *memory,
                                    uint64_t from, size_t bytes);

/* The first `bytes`, which are a multiple of 4. */
static pm_status pm_device_clear(pm_device *device, const pm_memory *memory, size_t bytes);
static pm_status pm_device_launch(pm_device *device, const pm_launch *launch);
static pm_status pm_device_wait(pm_device *device);
static pm_status pm_device_set_stream(pm_device *device, void *stream);

/* For a message: the names of the architectures, with commas between. */
static inline const char *pm_architecture_names(void) {
  static _Thread_local char text[512];
  const pm_library *library = pm_this_library();
  size_t end = 0;
  for (size_t n = 0; n < library->architecture_count && end < sizeof text; n++) {
    const char *name = library->architectures[n].name;
    end += (size_t)snprintf(text + end, sizeof text - end, "%s%s", n ? ", " : "", name);
  }
  return text;
}
