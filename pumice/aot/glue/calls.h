/* From a kernel's arguments to a launch. What can be refused is refused before anything runs. */

static const int64_t pm_max_grid[3] = PM_MAX_GRID;

static pm_status pm_lay_out(const pm_parameter *parameter, pm_array *array) {
  int64_t dense = 1;
  bool is_empty = false;
  for (int axis = parameter->rank - 1; axis >= 0; axis--) {
    const int64_t length = array->shape[axis];
    if (length < 0) {
      return PM_FAIL(PM_BAD_SHAPE, "`%s` cannot have a length of %" PRId64 " on axis %d",
                     parameter->name, length, axis);
    }
    /* The stride of an axis with one element means nothing, so it is what suits the code. */
    const bool is_inner = axis >= parameter->rank - 1 - parameter->item_rank;
    array->stride[axis] = length > 1 || is_inner ? dense : 0;
    dense = pm_multiply(dense, PM_MAX(length, 1));
    is_empty |= length == 0;
  }
  if (!pm_at_most(pm_multiply(dense, (int64_t)parameter->item_bytes), PM_MAX_ITEMS)) {
    return PM_FAIL(PM_BAD_SHAPE, "the shape of `%s` is too large for any memory", parameter->name);
  }
  array->span = is_empty ? 0 : dense;
  array->bytes = (uint64_t)array->span * parameter->item_bytes;
  return PM_OK;
}

static pm_status pm_place(pm_context *context, const pm_parameter *parameter, pm_array *array,
                          bool is_resident) {
  if (is_resident) {
    pm_memory memory;
    PM_TRY(pm_locate(context, parameter->name, array->buffer, array->bytes, &memory));
  }
  array->address = is_resident ? array->buffer.address : (uintptr_t)array->host;
  if (!array->bytes) array->address = context->reports.claims.address; /* never used, but valid */
  if (!array->address) return PM_FAIL(PM_BAD_ARGUMENT, "`%s` is NULL", parameter->name);
  if (array->address % parameter->alignment) {
    return PM_FAIL(PM_BAD_ARGUMENT, "`%s` is not aligned: its elements lie at multiples of %zu",
                   parameter->name, parameter->alignment);
  }
  return PM_OK;
}

static pm_status pm_within(const pm_call *call, const char *what, int64_t given, int64_t most) {
  if (given == PM_NO_NUMBER) {
    return PM_FAIL(PM_BAD_SHAPE, "%s of `%s` overflows, or divides by zero", what,
                   call->kernel->name);
  }
  if (given < 0 || given > most) {
    return PM_FAIL(PM_BAD_SHAPE, "%s of `%s` must be from 0 to %" PRId64 ", not %" PRId64, what,
                   call->kernel->name, most, given);
  }
  return PM_OK;
}

static pm_status pm_within_grid(const pm_call *call, const int64_t grid[3]) {
  static const char *const axes[] = {"the grid's x", "the grid's y", "the grid's z"};
  for (int axis = 0; axis < 3; axis++) {
    PM_TRY(pm_within(call, axes[axis], grid[axis], pm_max_grid[axis]));
  }
  return PM_OK;
}

static pm_status pm_measure(pm_call *call, bool *is_empty) {
  const pm_kernel *kernel = call->kernel;
  kernel->measure(call);
  *is_empty = false;
  int64_t items = 1;
  for (int axis = 0; axis < kernel->rank; axis++) {
    PM_TRY(pm_within(call, "a size", call->size[axis], PM_MAX_ITEMS));
    items = pm_multiply(items, call->size[axis]);
    *is_empty |= !call->size[axis];
  }
  if (kernel->rank) return *is_empty ? PM_OK : pm_within(call, "the size", items, PM_MAX_ITEMS);
  PM_TRY(pm_within_grid(call, call->grid));
  for (int axis = 0; axis < 3; axis++) {
    if (call->grid[axis] % kernel->cluster[axis]) {
      return PM_FAIL(PM_BAD_SHAPE, "the grid of `%s` is not a whole number of clusters",
                     kernel->name);
    }
    *is_empty |= !call->grid[axis];
  }
  return pm_within(call, "`shared_bytes`", call->shared_bytes, PM_MAX_ITEMS);
}

/* A kernel's `choose` ends here. */
static pm_status pm_run(pm_context *context, const pm_call *call, const pm_code *code,
                        const int64_t grid[3], const pm_slot *slots, size_t slot_count) {
  PM_TRY(pm_within_grid(call, grid));
  const int64_t most = context->traits.most_shared_bytes;
  if (code->shared_bytes + call->shared_bytes > most) {
    return PM_FAIL(PM_BAD_SHAPE,
                   "`shared_bytes` is %" PRId64 " and the shared arrays of `%s` take %" PRId64
                   ", but a block on this device has %" PRId64,
                   call->shared_bytes, call->kernel->name, code->shared_bytes, most);
  }
  if (code->max_blocks) PM_TRY(pm_check_blocks(call, code->max_blocks));
  const pm_report report = pm_report_for(&context->reports, code);
  const pm_launch launch = {
      .call = call,
      .code = code,
      .grid = {(uint32_t)grid[0], (uint32_t)grid[1], (uint32_t)grid[2]},
      .pool_bytes = (size_t)(code->pool_bytes + call->shared_bytes),
      .slots = slots,
      .slot_count = slot_count,
      .report = code->sites ? &report : NULL,
  };
  return pm_device_launch(context->device, &launch);
}

/* The first of the arrays whose host memory overlaps that of array `n`, or of one that does, and
   the bytes that they cover. They share one copy, so that they overlap on the device too. */
static size_t pm_overlapping(const pm_call *call, size_t n, uintptr_t *low, uintptr_t *high) {
  size_t first = n;
  *low = (uintptr_t)call->arrays[n].host, *high = *low + call->arrays[n].bytes;
  for (bool has_grown = true; has_grown;) {
    has_grown = false;
    for (size_t other = 0; other < call->kernel->array_count; other++) {
      const uintptr_t from = (uintptr_t)call->arrays[other].host;
      const uintptr_t to = from + call->arrays[other].bytes;
      if (from == to || to <= *low || *high <= from) continue;
      has_grown |= from < *low || *high < to;
      first = PM_MIN(first, other), *low = PM_MIN(*low, from), *high = PM_MAX(*high, to);
    }
  }
  return first;
}

static pm_status pm_copy_in(pm_context *context, pm_call *call) {
  for (size_t n = 0; n < call->kernel->array_count; n++) {
    pm_array *array = &call->arrays[n];
    if (!array->bytes) continue;
    uintptr_t low, high;
    const size_t first = pm_overlapping(call, n, &low, &high);
    pm_memory *copy = &context->copies[first];
    const size_t skipped = low % 16, bytes = high - low; /* Every element stays aligned. */
    if (first == n) {
      if (copy->bytes < skipped + bytes) {
        pm_release(context, copy);
        PM_TRY(pm_device_allocate(context->device, skipped + bytes, false, copy));
      }
      PM_TRY(pm_device_upload(context->device, copy, copy->address + skipped, (void *)low, bytes));
    }
    array->address = copy->address + skipped + ((uintptr_t)array->host - low);
  }
  return PM_OK;
}

static pm_status pm_copy_back(pm_context *context, const pm_call *call) {
  for (size_t n = 0; n < call->kernel->array_count; n++) {
    const pm_array *array = &call->arrays[n];
    if (!array->bytes || !call->kernel->parameters[n].is_written) continue;
    uintptr_t low, high;
    const pm_memory *copy = &context->copies[pm_overlapping(call, n, &low, &high)];
    void *host = (void *)(uintptr_t)array->host;
    PM_TRY(pm_device_download(context->device, host, copy, array->address, array->bytes));
  }
  return PM_OK;
}

static pm_status pm_call_entered(pm_context *context, pm_call *call, bool is_resident) {
  const pm_kernel *kernel = call->kernel;
  for (size_t n = 0; n < kernel->array_count; n++) {
    PM_TRY(pm_lay_out(&kernel->parameters[n], &call->arrays[n]));
    PM_TRY(pm_place(context, &kernel->parameters[n], &call->arrays[n], is_resident));
  }
  bool is_empty;
  PM_TRY(pm_measure(call, &is_empty));
  /* A call on host memory waits first, so that it never takes an earlier fault for its own. */
  PM_TRY((is_resident ? pm_check : pm_finish)(&context->reports, context->device));
  if (is_empty) return PM_OK;
  const bool copies = !is_resident && !context->traits.sees_host_memory;
  if (copies) PM_TRY(pm_copy_in(context, call));
  PM_TRY(kernel->choose[context->traits.architecture](context, call));
  if (copies) PM_TRY(pm_copy_back(context, call));
  return is_resident ? PM_OK : pm_finish(&context->reports, context->device);
}

static pm_status pm_call_kernel(pm_context *context, const pm_kernel *kernel, pm_array *arrays,
                                const pm_scalar *scalars, bool is_resident) {
  pm_call call = {.kernel = kernel, .arrays = arrays, .scalars = scalars};
  PM_TRY(pm_enter(context));
  return pm_leave(context, pm_call_entered(context, &call, is_resident));
}
