#include "check.h"

static const int32_t starts[] = {0, 2, 3}, columns[] = {0, 1, 1};
static const float values[] = {1, 2, 3}, x[] = {10, 100};

SCENARIO(a_named_tuple_is_a_struct) {
  const kernels_Sparse a = {starts, 3, columns, 3, values, 3};
  float y[2];
  OK(kernels_multiply(context, y, 2, a, x, 2));
  CHECK(y[0] == 210 && y[1] == 300);
}

SCENARIO(a_resident_state_holds_buffers) {
  const kernels_Sparse_resident a = {
      .starts = resident(starts, sizeof starts), .starts_length = 3,
      .columns = resident(columns, sizeof columns), .columns_length = 3,
      .values = resident(values, sizeof values), .values_length = 3,
  };
  float y[2] = {0};
  const kernels_buffer ys = resident(y, sizeof y);
  OK(kernels_multiply_resident(context, ys, 2, a, resident(x, sizeof x), 2));
  OK(kernels_download(context, y, ys, sizeof y));
  CHECK(y[0] == 210 && y[1] == 300);
}

SCENARIO(a_bad_member_is_named) {
  kernels_Sparse a = {starts, 3, NULL, 3, values, 3};
  float y[2];
  FAILS(kernels_multiply(context, y, 2, a, x, 2), BAD_ARGUMENT, "`a.columns` is NULL");
  a.columns = columns, a.values_length = 2;
  FAILS(kernels_multiply(context, y, 2, a, x, 2), KERNEL_FAULT, "`a.values` with shape (2,)");
}

SCENARIO(states_nest_and_hold_any_kind_of_number) {
  /* One vector has no stride to speak of, and the launch leaves the last one out. */
  for (int count = 1; count <= 5; count++) {
    float positions[5][2] = {{0}}, heights[5][3] = {{0}}, sums[5] = {0};
    int32_t ids[5] = {0};
    const int steps = count == 1 ? 2 : 4;
    const kernels_World world = {
        .positions = positions[0], .positions_length = count,
        .grids = {.item0 = heights[0], .item0_shape0 = count, .item0_shape1 = 3,
                  .item1 = ids, .item1_length = count},
        .settings = {.gravity = {1, -8}, .dt = 0.5001 /* rounds to 0.5 */, .turn = {1, 7},
                     .well = {.depth = 0x3c00 /* 1.0 */, .id = 40}, .steps = steps},
    };
    const kernels_advance_extra extra = {.scale = 10, .sums = sums, .sums_length = count};
    OK(kernels_advance(context, world, extra));
    for (int i = 0; i < 5; i++) {
      const int ran = i < count - steps / 3;
      CHECK(positions[i][0] == ran * steps / 2 && positions[i][1] == ran * steps * -4);
      CHECK(heights[i][1] == ran * 15 && ids[i] == ran * 43 && sums[i] == ran * steps * -40);
    }
  }
}

SCENARIO(methods_share_a_struct_and_a_captured_array_comes_last) {
  float height[] = {1, 2, 3}, speed[] = {0, 0, 0}, damping[] = {1, 0.5};
  const kernels_Wave wave = {height, 3, speed, 3, 2};
  OK(kernels_accelerate(context, wave, 0.5, damping, 2));
  OK(kernels_move(context, wave, 2));
  CHECK(height[0] == -3 && height[1] == -2 && height[2] == 3);
}
