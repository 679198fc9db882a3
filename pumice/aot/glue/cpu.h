/* The CPU as a device. A launch has ended when it returns. */

#include <sys/mman.h>
#include <unistd.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

typedef struct pm_needs {
  int level; /* Of x86-64, from 2 to 4. Code for another kind of processor has 0. */
} pm_needs;

typedef struct pm_image {
  pm_entry *entry;
  uint64_t work; /* Roughly the most instructions that a block runs, or 0 if that is unknown. */
} pm_image;

struct pm_device {
  pm_workers workers;
  unsigned char *arguments, *scratch;
  size_t scratch_bytes;
};

#ifdef __x86_64__
static bool pm_has(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

static int pm_cpu_level(void) {
  unsigned a, b, d, basic = 0, extended = 0, newer = 0, saved = 0;
  __get_cpuid(1, &a, &b, &basic, &d);
  __get_cpuid(0x80000001, &a, &b, &extended, &d);
  __get_cpuid_count(7, 0, &a, &newer, &b, &d);
  /* Which registers the operating system saves. */
  if (basic & bit_OSXSAVE) __asm__("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
  if (!pm_has(basic, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT)) return 1;
  if (!pm_has(basic, bit_AVX | bit_F16C | bit_FMA | bit_MOVBE) || !pm_has(extended, bit_LZCNT) ||
      !pm_has(newer, bit_AVX2 | bit_BMI | bit_BMI2) || !pm_has(saved, 0x06)) {
    return 2;
  }
  const unsigned wide = bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL;
  return pm_has(newer, wide) && pm_has(saved, 0xe6) ? 4 : 3;
}
#else
static int pm_cpu_level(void) { return 0; }
#endif

static pm_status pm_thread_count(size_t *count) {
  const char *given = getenv("PUMICE_NUM_THREADS");
  if (given && given[strspn(given, " ")]) {
    char *end;
    const long asked = strtol(given, &end, 10);
    if (end[strspn(end, " ")] || asked < 1 || asked > PM_MAX_THREADS) {
      return PM_FAIL(PM_BAD_ARGUMENT, "PUMICE_NUM_THREADS must be from 1 to %d, not '%s'",
                     PM_MAX_THREADS, given);
    }
    *count = (size_t)asked;
    return PM_OK;
  }
  cpu_set_t allowed;
  const bool is_unknown = sched_getaffinity(0, sizeof allowed, &allowed);
  const long found = is_unknown ? sysconf(_SC_NPROCESSORS_ONLN) : CPU_COUNT(&allowed);
  *count = (size_t)PM_MIN(PM_MAX(found, 1), PM_MAX_THREADS);
  return PM_OK;
}

static pm_status pm_device_open(pm_device **made, int index, pm_traits *traits) {
  const pm_library *library = pm_this_library();
  if (index) return PM_FAIL(PM_NO_DEVICE, "there is no device %d: the CPU is device 0", index);
  const int level = pm_cpu_level();
  size_t chosen = 0, threads = 0;
  while (library->architectures[chosen].needs->level > level) {
    if (++chosen == library->architecture_count) {
      return PM_FAIL(PM_NO_DEVICE, "this processor is x86-64-v%d, and the library was built for %s",
                     level, pm_architecture_names());
    }
  }
  *traits = (pm_traits){chosen, PM_CPU_SHARED_BYTES, .sees_host_memory = true,
                        .takes_pointers = true};
  PM_TRY(pm_thread_count(&threads));
  pm_device *device = *made = calloc(1, sizeof *device);
  if (!device || !(device->arguments = malloc(pm_most_argument_bytes()))) return PM_NO_HOST_MEMORY;
  return pm_workers_start(&device->workers, threads);
}

static void pm_device_close(pm_device *device) {
  pm_workers_stop(&device->workers);
  free(device->arguments);
  free(device->scratch);
  free(device);
}

static pm_status pm_device_enter(pm_device *device PM_UNUSED) { return PM_OK; }

static void pm_device_leave(pm_device *device PM_UNUSED) {}

#define PM_HUGE_BYTES (4 << 20) /* From which huge pages are asked for, as NumPy does. */

static pm_status pm_device_allocate(pm_device *device PM_UNUSED, size_t bytes,
                                    bool on_host PM_UNUSED, pm_memory *made) {
  void *host = aligned_alloc(PM_ALIGNMENT, pm_round_up(bytes, PM_ALIGNMENT));
  if (!host) return PM_FAIL(PM_OUT_OF_MEMORY, "the CPU has no room for %zu bytes", bytes);
  if (bytes >= PM_HUGE_BYTES) {
    const uintptr_t start = pm_round_up((uintptr_t)host, (uint64_t)sysconf(_SC_PAGESIZE));
    madvise((void *)start, (uintptr_t)host + bytes - start, MADV_HUGEPAGE);
  }
  *made = (pm_memory){.address = (uintptr_t)host, .bytes = bytes, .host = host};
  return PM_OK;
}

static void pm_device_free(pm_device *device PM_UNUSED, const pm_memory *memory) {
  free(memory->host);
}

static pm_status pm_device_upload(pm_device *device PM_UNUSED, const pm_memory *memory PM_UNUSED,
                                  uint64_t to, const void *from, size_t bytes) {
  memmove((void *)(uintptr_t)to, from, bytes);
  return PM_OK;
}

static pm_status pm_device_download(pm_device *device PM_UNUSED, void *to,
                                    const pm_memory *memory PM_UNUSED, uint64_t from,
                                    size_t bytes) {
  memmove(to, (const void *)(uintptr_t)from, bytes);
  return PM_OK;
}

static pm_status pm_device_clear(pm_device *device PM_UNUSED, const pm_memory *memory,
                                 size_t bytes) {
  memset(memory->host, 0, bytes);
  return PM_OK;
}

/* As the pool's `run`, for a kernel that has a barrier of the grid: see rounds.ll. */
__attribute__((visibility("hidden"))) void PM_POOL(run_rounds)(const void *arguments, void *scratch,
                                                               const pm_job *job, void *watch,
                                                               uint64_t frame_bytes);

/* How many threads the launch is worth, and how many blocks each takes at a time. */
static void pm_divide(pm_job *job, uint64_t work, size_t threads) {
  const uint64_t blocks = job->grid[0] * job->grid[1] * job->grid[2];
  const uint64_t worthwhile = work ? (PM_SMALL_WORK + work - 1) / work : 1;
  const bool is_small = work && blocks <= 2 * PM_SMALL_WORK / work;
  job->parts = is_small ? 1 : PM_MAX(PM_MIN(threads, blocks / worthwhile), 1);
  job->parts = PM_MAX(PM_MIN(job->parts, PM_MAX_SCRATCH_BYTES / job->slot_bytes), 1);
  job->chunk = PM_MAX(PM_MAX(blocks / (job->parts * PM_CHUNKS_IN_A_PART), worthwhile / 4), 1);
}

static pm_status pm_device_launch(pm_device *device, const pm_launch *launch) {
  const size_t pool_bytes = pm_round_up(launch->pool_bytes, PM_ALIGNMENT);
  const size_t frame_bytes = launch->code->max_blocks ? PM_STATE_BYTES + pool_bytes : 0;
  pm_job job = {
      .entry = launch->code->image->entry,
      .grid = {launch->grid[0], launch->grid[1], launch->grid[2]},
      .slot_bytes = PM_SLOT_HEADER_BYTES + (frame_bytes ? 0 : pool_bytes),
      .mailboxes = device->workers.mailboxes,
  };
  pm_divide(&job, launch->code->image->work, device->workers.count);
  const size_t bytes =
      job.parts * job.slot_bytes + job.grid[0] * job.grid[1] * job.grid[2] * frame_bytes;
  if (device->scratch_bytes < bytes) {
    free(device->scratch);
    device->scratch = aligned_alloc(PM_ALIGNMENT, bytes);
    device->scratch_bytes = device->scratch ? bytes : 0;
    if (!device->scratch) return PM_NO_HOST_MEMORY;
  }
  pm_pack(device->arguments, launch);
  if (frame_bytes) {
    PM_POOL(run_rounds)(device->arguments, device->scratch, &job, NULL, frame_bytes);
  } else {
    PM_POOL(run)(device->arguments, device->scratch, &job, NULL);
  }
  return PM_OK;
}

static pm_status pm_device_wait(pm_device *device PM_UNUSED) { return PM_OK; }

static pm_status pm_device_set_stream(pm_device *device PM_UNUSED, void *stream) {
  return stream ? PM_FAIL(PM_BAD_ARGUMENT, "only a library for CUDA takes a stream") : PM_OK;
}
