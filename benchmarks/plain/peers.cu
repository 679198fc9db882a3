// The same loops as the Python kernels, in plain CUDA C++.
// Each function takes its kernel's arrays and floats in order, and then the numbers of the size.

#define R __restrict__
#define KERNEL extern "C" __global__ void
#define X int(blockIdx.x * blockDim.x + threadIdx.x)
#define Y int(blockIdx.y * blockDim.y + threadIdx.y)
#define Z int(blockIdx.z * blockDim.z + threadIdx.z)
#define INF __int_as_float(0x7f800000)
typedef unsigned char byte;

// basic

KERNEL matmul(float* R c, const float* R a, const float* R b, int m, int n, int depth) {
  int i = Y, j = X;
  if (i >= m || j >= n) return;
  float total = 0;
  for (int k = 0; k < depth; k++) total += a[i * depth + k] * b[k * n + j];
  c[i * n + j] = total;
}

KERNEL transpose(float* R out, const float* R a, int m, int n) {
  int i = Y, j = X;
  if (i < m && j < n) out[i * n + j] = a[j * m + i];
}

KERNEL matvec(float* R y, const float* R a, const float* R x, int m, int n) {
  int i = X;
  if (i >= m) return;
  float total = 0;
  for (int k = 0; k < n; k++) total += a[i * n + k] * x[k];
  y[i] = total;
}

KERNEL softmax(float* R out, const float* R a, int m, int n) {
  int i = X;
  if (i >= m) return;
  a += i * n, out += i * n;
  float top = a[0], total = 0;
  for (int k = 0; k < n; k++) top = fmaxf(top, a[k]);
  for (int k = 0; k < n; k++) total += expf(a[k] - top);
  for (int k = 0; k < n; k++) out[k] = expf(a[k] - top) / total;
}

KERNEL distances(float* R out, const float* R a, const float* R b, int m, int n, int d) {
  int i = Y, j = X;
  if (i >= m || j >= n) return;
  float total = 0;
  for (int k = 0; k < d; k++) {
    float e = a[i * d + k] - b[j * d + k];
    total += e * e;
  }
  out[i * n + j] = sqrtf(total);
}

KERNEL convolve(float* R out, const float* R image, const float* R weights, int h, int w) {
  int y = Y, x = X;
  if (y >= h || x >= w) return;
  float total = 0;
  for (int v = 0; v < 7; v++)
    for (int u = 0; u < 7; u++) total += image[(y + v) * (w + 6) + x + u] * weights[v * 7 + u];
  out[y * w + x] = total;
}

KERNEL column_sums(float* R out, const float* R a, int m, int n) {
  int j = X;
  if (j >= n) return;
  float total = 0;
  for (int i = 0; i < m; i++) total += a[i * n + j];
  out[j] = total;
}

KERNEL gray(byte* R out, const byte* R rgb, int h, int w) {
  int y = Y, x = X;
  if (y >= h || x >= w) return;
  rgb += 3 * (y * w + x);
  out[y * w + x] = (77 * rgb[0] + 150 * rgb[1] + 29 * rgb[2]) >> 8;
}

KERNEL laplace(float* R out, const float* R u, int d, int h, int w) {
  if (Z >= d - 2 || Y >= h - 2 || X >= w - 2) return;
  int i = ((Z + 1) * h + Y + 1) * w + X + 1;
  out[i] = u[i - h * w] + u[i + h * w] + u[i - w] + u[i + w] + u[i - 1] + u[i + 1] - 6 * u[i];
}

KERNEL nearest(int* R labels, const float* R points, const float* R centres, int n, int m, int d) {
  int i = X, best = 0;
  if (i >= n) return;
  float least = INF;
  for (int c = 0; c < m; c++) {
    float total = 0;
    for (int k = 0; k < d; k++) {
      float e = points[i * d + k] - centres[c * d + k];
      total += e * e;
    }
    if (total < least) best = c, least = total;
  }
  labels[i] = best;
}

// wide

KERNEL batched_matmul(float* R c, const float* R a, const float* R b, int count, int m, int n,
                      int depth) {
  int batch = Z, i = Y, j = X;
  if (batch >= count || i >= m || j >= n) return;
  a += batch * m * depth, b += batch * depth * n;
  float total = 0;
  for (int k = 0; k < depth; k++) total += a[i * depth + k] * b[k * n + j];
  c[(batch * m + i) * n + j] = total;
}

KERNEL gram(float* R out, const float* R a, int m, int n) {
  int i = Y, j = X;
  if (i >= n || j >= n) return;
  float total = 0;
  for (int k = 0; k < m; k++) total += a[k * n + i] * a[k * n + j];
  out[i * n + j] = total;
}

KERNEL min_plus(float* R c, const float* R a, const float* R b, int m, int n, int depth) {
  int i = Y, j = X;
  if (i >= m || j >= n) return;
  float shortest = INF;
  for (int k = 0; k < depth; k++) shortest = fminf(shortest, a[i * depth + k] + b[k * n + j]);
  c[i * n + j] = shortest;
}

KERNEL matmul_add(float* R c, const float* R a, const float* R b, int m, int n, int depth) {
  int i = Y, j = X;
  if (i >= m || j >= n) return;
  for (int k = 0; k < depth; k++) c[i * n + j] += a[i * depth + k] * b[k * n + j];
}

KERNEL triangular(double* R out, const double* R lower, const double* R b, int m, int n) {
  int i = Y, j = X;
  if (i >= m || j >= n) return;
  double total = 0;
  for (int k = 0; k <= i; k++) total += lower[i * m + k] * b[k * n + j];
  out[i * n + j] = total;
}

KERNEL fir(float* R out, const float* R signal, const float* R taps, int n, int count) {
  int i = X;
  if (i >= n) return;
  float total = 0;
  for (int k = 0; k < count; k++) total += taps[k] * signal[i + k];
  out[i] = total;
}

KERNEL padded_convolve(float* R out, const float* R image, const float* R weights, int h, int w,
                       int side) {
  int y = Y, x = X, radius = side / 2;
  if (y >= h || x >= w) return;
  float total = 0;
  for (int v = 0; v < side; v++)
    for (int u = 0; u < side; u++) {
      int row = y + v - radius, column = x + u - radius;
      if (row >= 0 && row < h && column >= 0 && column < w)
        total += image[row * w + column] * weights[v * side + u];
    }
  out[y * w + x] = total;
}

KERNEL conv_layer(float* R out, const float* R image, const float* R weights, const float* R bias,
                  int outputs, int inputs, int h, int w) {
  int o = Z, y = Y, x = X;
  if (o >= outputs || y >= h || x >= w) return;
  float total = bias[o];
  for (int c = 0; c < inputs; c++)
    for (int v = 0; v < 3; v++)
      for (int u = 0; u < 3; u++)
        total += image[(c * (h + 2) + y + v) * (w + 2) + x + u] *
                 weights[(o * inputs + c) * 9 + v * 3 + u];
  out[(o * h + y) * w + x] = fmaxf(total, 0.f);
}

KERNEL cumulative_sum(int* R out, const int* R a, int m, int n) {
  int i = X, total = 0;
  if (i >= m) return;
  for (int k = 0; k < n; k++) out[i * n + k] = total += a[i * n + k];
}

KERNEL moving_average(float* R out, const float* R a, float alpha, int m, int n) {
  int i = X;
  if (i >= m) return;
  float average = a[i * n];
  for (int k = 0; k < n; k++)
    out[i * n + k] = average = alpha * a[i * n + k] + (1 - alpha) * average;
}

KERNEL queue_lengths(float* R out, const float* R arrivals, int m, int n) {
  int i = X;
  if (i >= m) return;
  out += i * n, arrivals += i * n;
  out[0] = 0;
  for (int k = 1; k < n; k++) out[k] = fmaxf(out[k - 1] + arrivals[k], 0.f);
}

KERNEL layer_norm(float* R out, const float* R a, const float* R gain, const float* R bias, int m,
                  int n) {
  int i = X;
  if (i >= m) return;
  a += i * n, out += i * n;
  float mean = 0, variance = 0;
  for (int k = 0; k < n; k++) mean += a[k];
  mean /= n;
  for (int k = 0; k < n; k++) variance += (a[k] - mean) * (a[k] - mean);
  float deviation = sqrtf(variance / n + 1e-5f);
  for (int k = 0; k < n; k++) out[k] = (a[k] - mean) / deviation * gain[k] + bias[k];
}

KERNEL argmax(int* R out, const float* R a, int m, int n) {
  int i = X, best = 0;
  if (i >= m) return;
  float top = a[i * n];
  for (int k = 1; k < n; k++)
    if (a[i * n + k] > top) best = k, top = a[i * n + k];
  out[i] = best;
}

KERNEL max_pool(float* R out, const float* R image, int count, int h, int w, int window,
                int stride) {
  int c = Z, y = Y, x = X, rows = (h - 1) * stride + window, columns = (w - 1) * stride + window;
  if (c >= count || y >= h || x >= w) return;
  float top = -INF;
  for (int v = 0; v < window; v++)
    for (int u = 0; u < window; u++)
      top = fmaxf(top, image[(c * rows + y * stride + v) * columns + x * stride + u]);
  out[(c * h + y) * w + x] = top;
}

KERNEL nbody(float* R out, const float* R p, const float* R mass, int m, int n) {
  int i = X;
  if (i >= m) return;
  float x = p[3 * i], y = p[3 * i + 1], z = p[3 * i + 2], ax = 0, ay = 0, az = 0;
  for (int j = 0; j < n; j++)
    if (j != i) {
      float dx = p[3 * j] - x, dy = p[3 * j + 1] - y, dz = p[3 * j + 2] - z;
      float r2 = dx * dx + dy * dy + dz * dz + 0.01f, pull = mass[j] / (r2 * sqrtf(r2));
      ax += pull * dx, ay += pull * dy, az += pull * dz;
    }
  out[3 * i] = ax, out[3 * i + 1] = ay, out[3 * i + 2] = az;
}

KERNEL pagerank(float* R out, const int* R starts, const int* R sources, const float* R rank,
                const float* R degree, float damping, int nodes, int) {
  int node = X;
  if (node >= nodes) return;
  float total = 0;
  for (int edge = starts[node]; edge < starts[node + 1]; edge++)
    total += rank[sources[edge]] / degree[sources[edge]];
  out[node] = (1 - damping) / nodes + damping * total;
}

KERNEL find_pattern(int* R out, const byte* R texts, const byte* R pattern, int m, int n,
                    int length) {
  int i = X, found = -1;
  if (i >= m) return;
  for (int start = 0; start <= n - length; start++) {
    bool matches = true;
    for (int k = 0; k < length; k++)
      if (texts[i * n + start + k] != pattern[k]) { matches = false; break; }
    if (matches) { found = start; break; }
  }
  out[i] = found;
}

KERNEL hamming(int* R out, const byte* R a, const byte* R b, int m, int n, int d) {
  int i = Y, j = X, count = 0;
  if (i >= m || j >= n) return;
  for (int k = 0; k < d; k++) count += a[i * d + k] != b[j * d + k];
  out[i * n + j] = count;
}

KERNEL sobel(float* R out, const float* R image, int h, int w) {
  int x = X, y = Y;
  if (x < 1 || y < 1 || x >= w - 1 || y >= h - 1) return;
  const float* p = image + y * w + x;
  float left = p[-w - 1] + 2 * p[-1] + p[w - 1], right = p[-w + 1] + 2 * p[1] + p[w + 1];
  float above = p[-w - 1] + 2 * p[-w] + p[-w + 1], below = p[w - 1] + 2 * p[w] + p[w + 1];
  out[y * w + x] = sqrtf((right - left) * (right - left) + (below - above) * (below - above));
}

KERNEL box_blur(byte* R out, const byte* R rgb, int h, int w, int radius) {
  int y = Y, x = X;
  if (y >= h || x >= w) return;
  for (int c = 0; c < 3; c++) {
    int total = 0;
    for (int v = -radius; v <= radius; v++)
      for (int u = -radius; u <= radius; u++)
        total += rgb[(min(max(y + v, 0), h - 1) * w + min(max(x + u, 0), w - 1)) * 3 + c];
    out[(y * w + x) * 3 + c] = total / ((2 * radius + 1) * (2 * radius + 1));
  }
}

// irregular

KERNEL sph_density(float* R rho, const float4* R pos, const int* R start, float h, int n,
                   int cells) {
  int i = X;
  if (i >= n) return;
  float4 p = pos[i];
  int x = p.x * cells, y = p.y * cells, z = p.z * cells;
  float total = 0;
  for (int cz = max(z - 1, 0); cz < min(z + 2, cells); cz++)
    for (int cy = max(y - 1, 0); cy < min(y + 2, cells); cy++)
      for (int cx = max(x - 1, 0); cx < min(x + 2, cells); cx++) {
        int cell = (cz * cells + cy) * cells + cx;
        for (int j = start[cell]; j < start[cell + 1]; j++) {
          float4 q = pos[j];
          float dx = p.x - q.x, dy = p.y - q.y, dz = p.z - q.z, r2 = dx * dx + dy * dy + dz * dz;
          if (r2 < h * h) {
            float t = 1 - r2 / (h * h);
            total += t * t * t;
          }
        }
      }
  rho[i] = total;
}

KERNEL lbm_step(float* R out, const float* R f, float omega, int nz, int ny, int nx) {
  const int EX[19] = {0, 1, -1, 0, 1, -1, 0, 1, -1, 0, 1, -1, 0, 0, 0, 1, -1, 0, 0};
  const int EY[19] = {0, 0, 0, 1, 1, 1, -1, -1, -1, 0, 0, 0, 1, -1, 0, 0, 0, 1, -1};
  const int EZ[19] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1};
  int z = Z, y = Y, x = X;
  if (z >= nz || y >= ny || x >= nx) return;
  float g[19], rho = 0, ux = 0, uy = 0, uz = 0;
#pragma unroll
  for (int q = 0; q < 19; q++) {
    int sz = (z - EZ[q] + nz) % nz, sy = (y - EY[q] + ny) % ny, sx = (x - EX[q] + nx) % nx;
    g[q] = f[((q * nz + sz) * ny + sy) * nx + sx];
    rho += g[q], ux += g[q] * EX[q], uy += g[q] * EY[q], uz += g[q] * EZ[q];
  }
  ux /= rho, uy /= rho, uz /= rho;
#pragma unroll
  for (int q = 0; q < 19; q++) {
    int steps = EX[q] * EX[q] + EY[q] * EY[q] + EZ[q] * EZ[q];
    float weight = steps == 0 ? 1.f / 3 : steps == 1 ? 1.f / 18 : 1.f / 36;
    float eu = EX[q] * ux + EY[q] * uy + EZ[q] * uz, uu = ux * ux + uy * uy + uz * uz;
    float equilibrium = weight * rho * (1 + 3 * eu + 4.5f * eu * eu - 1.5f * uu);
    out[((q * nz + z) * ny + y) * nx + x] = g[q] + omega * (equilibrium - g[q]);
  }
}

KERNEL spmv_dot(float* R y, float* R dot, const int* R indptr, const int* R indices,
                const float* R data, const float* R x, int rows, int, int) {
  int row = X;
  float total = 0, part = 0;
  if (row < rows) {
    for (int k = indptr[row]; k < indptr[row + 1]; k++) total += data[k] * x[indices[k]];
    y[row] = total;
    part = total * x[row];
  }
  // An atomic for each row would take longer than the product, so each block adds once.
  __shared__ float parts[8];
  for (int step = 16; step; step /= 2) part += __shfl_down_sync(~0u, part, step);
  if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = part;
  __syncthreads();
  if (threadIdx.x == 0) {
    for (int warp = 1; warp < 8; warp++) part += parts[warp];
    atomicAdd(dot, part);
  }
}

KERNEL resize(byte* R out, const byte* R image, int out_h, int out_w, int h, int w) {
  int y = Y, x = X;
  if (y >= out_h || x >= out_w) return;
  float sy = fminf(fmaxf((y + 0.5f) * (float(h) / out_h) - 0.5f, 0.f), h - 1.f);
  float sx = fminf(fmaxf((x + 0.5f) * (float(w) / out_w) - 0.5f, 0.f), w - 1.f);
  int y0 = sy, x0 = sx, y1 = min(y0 + 1, h - 1), x1 = min(x0 + 1, w - 1);
  float fy = sy - y0, fx = sx - x0;
  for (int c = 0; c < 3; c++) {
    float top = (1 - fx) * image[(y0 * w + x0) * 3 + c] + fx * image[(y0 * w + x1) * 3 + c];
    float bottom = (1 - fx) * image[(y1 * w + x0) * 3 + c] + fx * image[(y1 * w + x1) * 3 + c];
    out[(y * out_w + x) * 3 + c] = (1 - fy) * top + fy * bottom + 0.5f;
  }
}
