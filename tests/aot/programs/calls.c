#include <pthread.h>

#include "check.h"

static uint32_t seed = 1;

static int below(int limit) { return (int)((seed = seed * 1664525 + 1013904223) >> 8) % limit; }

static float *floats(size_t count) {
  float *made = malloc(4 * count);
  for (size_t n = 0; n < count; n++) made[n] = below(1000);
  return made;
}

static bool is(const char *kind) { return !strncmp(kernels_target(context), kind, strlen(kind)); }

/* Of `count` items, `skipped` past an aligned address. Their neighbours must stay as they were. */
static void saxpy_within(size_t skipped, size_t count, bool is_resident) {
  const size_t all = skipped + count + 5;
  float *y = floats(all), *x = floats(all), *before = memcpy(malloc(4 * all), y, 4 * all);
  if (is_resident) {
    const kernels_buffer ys = resident(y, 4 * all), xs = resident(x, 4 * all);
    OK(kernels_saxpy_resident(context, kernels_slice(ys, 4 * skipped, 4 * count), count, xs, all, 2));
    OK(kernels_download(context, y, ys, 4 * all));
    OK(kernels_free(context, ys));
    OK(kernels_free(context, xs));
  } else {
    OK(kernels_saxpy(context, y + skipped, count, x, count, 2));
  }
  for (size_t n = 0; n < all; n++) {
    CHECK(y[n] == before[n] + (n - skipped < count ? 2 * x[n - skipped] : 0));
  }
  free(y), free(x), free(before);
}

SCENARIO(every_length_and_alignment_finds_a_variant) {
  const size_t counts[] = {0, 1, 3, 4, 1023, 1024, 100003};
  for (size_t n = 0; n < 7 * 4 * 2; n++) saxpy_within(n / 2 % 4, counts[n / 8], n % 2);
}

SCENARIO(a_transfer_may_be_longer_than_what_stages_it) { saxpy_within(1, 3300001, false); }

SCENARIO(resident_calls_run_in_order) {
  float x[] = {1, 2}, y[] = {0, 0};
  const kernels_buffer xs = resident(x, sizeof x), ys = resident(y, sizeof y);
  for (int n = 1; n <= 300; n++) OK(kernels_saxpy_resident(context, ys, 2, xs, 2, n));
  OK(kernels_upload(context, xs, y, sizeof y));
  OK(kernels_download(context, y, ys, sizeof y));
  CHECK(y[0] == 45150 && y[1] == 90300);
}

SCENARIO(an_array_that_is_only_read_is_not_written) {
  static const float x[] = {1, 2, 3}; /* on a page that cannot be */
  float y[3] = {0};
  OK(kernels_saxpy(context, y, 3, x, 3, 1));
  CHECK(y[2] == 3);
}

SCENARIO(arguments_that_overlap_see_each_other) {
  int32_t a[100] = {5}, b[100] = {5};
  OK(kernels_carry(context, a + 1, 99, a, 99));
  const kernels_buffer whole = resident(b, sizeof b);
  OK(kernels_carry_resident(context, kernels_slice(whole, 4, 396), 99, whole, 99));
  OK(kernels_download(context, b, whole, sizeof b));
  for (int n = 0; n < 100; n++) CHECK(a[n] == 5 + n && b[n] == 5 + n);
  float y[] = {1, 2, 3, 4, 5};
  OK(kernels_saxpy(context, y, 5, y, 5, 2));
  CHECK(y[0] == 3 && y[4] == 15);
}

SCENARIO(records_and_numbers_arrive_whole) {
  const kernels_Mixed given = {1, 2, {true, 0x3c00}, {{1, 2, 3}, {-4, -5, -6}}, {1.5f, -2.5f}};
  kernels_Mixed items[3] = {{0}};
  OK(kernels_stamp(context, items, 3, given, -3, 0.5, UINT64_MAX));
  for (int n = 0; n < 3; n++) {
    const kernels_Mixed *x = &items[n];
    CHECK(x->tag == 253 && x->wide == INT64_MAX && x->inner.flag && x->inner.half == 0x3e00);
    CHECK(x->grid[0][2] == 3 && x->grid[1][1] == -5 && x->grid[1][2] == n);
    CHECK(x->z.real == 1.5f && x->z.imag == -2.5f);
  }
}

SCENARIO(blocks_share_memory_and_warps_sum) {
  static int32_t x[37][301], sums[37], expected[37];
  for (int n = 0; n < 37 * 301; n++) expected[n / 301] += x[n / 301][n % 301] = below(1000);
  OK(kernels_row_sums(context, sums, 37, x[0], 37, 301, 64));
  OK(kernels_row_sums(context, sums, 37, x[0], 37, 301, 1000));
  for (int n = 0; n < 37; n++) CHECK(sums[n] == 2 * expected[n]);
  FAILS(kernels_row_sums(context, sums, 37, x[0], 37, 301, 8), KERNEL_FAULT, "out of range");
}

SCENARIO(tiles_cover_whole_and_ragged_shapes) {
  static int32_t x[64 * 48], out[64 * 48];
  for (int n = 0; n < 64 * 48; n++) x[n] = n;
  const int shapes[][2] = {{64, 48}, {37, 21}, {1, 40}, {40, 1}};
  for (int k = 0; k < 4; k++) {
    const int rows = shapes[k][0], columns = shapes[k][1];
    OK(kernels_transpose(context, out, columns, rows, x, rows, columns));
    for (int n = 0; n < rows * columns; n++) CHECK(out[n % columns * rows + n / columns] == n);
  }
}

SCENARIO(a_fault_leaves_the_context_usable) {
  int32_t out[3], keys[] = {2999, 3000, 7};
  for (int n = 0; n < 2; n++) {
    FAILS(kernels_look_up(context, out, 3, keys, 3), KERNEL_FAULT, "index 3000 is out of range");
  }
  keys[1] = 0;
  FAILS(kernels_look_up(context, out, 3, keys, 2), KERNEL_FAULT, "`keys` with shape (2,)");
  OK(kernels_look_up(context, out, 3, keys, 3));
  CHECK(out[0] == 2999 * 2999 && out[1] == 0 && out[2] == 49);
}

SCENARIO(a_resident_fault_is_reported_once_by_a_wait) {
  int32_t key = -4;
  const kernels_buffer keys = resident(&key, 4), out = resident(&key, 4);
  OK(kernels_look_up_resident(context, out, 1, keys, 1));
  FAILS(kernels_synchronize(context), KERNEL_FAULT, "-4 is negative");
  OK(kernels_synchronize(context));
  OK(kernels_look_up_resident(context, out, 1, keys, 1));
  FAILS(kernels_download(context, &key, out, 4), KERNEL_FAULT, "-4 is negative");
  OK(kernels_look_up_resident(context, out, 1, keys, 1));
  float y = 1;
  FAILS(kernels_saxpy(context, &y, 1, &y, 1, 1), KERNEL_FAULT, "-4 is negative");
  CHECK(y == 1);
  OK(kernels_look_up_resident(context, out, 1, keys, 1));
  FAILS(kernels_close(context), KERNEL_FAULT, "-4 is negative");
  context = NULL;
}

SCENARIO(bad_shapes_run_nothing) {
  float y[4] = {1};
  int32_t x[4] = {1}, sums[1] = {0};
  const kernels_buffer ys = resident(y, sizeof y);
  FAILS(kernels_saxpy(context, y, -1, y, 4, 1), BAD_SHAPE, "`y` cannot have a length of -1");
  FAILS(kernels_saxpy(context, y, 4, y, INT64_MAX, 1), BAD_SHAPE, "`x` is too large");
  FAILS(kernels_saxpy_resident(context, ys, 5, ys, 4, 1), BAD_SHAPE, "16 bytes, and 20 are needed");
  FAILS(kernels_row_sums(context, sums, 1, x, 1LL << 32, 1LL << 32, 64), BAD_SHAPE, "too large");
  FAILS(kernels_row_sums(context, sums, 1, x, 1LL << 31, 0, 64), BAD_SHAPE, "the grid's x");
  FAILS(kernels_row_sums(context, sums, 1, x, 1, 4, -1), BAD_SHAPE, "`shared_bytes`");
  FAILS(kernels_row_sums(context, sums, 1, x, 1, 4, 1 << 28), BAD_SHAPE, "a block on this device");
  FAILS(kernels_flood(context, -1), BAD_SHAPE, "a size of `flood`");
  FAILS(kernels_upload(context, ys, y, 17), BAD_SHAPE, "17 are needed");
  CHECK(y[0] == 1 && sums[0] == 0);
  OK(kernels_saxpy(context, NULL, 0, NULL, 0, 1));
}

SCENARIO(bad_arguments_are_named) {
  float y[4] = {0};
  kernels_buffer ys = resident(y, sizeof y), huge;
  kernels_context *other;
  FAILS(kernels_saxpy(NULL, y, 4, y, 4, 1), BAD_ARGUMENT, "the context is NULL");
  FAILS(kernels_saxpy(context, y, 4, NULL, 4, 1), BAD_ARGUMENT, "`x` is NULL");
  FAILS(kernels_saxpy_resident(context, kernels_slice(ys, 1, 8), 2, ys, 2, 1), BAD_ARGUMENT, "aligned");
  FAILS(kernels_download(context, y, kernels_slice(ys, 8, 9), 1), BAD_ARGUMENT, "past the end");
  FAILS(kernels_free(context, kernels_slice(ys, 4, 4)), BAD_ARGUMENT, "only a whole buffer");
  FAILS(kernels_allocate(context, SIZE_MAX, &huge), OUT_OF_MEMORY, "bytes");
  FAILS(kernels_open(&other, 99), NO_DEVICE, "there is no device 99");
  CHECK(!other);
  OK(kernels_open(&other, 0));
  FAILS(kernels_upload(other, ys, y, 4), BAD_ARGUMENT, "another context's");
  OK(kernels_close(other));
  OK(kernels_free(context, ys));
  FAILS(kernels_free(context, ys), BAD_ARGUMENT, "has been freed");
  FAILS(kernels_saxpy_resident(context, ys, 4, ys, 4, 1), BAD_ARGUMENT, "`y` has been freed");
}

SCENARIO(pointers_and_streams_are_for_the_targets_that_have_them) {
  float y = 1;
  const kernels_buffer own = resident(&y, 4), wrapped = kernels_wrap((void *)own.address, 4);
  if (is("vulkan")) {
    FAILS(kernels_saxpy_resident(context, wrapped, 1, own, 1, 2), BAD_ARGUMENT, "wraps a pointer");
  } else {
    OK(kernels_saxpy_resident(context, wrapped, 1, own, 1, 2));
    OK(kernels_download(context, &y, wrapped, 4));
    CHECK(y == 3);
  }
  OK(kernels_set_stream(context, NULL));
  if (!is("cuda")) FAILS(kernels_set_stream(context, &y), BAD_ARGUMENT, "only a library for CUDA");
}

enum { LONG = 200000 };

static void *add_ones(void *given) {
  const kernels_buffer *buffers = given;
  for (int n = 0; n < 20; n++) {
    OK(kernels_saxpy_resident(context, buffers[0], LONG, buffers[1], LONG, 1));
  }
  FAILS(kernels_flood(context, -1), BAD_SHAPE, "flood");
  return NULL;
}

SCENARIO(threads_share_a_context_and_not_a_message) {
  static float y[LONG], x[LONG];
  for (int n = 0; n < LONG; n++) x[n] = 1;
  kernels_buffer buffers[] = {resident(y, sizeof y), resident(x, sizeof x)};
  pthread_t threads[4];
  for (int n = 0; n < 4; n++) CHECK(!pthread_create(&threads[n], NULL, add_ones, buffers));
  for (int n = 0; n < 4; n++) pthread_join(threads[n], NULL);
  OK(kernels_download(context, y, buffers[0], sizeof y));
  for (int n = 0; n < LONG; n++) CHECK(y[n] == 80);
  CHECK(!*kernels_message());
}
