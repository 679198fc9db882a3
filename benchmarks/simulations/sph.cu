// The step of examples/sph.py in CUDA C++, with the same hash and the same order of neighbours.
// Each step copies the particles into the order of their cells, so a neighbour needs no index.
// A motion is a velocity and, as its fourth part, the push.
// The example's constants are macros, from the command line.

#define R __restrict__
#define KERNEL extern "C" __global__ void
#define X int(blockIdx.x * blockDim.x + threadIdx.x)

struct Table {
  int mask, row, layer;
};

__device__ int bucket_of(float3 p, Table table) {
  unsigned x = __float2int_rd(p.x * (1 / RADIUS)), y = __float2int_rd(p.y * (1 / RADIUS)),
           z = __float2int_rd(p.z * (1 / RADIUS));
  return (x + y * table.row + z * table.layer) & table.mask;
}

// Calls `visit` for each particle within the radius. Three cells of a row are one range.
template <class Visit>
__device__ void neighbours(float4 p, const float4* R positions, const int* R starts, Table table,
                           Visit visit) {
  unsigned centre = bucket_of({p.x, p.y, p.z}, table);
  for (int z = -1; z <= 1; z++)
    for (int y = -1; y <= 1; y++) {
      int first = (centre - 1 + y * table.row + z * table.layer) & table.mask, end = first + 3;
      for (; end > 0; first = 0, end -= table.mask + 1) {  // twice if it passes the table's end
        int stop = starts[min(end, table.mask + 1)];
        for (int j = starts[first]; j < stop; j++) {
          float4 q = positions[j];
          float3 offset = {q.x - p.x, q.y - p.y, q.z - p.z};
          float squared = offset.x * offset.x + offset.y * offset.y + offset.z * offset.z;
          if (squared <= RADIUS * RADIUS) visit(j, offset, squared);
        }
      }
    }
}

KERNEL take_tickets(int2* R tickets, int* R sizes, const float3* R points, Table table, int n) {
  int i = X;
  if (i >= n) return;
  int bucket = bucket_of(points[i], table);
  tickets[i] = {bucket, atomicAdd(sizes + bucket + 1, 1)};
}

KERNEL list_arrivals(int* R arrivals, const int* R starts, const int2* R tickets, int n) {
  int i = X;
  if (i >= n) return;
  int2 ticket = tickets[i];
  arrivals[starts[ticket.x] + ticket.y] = i;
}

KERNEL place(float4* R positions, float4* R velocities, const float3* R points,
             const float4* R motions, const int* R starts, const int* R arrivals,
             const int2* R tickets, int n) {
  int i = X;
  if (i >= n) return;
  int bucket = tickets[i].x, start = starts[bucket], stop = starts[bucket + 1], at = start;
  for (int k = start; k < stop; k++) at += arrivals[k] < i;
  positions[at] = {points[i].x, points[i].y, points[i].z, 0};
  velocities[at] = motions[i];
}

KERNEL weigh(float4* R velocities, const float4* R positions, const int* R starts, Table table,
             int n) {
  int i = X;
  if (i >= n) return;
  float total = 0;
  neighbours(positions[i], positions, starts, table, [&](int, float3, float squared) {
    float room = RADIUS * RADIUS - squared;
    total += room * room * room;
  });
  float density = POLY6 * total;
  velocities[i].w = SOUND_SPEED * SOUND_SPEED * fmaxf(density - DENSITY, 0) / (density * density);
}

__device__ void advance(float& position, float& velocity, float acceleration, float tank) {
  float outside = position - fminf(fmaxf(position, 0), tank), spring = SOUND_SPEED / RADIUS;
  velocity += (acceleration - outside * (spring * spring)) * SECONDS;
  position += velocity * SECONDS;
}

KERNEL move(float3* R points, float4* R motions, const float4* R velocities,
            const float4* R positions, const int* R starts, Table table, float3 tank, int n) {
  int i = X;
  if (i >= n) return;
  float4 p = positions[i], v = velocities[i];
  float3 a = {0, -GRAVITY, 0};
  neighbours(p, positions, starts, table, [&](int j, float3 d, float squared) {
    float4 u = velocities[j];
    float closeness = rsqrtf(squared + 1e-12f), room = RADIUS - squared * closeness;
    float approach = ((v.x - u.x) * d.x + (v.y - u.y) * d.y + (v.z - u.z) * d.z) * closeness;
    float size = SPIKY * (v.w + u.w + DRAG * fmaxf(approach, 0)) * room * room * closeness;
    a.x -= d.x * size, a.y -= d.y * size, a.z -= d.z * size;
  });
  advance(p.x, v.x, a.x, tank.x), advance(p.y, v.y, a.y, tank.y), advance(p.z, v.z, a.z, tank.z);
  points[i] = {p.x, p.y, p.z};
  motions[i] = v;
}
