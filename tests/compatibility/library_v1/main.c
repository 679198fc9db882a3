#include <stdio.h>

#include "scales.h"

int main(void) {
  scales_Item items[] = {{2, 0.5}, {3, 0.25}};
  const float rates[] = {1, 1, 10, 100};
  scales_context *context;
  scales_buffer a, b;
  if (scales_open(&context, 0) || scales_weigh(context, items, 2, rates, 2, 2, 0) ||
      scales_allocate(context, sizeof items, &a) || scales_allocate(context, sizeof rates, &b) ||
      scales_upload(context, a, items, sizeof items) ||
      scales_upload(context, b, rates, sizeof rates) ||
      scales_weigh_resident(context, a, 2, b, 2, 2, 1) ||
      scales_download(context, items, a, sizeof items))
    return puts(scales_message());
  printf("%g %g\n", items[0].weight, items[1].weight);
  if (scales_weigh(context, items, 2, rates, 2, 2, 2) != SCALES_KERNEL_FAULT) return 1;
  return scales_close(context);
}
