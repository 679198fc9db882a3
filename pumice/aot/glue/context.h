/* A context: its life, its lock, and its buffers. */

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
  uint64_t id;
  pm_memory memory;
} pm_allocation;

struct PM_NAME(context) {
  pthread_mutex_t lock;
  pm_device *device;
  pm_traits traits;
  pm_reports reports;
  pm_allocation *allocations; /* In order of id. */
  size_t allocation_count, allocation_room;
  pm_memory *copies; /* For each array of a call on host memory. They are kept for the next. */
};

/* No id is used twice, so a buffer that was freed, or is another context's, is known for one. */
#define PM_WRAPPED 0
#define PM_BAD_SLICE UINT64_MAX
static _Atomic uint64_t pm_last_id;

static pm_status pm_enter(pm_context *context) {
  if (!context) return PM_FAIL(PM_BAD_ARGUMENT, "the context is NULL");
  pthread_mutex_lock(&context->lock);
  const pm_status status = pm_device_enter(context->device);
  if (status) pthread_mutex_unlock(&context->lock);
  return status;
}

static pm_status pm_leave(pm_context *context, pm_status status) {
  pm_device_leave(context->device);
  pthread_mutex_unlock(&context->lock);
  return status;
}

static void pm_release(pm_context *context, pm_memory *memory) {
  if (memory->address) pm_device_free(context->device, memory);
  *memory = (pm_memory){0};
}

static void pm_release_all(pm_context *context) {
  for (size_t n = 0; n < context->allocation_count; n++) {
    pm_release(context, &context->allocations[n].memory);
  }
  for (size_t n = 0; n < pm_this_library()->most_arrays; n++) {
    pm_release(context, &context->copies[n]);
  }
  pm_release(context, &context->reports.record);
  pm_release(context, &context->reports.claims);
  pm_release(context, &context->reports.log);
}

static void pm_destroy(pm_context *context) {
  if (context->device) pm_device_close(context->device);
  pthread_mutex_destroy(&context->lock);
  free(context->allocations);
  free(context->copies);
  free(context);
}

static pm_status pm_open(pm_context *context, int index) {
  context->copies = calloc(1 + pm_this_library()->most_arrays, sizeof *context->copies);
  if (!context->copies) return PM_NO_HOST_MEMORY;
  PM_TRY(pm_device_open(&context->device, index, &context->traits));
  PM_TRY(pm_enter(context));
  const pm_status status = pm_reports_open(&context->reports, context->device);
  const pm_status waited = pm_device_wait(context->device);
  if (status || waited) pm_release_all(context);
  return pm_leave(context, status ? status : waited);
}

pm_status PM_NAME(open)(pm_context **made, int device) {
  if (!made) return PM_FAIL(PM_BAD_ARGUMENT, "there is no place for the context: it is NULL");
  *made = NULL;
  if (device < 0) return PM_FAIL(PM_BAD_ARGUMENT, "there is no device %d: the first is 0", device);
  pm_context *context = calloc(1, sizeof *context);
  if (!context) return PM_NO_HOST_MEMORY;
  pthread_mutex_init(&context->lock, NULL);
  const pm_status status = pm_open(context, device);
  if (status) {
    pm_destroy(context);
    return status;
  }
  *made = context;
  return PM_OK;
}

pm_status PM_NAME(close)(pm_context *context) {
  if (!context) return PM_OK;
  pm_status status = pm_enter(context);
  if (!status) {
    status = pm_finish(&context->reports, context->device);
    if (!status || status == PM_KERNEL_FAULT) pm_device_wait(context->device); /* for its clears */
    pm_release_all(context);
    pm_leave(context, status);
  }
  pm_destroy(context);
  return status;
}

const char *PM_NAME(target)(const pm_context *context) {
  return context ? pm_this_library()->architectures[context->traits.architecture].name : "";
}

pm_status PM_NAME(synchronize)(pm_context *context) {
  PM_TRY(pm_enter(context));
  return pm_leave(context, pm_finish(&context->reports, context->device));
}

pm_status PM_NAME(set_stream)(pm_context *context, void *stream) {
  PM_TRY(pm_enter(context));
  return pm_leave(context, pm_device_set_stream(context->device, stream));
}

static pm_status pm_allocate(pm_context *context, size_t bytes, pm_buffer *made) {
  if (!made) return PM_FAIL(PM_BAD_ARGUMENT, "there is no place for the buffer: it is NULL");
  *made = (pm_buffer){0};
  if (bytes > PM_MAX_ITEMS) return PM_FAIL(PM_OUT_OF_MEMORY, "no device has %zu bytes", bytes);
  if (context->allocation_count == context->allocation_room) {
    const size_t room = 2 * context->allocation_room + 8;
    pm_allocation *grown = realloc(context->allocations, room * sizeof *grown);
    if (!grown) return PM_NO_HOST_MEMORY;
    context->allocations = grown, context->allocation_room = room;
  }
  pm_allocation *new = &context->allocations[context->allocation_count];
  PM_TRY(pm_device_allocate(context->device, PM_MAX(bytes, 1), false, &new->memory));
  new->id = ++pm_last_id, new->memory.bytes = bytes;
  context->allocation_count++;
  *made = (pm_buffer){new->memory.address, bytes, new->id};
  return PM_OK;
}

pm_status PM_NAME(allocate)(pm_context *context, size_t bytes, pm_buffer *made) {
  PM_TRY(pm_enter(context));
  return pm_leave(context, pm_allocate(context, bytes, made));
}

static int pm_compare_ids(const void *id, const void *allocation) {
  const uint64_t a = *(const uint64_t *)id, b = ((const pm_allocation *)allocation)->id;
  return (a > b) - (a < b);
}

static pm_allocation *pm_find(pm_context *context, uint64_t id) {
  const size_t count = context->allocation_count;
  return count ? bsearch(&id, context->allocations, count, sizeof(pm_allocation), pm_compare_ids)
               : NULL;
}

/* The memory that a buffer lies in, and that the next `bytes` of it are to be used. */
static pm_status pm_locate(pm_context *context, const char *name, pm_buffer buffer, uint64_t bytes,
                           pm_memory *memory) {
  const pm_allocation *found = pm_find(context, buffer.id);
  *memory = found ? found->memory : (pm_memory){.address = buffer.address, .bytes = buffer.bytes};
  const uint64_t offset = buffer.address - memory->address;
  const bool is_inside = offset <= memory->bytes && buffer.bytes <= memory->bytes - offset;
  if (buffer.id == PM_BAD_SLICE || !is_inside) {
    return PM_FAIL(PM_BAD_ARGUMENT, "`%s` is a slice that goes past the end of its buffer", name);
  }
  if (!found && buffer.id != PM_WRAPPED) {
    return PM_FAIL(PM_BAD_ARGUMENT, "`%s` has been freed, or is another context's buffer", name);
  }
  if (!found && buffer.bytes && !(buffer.address && context->traits.takes_pointers)) {
    const char *why = buffer.address ? "a pointer, which this target cannot use" : "NULL";
    return PM_FAIL(PM_BAD_ARGUMENT, "`%s` wraps %s", name, why);
  }
  if (bytes > buffer.bytes) {
    return PM_FAIL(PM_BAD_SHAPE, "`%s` is a buffer of %zu bytes, and %" PRIu64 " are needed", name,
                   buffer.bytes, bytes);
  }
  return PM_OK;
}

static pm_status pm_free(pm_context *context, pm_buffer buffer) {
  if (buffer.id == PM_WRAPPED && !buffer.address) return PM_OK;
  pm_memory memory;
  PM_TRY(pm_locate(context, "buffer", buffer, 0, &memory));
  pm_allocation *found = pm_find(context, buffer.id);
  if (!found || buffer.bytes != memory.bytes) {
    return PM_FAIL(PM_BAD_ARGUMENT, "only a whole buffer that the context allocated can be freed");
  }
  PM_TRY(pm_device_wait(context->device));
  pm_release(context, &found->memory);
  const pm_allocation *last = &context->allocations[--context->allocation_count];
  memmove(found, found + 1, (size_t)(last - found) * sizeof *found);
  return PM_OK;
}

pm_status PM_NAME(free)(pm_context *context, pm_buffer buffer) {
  PM_TRY(pm_enter(context));
  return pm_leave(context, pm_free(context, buffer));
}

static pm_status pm_upload(pm_context *context, pm_buffer to, const void *from, size_t bytes) {
  pm_memory memory;
  PM_TRY(pm_locate(context, "to", to, bytes, &memory));
  if (bytes && !from) return PM_FAIL(PM_BAD_ARGUMENT, "`from` is NULL");
  return bytes ? pm_device_upload(context->device, &memory, to.address, from, bytes) : PM_OK;
}

pm_status PM_NAME(upload)(pm_context *context, pm_buffer to, const void *from, size_t bytes) {
  PM_TRY(pm_enter(context));
  return pm_leave(context, pm_upload(context, to, from, bytes));
}

static pm_status pm_download(pm_context *context, void *to, pm_buffer from, size_t bytes) {
  pm_memory memory;
  PM_TRY(pm_locate(context, "from", from, bytes, &memory));
  if (bytes && !to) return PM_FAIL(PM_BAD_ARGUMENT, "`to` is NULL");
  if (bytes) PM_TRY(pm_device_download(context->device, to, &memory, from.address, bytes));
  return pm_finish(&context->reports, context->device);
}

pm_status PM_NAME(download)(pm_context *context, void *to, pm_buffer from, size_t bytes) {
  PM_TRY(pm_enter(context));
  return pm_leave(context, pm_download(context, to, from, bytes));
}

pm_buffer PM_NAME(wrap)(void *pointer, size_t bytes) {
  return (pm_buffer){(uintptr_t)pointer, bytes, PM_WRAPPED};
}

pm_buffer PM_NAME(slice)(pm_buffer whole, size_t offset, size_t bytes) {
  if (offset > whole.bytes || bytes > whole.bytes - offset) return (pm_buffer){0, 0, PM_BAD_SLICE};
  return (pm_buffer){whole.address + offset, bytes, whole.id};
}
