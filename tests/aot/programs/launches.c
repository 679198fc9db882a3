/* For the mock of CUDA's driver, whose launches add 1 to the first byte of the first array. */

#include "check.h"

static _Alignas(16) float y[4100], x[4100];

SCENARIO(aligned) { OK(kernels_saxpy(context, y, 4096, x, 4096, 1.5f)); }

SCENARIO(ragged) { OK(kernels_saxpy(context, y, 1001, x, 1001, 1.5f)); }

SCENARIO(misaligned) { OK(kernels_saxpy(context, y + 1, 4096, x, 4096, 1.5f)); }

SCENARIO(blocks) { OK(kernels_row_sums(context, (int32_t *)y, 4, (int32_t *)x, 4, 301, 20000)); }

SCENARIO(records) {
  const kernels_Mixed given = {1, -2, {true, 0x3c00}, {{1, 2, 3}, {-4, -5, -6}}, {1.5f, -2.5f}};
  OK(kernels_stamp(context, (kernels_Mixed *)y, 3, given, -3, 0.5, UINT64_MAX));
}

SCENARIO(copies) {
  int32_t to[] = {10, 20}, origin[] = {30, 40};
  OK(kernels_carry(context, to, 2, origin, 2));
  CHECK(to[0] == 11 && to[1] == 20 && origin[0] == 30);
}

SCENARIO(streams) {
  int32_t value = 10;
  const kernels_buffer own = resident(&value, 4), wrapped = kernels_wrap((void *)own.address, 4);
  for (uintptr_t stream = 5; stream < 8; stream++) {
    OK(kernels_carry_resident(context, wrapped, 1, wrapped, 1));
    OK(kernels_set_stream(context, (void *)stream));
  }
  CHECK(*(int32_t *)own.address == 10); /* so nothing has waited */
  OK(kernels_download(context, &value, own, 4));
  CHECK(value == 13);
}

SCENARIO(faults) {
  FAILS(kernels_saxpy(context, y, 4096, x, 8, 1), KERNEL_FAULT, "41 is out of range for `x`");
  CHECK(strstr(kernels_message(), "y[i] += a * x[i]"));
  OK(kernels_saxpy(context, y, 4096, x, 4096, 1));
}
