"""The helpers that generated C++ may use in place of headers, which would double NVRTC's time."""

import re

from pumice.plan.artifact import DEVICE_WORDS

_ADDED_TYPES = (
    ("float", "f32", "f"),
    ("double", "f64", "d"),
    ("int", "s32", "r"),
    ("unsigned", "u32", "r"),
    ("unsigned long long", "u64", "l"),
)

_HELPERS = {
    "float16": "typedef unsigned short float16;",
    "bfloat16": "typedef unsigned short bfloat16;",
    "float8_e4m3fn": "typedef unsigned char float8_e4m3fn;",
    "float8_e5m2": "typedef unsigned char float8_e5m2;",
    "from_float16": """
__device__ inline float from_float16(float16 x) {
  float y;
  asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x));
  return y;
}""",
    "to_float16": """
__device__ inline float16 to_float16(float x) {
  float16 y;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y) : "f"(x));
  return y;
}""",
    "from_bfloat16": """
__device__ inline float from_bfloat16(bfloat16 x) { return __uint_as_float((unsigned)x << 16); }""",
    "to_bfloat16": """
__device__ inline bfloat16 to_bfloat16(float x) {
  bfloat16 y;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(y) : "f"(x));
  return y;
}""",
    "round_to_bfloat16": """
// For a result that is only widened again. Both steps together are then one quick instruction.
__device__ inline bfloat16 round_to_bfloat16(float x) {
  unsigned pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(x), "f"(0.0f));
  __builtin_assume((pair & 0xffff) == 0);
  return pair >> 16;
}""",
    "estimate_exp2": """
__device__ inline float estimate_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}""",
    "estimate_rsqrt": """
__device__ inline float estimate_rsqrt(float x) {
  asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}""",
    "to_int32": """
// These conversions saturate. Only the first makes NaN 0 by itself.
__device__ inline int to_int32(float x) { return __float2int_rz(x); }
__device__ inline int to_int32(double x) { return x == x ? __double2int_rz(x) : 0; }""",
    "to_int64": """
__device__ inline long long to_int64(float x) { return x == x ? __float2ll_rz(x) : 0; }
__device__ inline long long to_int64(double x) { return x == x ? __double2ll_rz(x) : 0; }""",
    "in_32_bits": """
// Hides what a number is made of. ptxas 13.0 gets `neg.s16` and comparisons of clamps wrong.
__device__ inline unsigned in_32_bits(unsigned x) {
  asm("" : "+r"(x));
  return x;
}""",
    "compare_exchange_byte": """
// CUDA swaps no less than two bytes, so this swaps the whole word around the one.
__device__ inline unsigned char compare_exchange_byte(
    unsigned char* byte, unsigned char expected, unsigned char value) {
  unsigned position = (unsigned long long)byte & 3, shift = 8 * position;
  unsigned* word = (unsigned*)(byte - position);
  unsigned seen = *(volatile unsigned*)word;
  while ((seen >> shift & 0xff) == expected) {
    unsigned before = seen;
    seen = atomicCAS(word, before, before ^ (unsigned)(expected ^ value) << shift);
    if (seen == before) break;
  }
  return seen >> shift;
}""",
    "Pack": """
// Neighbouring elements, read or written in one access.
template <class T, int N> struct alignas(N * sizeof(T)) Pack { T at[N]; };""",
    "add_unread": "\n".join(
        [
            "// An atomic add with no reply. ptxas finds that only in a kernel that has no fence.",
            *(
                f"__device__ inline void add_unread({type}* at, {type} x) {{\n"
                f'  asm volatile("red.global.add.{suffix} [%0], %1;"\n'
                f'      :: "l"(__cvta_generic_to_global(at)), "{register}"(x) : "memory");\n}}'
                for type, suffix, register in _ADDED_TYPES
            ),
        ]
    ),
    "add_together": """
// Adds 2 or 4 floats at `array + offset`. Neighbouring lanes often add to one place, as particles
// in one cell do, so each run of such lanes sums its numbers first, and adds once.
template <class Offset, int N>
__device__ inline void add_together(float* array, Offset offset, Pack<float, N> x) {
  if (__activemask() == ~0u) {  // Shuffles among only some lanes are several times as slow.
    unsigned lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    bool follows = (__shfl_up_sync(~0u, offset, 1) == offset) & (lane > 0);
    // Bit k is set if lane k + reach is in the run of lane k.
    unsigned joined = __ballot_sync(~0u, follows) >> 1;
#pragma unroll 1
    for (int reach = 1; joined; joined &= joined >> reach, reach *= 2) {
#pragma unroll
      for (int k = 0; k < N; ++k) {
        float theirs = __shfl_down_sync(~0u, x.at[k], reach);
        if (joined >> lane & 1) x.at[k] += theirs;
      }
    }
    if (follows) return;
  }
  auto at = __cvta_generic_to_global(array + offset);
  if constexpr (N == 4)
    asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};"
                 :: "l"(at), "f"(x.at[0]), "f"(x.at[1]), "f"(x.at[2]), "f"(x.at[3]) : "memory");
  else
    asm volatile("red.global.add.v2.f32 [%0], {%1, %2};"
                 :: "l"(at), "f"(x.at[0]), "f"(x.at[1]) : "memory");
}""",
    "TensorMap": """
// The driver's description of an array, for Hopper's copy engine.
struct alignas(64) TensorMap { unsigned long long words[16]; };""",
    "DeviceWords": f"""
// Where the kernel records a fault and what it prints, and the token by which the host knows it.
struct DeviceWords {{ long long {", ".join(DEVICE_WORDS)}; }};""",
    "cluster_barrier": """
__device__ inline void cluster_barrier() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}""",
    "Grid": """
// The barrier of a cooperative launch, on the word that the driver supplies for one. The low half
// counts the blocks that have finished, and the high half those that have arrived. The first block
// counts for so many that the last to arrive flips the top bit, and leaves the others at 0.
struct Grid {
  static constexpr unsigned FINISHED = 0xffff, ARRIVAL = 1u << 16, PHASE = 1u << 31;
  __device__ static unsigned* word() {
    unsigned long long workspace;
    asm("{ .reg .b32 high, low; mov.b32 high, %%envreg1; mov.b32 low, %%envreg2;"
        "  mov.b64 %0, {low, high}; }" : "=l"(workspace));
    return (unsigned*)workspace + 1;
  }
  __device__ static unsigned others() { return gridDim.x * gridDim.y * gridDim.z - 1; }
  __device__ static bool leads() { return !(threadIdx.x | threadIdx.y | threadIdx.z); }
  // Returns false, and does not wait, once some block has finished.
  __device__ bool barrier() {
    bool is_whole = false;
    __syncthreads();
    if (leads()) {
      unsigned before, now;
      unsigned step = blockIdx.x | blockIdx.y | blockIdx.z ? ARRIVAL : PHASE - others() * ARRIVAL;
      asm volatile("atom.add.release.gpu.u32 %0, [%1], %2;"
                   : "=r"(before) : "l"(word()), "r"(step) : "memory");
      do {
        asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(now) : "l"(word()) : "memory");
      } while (!((before ^ now) & PHASE | now & FINISHED));
      is_whole = (before ^ now) & PHASE && !(before & FINISHED);
    }
    return __syncthreads_or(is_whole);
  }
  // The last block to finish clears the word for the next launch.
  __device__ ~Grid() {
    if (leads() && (atomicAdd(word(), 1) & FINISHED) == others()) atomicExch(word(), 0);
  }
};""",
    "in_block": """
// The address that a shared array has in another block of the cluster.
template <class T> __device__ inline T* in_block(T* array, unsigned rank) {
  asm("mapa.u64 %0, %0, %1;" : "+l"(array) : "r"(rank));
  return array;
}""",
}


def prelude(code: str) -> str:
    """Return the helpers that `code` names, and those that they name in turn."""
    wanted = set(re.findall(r"\bpm::(\w+)", code))
    wanted |= {
        word for name in wanted & _HELPERS.keys() for word in re.findall(r"\w+16\b", _HELPERS[name])
    }
    helpers = [text.strip() for name, text in _HELPERS.items() if name in wanted]
    return "namespace pm {\n" + "\n\n".join(helpers) + "\n}\n\n" if helpers else ""
