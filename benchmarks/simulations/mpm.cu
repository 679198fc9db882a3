// The step of examples/mpm.py. A matrix is a float4, row by row. There are no index checks.

__device__ float4 times(float4 a, float4 b) {
  return {a.x * b.x + a.y * b.z, a.x * b.y + a.y * b.w, a.z * b.x + a.w * b.z,
          a.z * b.y + a.w * b.w};
}

__device__ float4 transposed(float4 a) { return {a.x, a.z, a.y, a.w}; }

// The polar decomposition, and then one Jacobi rotation of its symmetric part. `f` does not reflect.
__device__ void svd(float4 f, float4& u, float2& stretch, float4& vh) {
  float x = f.x + f.w, y = f.z - f.y, scale = rsqrtf(x * x + y * y);
  float4 turn = {x * scale, -y * scale, y * scale, x * scale};
  float4 s = times(transposed(turn), f);
  float gap = s.x - s.w, twice = 2 * s.y;
  float side = fabsf(gap) + sqrtf(gap * gap + twice * twice) + 1e-18f;
  scale = rsqrtf(side * side + twice * twice);
  float cosine = side * scale, sine = twice * copysignf(scale, gap);
  float shift = sine * (cosine * twice - sine * gap);
  stretch = {s.x + shift, s.w - shift};
  vh = {cosine, sine, -sine, cosine};
  u = times(turn, transposed(vh));
}

struct Stencil {
  int i, j;
  float x, y, along_x[3], along_y[3];

  __device__ Stencil(float2 position, int cells) {
    i = position.x * cells - 0.5f, j = position.y * cells - 0.5f;
    x = position.x * cells - i, y = position.y * cells - j;
    weigh(along_x, x), weigh(along_y, y);
  }

  __device__ static void weigh(float* w, float x) {
    w[0] = 0.5f * (1.5f - x) * (1.5f - x);
    w[1] = 0.75f - (x - 1) * (x - 1);
    w[2] = 0.5f * (x - 0.5f) * (x - 0.5f);
  }
};

extern "C" __global__ void to_grid(
    float4* __restrict__ grid, const float2* __restrict__ positions,
    const float2* __restrict__ velocities, const float4* __restrict__ shear_rates,
    float4* __restrict__ deformations, float* __restrict__ packings,
    const char* __restrict__ materials, int cells, float dt, int n) {
  int p = blockIdx.x * blockDim.x + threadIdx.x;
  if (p >= n) return;
  float4 c = shear_rates[p], u, vh;
  float4 f = times({1 + dt * c.x, dt * c.y, dt * c.z, 1 + dt * c.w}, deformations[p]);
  float2 stretch, v = velocities[p];
  Stencil at(positions[p], cells);
  svd(f, u, stretch, vh);
  float shear = SHEAR, bulk = BULK;
  int material = materials[p];
  if (material == 0) {
    float side = sqrtf(stretch.x * stretch.y);
    shear = 0, f = {side, 0, 0, side};
  } else if (material == 1) {
    shear *= 0.3f, bulk *= 0.3f;
  } else {
    float2 kept = {fminf(fmaxf(stretch.x, 0.975f), 1.0045f),
                   fminf(fmaxf(stretch.y, 0.975f), 1.0045f)};
    float packing = packings[p] * (stretch.x * stretch.y) / (kept.x * kept.y);
    float hardness = fminf(fmaxf(expf(10 * (1 - packing)), 0.1f), 3.0f);
    shear *= hardness, bulk *= hardness, stretch = kept, packings[p] = packing;
    f = times({u.x * kept.x, u.y * kept.y, u.z * kept.x, u.w * kept.y}, vh);
  }
  deformations[p] = f;
  float volume = stretch.x * stretch.y, pressure = bulk * volume * (volume - 1);
  float4 r = times(u, vh), s = times({f.x - r.x, f.y - r.y, f.z - r.z, f.w - r.w}, transposed(f));
  float dx = 1.0f / cells, k = 4 * dt * cells;
  shear *= 2;
  float4 a = {c.x * dx - k * (shear * s.x + pressure), c.y * dx - k * shear * s.y,
              c.z * dx - k * shear * s.z, c.w * dx - k * (shear * s.w + pressure)};
#pragma unroll
  for (int i = 0; i < 3; i++)
#pragma unroll
    for (int j = 0; j < 3; j++) {
      float w = at.along_x[i] * at.along_y[j], x = i - at.x, y = j - at.y;
      float4 share = {w * (v.x + a.x * x + a.y * y), w * (v.y + a.z * x + a.w * y), w, 0};
      float4* node = grid + (at.i + i) * cells + at.j + j;
#if WIDE_ATOMICS && __CUDA_ARCH__ >= 900
      atomicAdd(node, share);
#else
      atomicAdd(&node->x, share.x), atomicAdd(&node->y, share.y), atomicAdd(&node->z, share.z);
#endif
    }
}

extern "C" __global__ void move_grid(float2* __restrict__ flow, float4* __restrict__ grid,
                                     int cells, float dt, int n) {
  int node = blockIdx.x * blockDim.x + threadIdx.x, i = node / cells, j = node % cells;
  if (node >= n) return;
  float4 handed = grid[node];
  float2 v = {0, 0};
  if (handed.z > 0) {
    v = {handed.x / handed.z, handed.y / handed.z - GRAVITY * dt};
    if (i < WALL) v.x = fmaxf(v.x, 0);
    if (j < WALL) v.y = fmaxf(v.y, 0);
    if (i >= cells - WALL) v.x = fminf(v.x, 0);
    if (j >= cells - WALL) v.y = fminf(v.y, 0);
  }
  flow[node] = v, grid[node] = {0, 0, 0, 0};
}

extern "C" __global__ void to_particles(
    float2* __restrict__ positions, float2* __restrict__ velocities,
    float4* __restrict__ shear_rates, const float2* __restrict__ flow, int cells, float dt, int n) {
  int p = blockIdx.x * blockDim.x + threadIdx.x;
  if (p >= n) return;
  float2 position = positions[p], v = {0, 0};
  float4 m = {0, 0, 0, 0};
  Stencil at(position, cells);
#pragma unroll
  for (int i = 0; i < 3; i++)
#pragma unroll
    for (int j = 0; j < 3; j++) {
      float w = at.along_x[i] * at.along_y[j], x = i - at.x, y = j - at.y;
      float2 there = flow[(at.i + i) * cells + at.j + j];
      there = {w * there.x, w * there.y};
      v = {v.x + there.x, v.y + there.y};
      m = {m.x + there.x * x, m.y + there.x * y, m.z + there.y * x, m.w + there.y * y};
    }
  float k = 4 * cells, low = 1.0f / cells, high = 1 - 2 * low;
  velocities[p] = v, shear_rates[p] = {k * m.x, k * m.y, k * m.z, k * m.w};
  positions[p] = {fminf(fmaxf(position.x + dt * v.x, low), high),
                  fminf(fmaxf(position.y + dt * v.y, low), high)};
}
