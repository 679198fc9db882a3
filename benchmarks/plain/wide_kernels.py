"""Twenty kernels from many fields. They are written plainly, and must not be tuned."""

import math

import pumice as pm

# Dense and tropical algebra


@pm.kernel
def batched_matmul(c, a, b):
    n, i, j = pm.global_id(0), pm.global_id(1), pm.global_id(2)
    total = 0.0
    for k in range(a.shape[2]):
        total += a[n, i, k] * b[n, k, j]
    c[n, i, j] = total


@pm.kernel
def gram(out, a):
    i, j = pm.global_id(0), pm.global_id(1)
    total = 0.0
    for k in range(a.shape[0]):
        total += a[k, i] * a[k, j]
    out[i, j] = total


@pm.kernel
def min_plus(c, a, b):
    i, j = pm.global_id(0), pm.global_id(1)
    shortest = math.inf
    for k in range(a.shape[1]):
        shortest = min(shortest, a[i, k] + b[k, j])
    c[i, j] = shortest


@pm.kernel
def matmul_add(c, a, b):
    i, j = pm.global_id(0), pm.global_id(1)
    if i < c.shape[0] and j < c.shape[1]:
        for k in range(a.shape[1]):
            c[i, j] += a[i, k] * b[k, j]


@pm.kernel
def triangular(out, lower, b):
    i, j = pm.global_id(0), pm.global_id(1)
    total = 0.0
    for k in range(i + 1):
        total += lower[i, k] * b[k, j]
    out[i, j] = total


# Filters


@pm.kernel
def fir(out, signal, taps, n):
    i = pm.global_id()
    if i < n:
        total = 0.0
        for k in range(len(taps)):
            total += taps[k] * signal[i + k]
        out[i] = total


@pm.kernel
def padded_convolve(out, image, weights):
    y, x = pm.global_id(0), pm.global_id(1)
    height, width = image.shape
    radius = weights.shape[0] // 2
    total = 0.0
    for v in range(weights.shape[0]):
        for u in range(weights.shape[1]):
            row, column = y + v - radius, x + u - radius
            if 0 <= row < height and 0 <= column < width:
                total += image[row, column] * weights[v, u]
    out[y, x] = total


@pm.kernel
def conv_layer(out, image, weights, bias):
    o, y, x = pm.global_id(0), pm.global_id(1), pm.global_id(2)
    total = bias[o]
    for c in range(image.shape[0]):
        for v in range(3):
            for u in range(3):
                total += image[c, y + v, x + u] * weights[o, c, v, u]
    out[o, y, x] = max(total, 0.0)


# Recurrences along rows


@pm.kernel
def cumulative_sum(out, a):
    i = pm.global_id()
    total = 0
    for k in range(a.shape[1]):
        total += a[i, k]
        out[i, k] = total


@pm.kernel(float=pm.float32)
def moving_average(out, a, alpha, rows, n):
    i = pm.global_id()
    if i >= rows:
        return
    average = a[i * n]
    for k in range(n):
        average = alpha * a[i * n + k] + (1 - alpha) * average
        out[i * n + k] = average


@pm.kernel
def queue_lengths(out, arrivals):
    i = pm.global_id()
    out[i, 0] = 0.0
    for k in range(1, out.shape[1]):
        out[i, k] = max(out[i, k - 1] + arrivals[i, k], 0.0)


# Statistics of rows


@pm.kernel
def layer_norm(out, a, gain, bias):
    i = pm.global_id()
    n = a.shape[1]
    mean = 0.0
    for k in range(n):
        mean += a[i, k]
    mean /= n
    variance = 0.0
    for k in range(n):
        variance += (a[i, k] - mean) ** 2
    deviation = math.sqrt(variance / n + 1e-5)
    for k in range(n):
        out[i, k] = (a[i, k] - mean) / deviation * gain[k] + bias[k]


@pm.kernel
def argmax(out, a, rows, n):
    i = pm.global_id()
    if i < rows:
        best, top = 0, a[i * n]
        for k in range(1, n):
            if a[i * n + k] > top:
                best, top = k, a[i * n + k]
        out[i] = best


# Pooling


@pm.kernel
def max_pool(out, image, window, stride):
    c, y, x = pm.global_id(0), pm.global_id(1), pm.global_id(2)
    top = -math.inf
    for v in range(window):
        for u in range(window):
            top = max(top, image[c, y * stride + v, x * stride + u])
    out[c, y, x] = top


# Particles


@pm.kernel
def nbody(acceleration, position, mass):
    i = pm.global_id()
    ax, ay, az = 0.0, 0.0, 0.0
    for j in range(position.shape[0]):
        if j != i:
            dx = position[j, 0] - position[i, 0]
            dy = position[j, 1] - position[i, 1]
            dz = position[j, 2] - position[i, 2]
            r2 = dx * dx + dy * dy + dz * dz + 0.01
            pull = mass[j] / (r2 * math.sqrt(r2))
            ax += pull * dx
            ay += pull * dy
            az += pull * dz
    acceleration[i, 0] = ax
    acceleration[i, 1] = ay
    acceleration[i, 2] = az


# Graphs


@pm.kernel(float=pm.float32)
def pagerank(out, starts, sources, rank, degree, damping):
    node = pm.global_id()
    total = 0.0
    for edge in range(starts[node], starts[node + 1]):
        source = sources[edge]
        total += rank[source] / degree[source]
    out[node] = (1 - damping) / len(rank) + damping * total


# Strings


@pm.kernel
def find_pattern(out, texts, pattern):
    i = pm.global_id()
    found = -1
    for start in range(texts.shape[1] - len(pattern) + 1):
        matches = True
        for k in range(len(pattern)):
            if texts[i, start + k] != pattern[k]:
                matches = False
                break
        if matches:
            found = start
            break
    out[i] = found


@pm.kernel
def hamming(out, a, b):
    i, j = pm.global_id(0), pm.global_id(1)
    count = 0
    for k in range(a.shape[1]):
        if a[i, k] != b[j, k]:
            count += 1
    out[i, j] = count


# Images


@pm.kernel
def sobel(out, image):
    x, y = pm.global_id(0), pm.global_id(1)
    height, width = image.shape
    if x < 1 or y < 1 or x >= width - 1 or y >= height - 1:
        return
    left = image[y - 1, x - 1] + 2 * image[y, x - 1] + image[y + 1, x - 1]
    right = image[y - 1, x + 1] + 2 * image[y, x + 1] + image[y + 1, x + 1]
    above = image[y - 1, x - 1] + 2 * image[y - 1, x] + image[y - 1, x + 1]
    below = image[y + 1, x - 1] + 2 * image[y + 1, x] + image[y + 1, x + 1]
    out[y, x] = math.sqrt((right - left) ** 2 + (below - above) ** 2)


@pm.kernel
def box_blur(out, rgb, radius):
    y, x = pm.global_id(0), pm.global_id(1)
    height, width, _ = rgb.shape
    for c in range(3):
        total = 0
        for v in range(-radius, radius + 1):
            for u in range(-radius, radius + 1):
                row = min(max(y + v, 0), height - 1)
                column = min(max(x + u, 0), width - 1)
                total += int(rgb[row, column, c])
        out[y, x, c] = total // (2 * radius + 1) ** 2
