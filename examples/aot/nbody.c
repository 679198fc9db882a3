/* A ring of light bodies goes once around a heavy one. They stay on the device for every step. */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernels.h"

enum { COUNT = 512, STEPS = 400 };

static kernels_Body before[COUNT], after[COUNT];
static kernels_Motion start[COUNT];

static void check(kernels_status status) {
  if (status) {
    fprintf(stderr, "%s\n", kernels_message());
    exit(1);
  }
}

int main(void) {
  const float turn = 6.2831853f, speed = powf(1.01f, -0.75f); /* of an orbit, under the softening */
  before[0].mass = 1;
  for (int i = 1; i < COUNT; i++) {
    const float x = cosf(turn * i / (COUNT - 1)), y = sinf(turn * i / (COUNT - 1));
    before[i] = (kernels_Body){{x, y, 0}, 1e-9f};
    start[i] = (kernels_Motion){{-y * speed, x * speed, 0}};
  }

  kernels_context *context;
  kernels_buffer bodies, motions;
  check(kernels_open(&context, 0));
  check(kernels_allocate(context, sizeof before, &bodies));
  check(kernels_allocate(context, sizeof start, &motions));
  check(kernels_upload(context, bodies, before, sizeof before));
  check(kernels_upload(context, motions, start, sizeof start));

  const float dt = turn / speed / STEPS;
  for (int step = 0; step < STEPS; step++) {
    check(kernels_drift_resident(context, bodies, COUNT, motions, COUNT, dt / 2));
    check(kernels_accelerate_resident(context, motions, COUNT, bodies, COUNT, dt));
    check(kernels_drift_resident(context, bodies, COUNT, motions, COUNT, dt / 2));
    if (step + 1 == STEPS / 2 || step + 1 == STEPS) {
      check(kernels_download(context, after, bodies, sizeof after));
      const float *now = after[1].position, *then = before[1].position;
      printf("after %d steps, a body is %.2f from its start\n", step + 1,
             hypotf(now[0] - then[0], now[1] - then[1]));
    }
  }
  printf("ran on %s\n", kernels_target(context));
  check(kernels_close(context));
  return 0;
}
