/* How a call fails. The library's file defines PM_NAME and PM_CONSTANT, which add its prefix. */

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef PM_NAME(status) pm_status;
typedef PM_NAME(context) pm_context;
typedef PM_NAME(buffer) pm_buffer;

#define PM_OK PM_CONSTANT(OK)
#define PM_BAD_ARGUMENT PM_CONSTANT(BAD_ARGUMENT)
#define PM_BAD_SHAPE PM_CONSTANT(BAD_SHAPE)
#define PM_NO_DEVICE PM_CONSTANT(NO_DEVICE)
#define PM_OUT_OF_MEMORY PM_CONSTANT(OUT_OF_MEMORY)
#define PM_KERNEL_FAULT PM_CONSTANT(KERNEL_FAULT)
#define PM_DEVICE_ERROR PM_CONSTANT(DEVICE_ERROR)

#define PM_UNUSED __attribute__((unused))
#define PM_COUNT(array) (sizeof(array) / sizeof *(array))
#define PM_MIN(a, b) ((a) < (b) ? (a) : (b))
#define PM_MAX(a, b) ((a) > (b) ? (a) : (b))
#define PM_TRY(call)                 \
  do {                               \
    const pm_status failed = (call); \
    if (failed) return failed;       \
  } while (0)

static _Thread_local char pm_message[2048];

const char *PM_NAME(message)(void) { return pm_message; }

__attribute__((format(printf, 1, 2))) static void pm_say(const char *format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(pm_message, sizeof pm_message, format, values);
  va_end(values);
}

#define PM_FAIL(status, ...) (pm_say(__VA_ARGS__), (status))
#define PM_NO_HOST_MEMORY PM_FAIL(PM_OUT_OF_MEMORY, "the host is out of memory")

static inline uint64_t pm_round_up(uint64_t n, uint64_t step) {
  return (n + step - 1) / step * step;
}
