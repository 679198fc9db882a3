/* What the build writes down about each kernel, and what one call of it is made of. */

typedef struct {
  const char *name;
  int rank;
  size_t item_bytes, alignment;
  bool is_written;
  int item_rank; /* How many of the last axes are those of its vectors or matrices. */
} pm_parameter;

/* A dense array, whose last axis is fastest. A caller fills in its shape, and one of its places. */
typedef struct {
  const void *host;
  pm_buffer buffer;
  int64_t shape[PM_MAX_RANK];
  int64_t stride[PM_MAX_RANK], span;
  uint64_t address, bytes;
} pm_array;

static inline bool pm_apart(const pm_array *a, const pm_array *b) {
  return a->address + a->bytes <= b->address || b->address + b->bytes <= a->address;
}

typedef union {
  int64_t integer;
  double real;
} pm_scalar;

typedef struct pm_kernel pm_kernel;

typedef struct {
  const pm_kernel *kernel;
  pm_array *arrays;
  const pm_scalar *scalars;
  int64_t size[PM_MAX_RANK], grid[3], shared_bytes;
} pm_call;

/* Launches the quickest code that is right for a call. */
typedef pm_status pm_choice(pm_context *, const pm_call *);

struct pm_kernel {
  const char *name;
  const pm_parameter *parameters; /* Its arrays. */
  size_t array_count;
  int rank; /* Of a launch by size. It is 0 for one by blocks. */
  int64_t cluster[3];
  void (*measure)(pm_call *); /* Fills in the size, or the grid. */
  pm_choice *const *choose;   /* For each architecture. */
};

/* One variant of a kernel, for one architecture. */
typedef struct {
  size_t architecture;
  const struct pm_image *image;
  uint32_t block[3];
  int64_t shared_bytes, pool_bytes;
  int64_t max_blocks; /* If it has a barrier of the grid, and otherwise 0. */
  const pm_site *sites;
  bool prints;
} pm_code;

typedef struct {
  const char *name;
  const struct pm_needs *needs;
} pm_architecture;

typedef struct {
  const pm_architecture *architectures; /* The best first. */
  size_t architecture_count;
  const pm_code *codes;
  size_t code_count, most_arrays, most_slots;
} pm_library;

static const pm_library *pm_this_library(void);

/* One argument of compiled code, in the low bytes of a word. */
typedef struct {
  size_t bytes;
  uint64_t bits;
} pm_slot;

/* The last argument of code that can fault or print. All but the token are addresses. */
typedef struct {
  uint64_t record, claim, flag, log, token;
} pm_report;

typedef struct {
  const pm_call *call;
  const pm_code *code;
  uint32_t grid[3];
  size_t pool_bytes;
  const pm_slot *slots;
  size_t slot_count;
  const pm_report *report;
} pm_launch;

/* Refuses a grid that has a barrier, and cannot be on the device all at once. */
static inline pm_status pm_check_blocks(const pm_call *call, int64_t most) {
  const int64_t blocks = call->grid[0] * call->grid[1] * call->grid[2];
  if (blocks <= most) return PM_OK;
  return PM_FAIL(PM_BAD_SHAPE,
                 "`%s` has a barrier of the grid, so it needs all its blocks at once, and this "
                 "device holds %" PRId64 " of them, not %" PRId64,
                 call->kernel->name, most, blocks);
}

static inline size_t pm_most_argument_bytes(void) {
  return 8 * pm_this_library()->most_slots + sizeof(pm_report);
}

/* Lays a launch's arguments out as the fields of a struct. */
static inline void pm_pack(unsigned char *block, const pm_launch *launch) {
  size_t end = 0;
  for (size_t n = 0; n < launch->slot_count; n++) {
    const pm_slot *slot = &launch->slots[n];
    end = pm_round_up(end, slot->bytes);
    memcpy(block + end, &slot->bits, slot->bytes);
    end += slot->bytes;
  }
  if (launch->report) memcpy(block + pm_round_up(end, 8), launch->report, sizeof(pm_report));
}

static inline size_t pm_number_of(const pm_code *code) {
  return (size_t)(code - pm_this_library()->codes);
}
