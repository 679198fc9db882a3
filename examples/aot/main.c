/* A call on host memory. */

#include <stdio.h>

#include "kernels.h"

int main(void) {
  kernels_Body bodies[] = {{.mass = 1}, {.mass = 2}, {.mass = 3}};
  kernels_context *context;
  if (kernels_open(&context, 0) || kernels_double_masses(context, bodies, 3)) {
    fprintf(stderr, "%s\n", kernels_message());
    kernels_close(context);
    return 1;
  }
  printf("mass[0]=%g mass[1]=%g mass[2]=%g\n", bodies[0].mass, bodies[1].mass, bodies[2].mass);
  return kernels_close(context);
}
