// Small kernels for checking the stand-in driver. The first parameter of each is its result.

#include <cuda_pipeline.h>
#include <stdint.h>

#define KERNEL extern "C" __global__ void

constexpr unsigned kAll = 0xffffffff;

KERNEL coordinates(int* out) {
  const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const int index = block * blockDim.x * blockDim.y * blockDim.z + thread;
  out[index] = index + 1000000 * __shfl_sync(kAll, thread, 0);
}

__device__ __noinline__ int next_term(int term) { return term % 2 == 0 ? term / 2 : 3 * term + 1; }

/// Lanes part in a loop and a call, then have to meet again for a shuffle.
KERNEL collatz(int* out) {
  int steps = 0;
  for (int term = threadIdx.x + 1; term != 1; term = next_term(term)) ++steps;
  out[threadIdx.x] = __shfl_xor_sync(kAll, steps, 1);
}

KERNEL shuffles(int* out, const int* in, int width) {
  const int lane = threadIdx.x;
  const int value = in[lane];
  out[lane] = __shfl_up_sync(kAll, value, 3, width);
  out[32 + lane] = __shfl_down_sync(kAll, value, 3, width);
  out[64 + lane] = __shfl_xor_sync(kAll, value, 5, width);
  out[96 + lane] = __shfl_sync(kAll, value, 3 * lane, width);
  out[128 + lane] = __ballot_sync(kAll, value > 0);
  const unsigned half = lane < 16 ? 0xffff : 0xffff0000;
  out[160 + lane] = __all_sync(half, lane < 20) + 2 * __any_sync(half, lane == 30);
}

/// Through shared memory, with edges that are no multiple of the tile.
KERNEL tiled_product(float* out, const float* a, const float* b, int rows, int columns, int depth) {
  __shared__ float left[8][8], right[8][8];
  const int row = 8 * blockIdx.y + threadIdx.y, column = 8 * blockIdx.x + threadIdx.x;
  float sum = 0;
  for (int k = 0; k < depth; k += 8) {
    left[threadIdx.y][threadIdx.x] = row < rows && k + threadIdx.x < depth ? a[row * depth + k + threadIdx.x] : 0;
    right[threadIdx.y][threadIdx.x] =
        column < columns && k + threadIdx.y < depth ? b[(k + threadIdx.y) * columns + column] : 0;
    __syncthreads();
    for (int i = 0; i < 8; ++i) sum += left[threadIdx.y][i] * right[i][threadIdx.x];
    __syncthreads();
  }
  if (row < rows && column < columns) out[row * columns + column] = sum;
}

__constant__ int kSquares[4] = {0, 1, 4, 9};

__device__ __noinline__ int load_anywhere(const int* pointer) { return *pointer; }

/// Vectors, dynamic shared memory, a local array, a constant, and generic addresses of them all.
KERNEL spaces(int* out, const int4* in) {
  extern __shared__ int4 staged[];
  staged[threadIdx.x] = in[threadIdx.x];
  __syncwarp();
  const int4 mirrored = staged[31 - threadIdx.x];
  const int own[4] = {mirrored.x, mirrored.y, mirrored.z, mirrored.w};
  const int part = threadIdx.x % 4;
  out[threadIdx.x] = load_anywhere(own + part) + load_anywhere(&staged[0].y) + load_anywhere(kSquares + part);
}

KERNEL atomics(int* counts, float* sum, int* largest, unsigned long long* first, const int* in) {
  __shared__ int own[8];
  const int value = in[blockIdx.x * blockDim.x + threadIdx.x];
  if (threadIdx.x < 8) own[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&own[value & 7], 1);
  atomicAdd(sum, value);
  atomicMax(largest, value);
  if (value == -77) atomicCAS(first, 0, 1ull << 40);
  __syncthreads();
  if (threadIdx.x < 8) atomicAdd(&counts[threadIdx.x], own[threadIdx.x]);
}

/// Two copies are in flight, and only `groups_left` of 0 waits for the second. It has 4 bytes of zeros.
template <int groups_left>
__device__ void copy_in_two_groups(int4* out, const int4* in) {
  __shared__ int4 staged[64];
  for (int group = 0; group < 2; ++group) {
    __pipeline_memcpy_async(&staged[32 * group + threadIdx.x], &in[32 * group + threadIdx.x], 16, 4 * group);
    __pipeline_commit();
  }
  __pipeline_wait_prior(1);
  out[threadIdx.x] = staged[threadIdx.x];
  __pipeline_wait_prior(groups_left);
  __syncthreads();
  out[32 + threadIdx.x] = staged[63 - threadIdx.x];
}
KERNEL asynchronous_copy(int4* out, const int4* in) { copy_in_two_groups<0>(out, in); }

KERNEL far_offset(char* memory, long long offset) { memory[offset + threadIdx.x] = threadIdx.x; }

// Each lane passes its own registers of A, B and C, so that the test decides what is where.
#define MMA(name, instruction, operands)                                                               \
  KERNEL name(uint4* out, const uint4* left, const uint4* right, const uint4* sums) {                  \
    const uint4 a = left[threadIdx.x], b = right[threadIdx.x];                                         \
    uint4 c = sums[threadIdx.x];                                                                       \
    asm("mma.sync.aligned." instruction " " operands ";"                                               \
        : "+r"(c.x), "+r"(c.y), "+r"(c.z), "+r"(c.w)                                                   \
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));                                 \
    out[threadIdx.x] = c;                                                                              \
  }
#define DEEP "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3}"
#define SHALLOW "{%0, %1, %2, %3}, {%4, %5}, {%8}, {%0, %1, %2, %3}"
MMA(mma_f16_k16, "m16n8k16.row.col.f32.f16.f16.f32", DEEP)
MMA(mma_f16_k8, "m16n8k8.row.col.f32.f16.f16.f32", SHALLOW)
MMA(mma_bf16_k16, "m16n8k16.row.col.f32.bf16.bf16.f32", DEEP)
MMA(mma_tf32_k8, "m16n8k8.row.col.f32.tf32.tf32.f32", DEEP)
MMA(mma_tf32_k4, "m16n8k4.row.col.f32.tf32.tf32.f32", SHALLOW)
MMA(mma_s8_k32, "m16n8k32.row.col.s32.s8.s8.s32", DEEP)

/// The usual way to feed tensor cores, from a row-major A[16][16] and B[16][8].
KERNEL loaded_product(float2* out, const uint4* left, const uint4* right) {
  __shared__ uint4 staged[48];
  const int lane = threadIdx.x;
  staged[lane] = left[lane];
  if (lane < 16) staged[32 + lane] = right[lane];
  __syncwarp();
  unsigned a[4], b[2];
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3])
               : "r"((unsigned)__cvta_generic_to_shared(&staged[lane % 16 * 2 + lane / 16])));
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
               : "=r"(b[0]), "=r"(b[1])
               : "r"((unsigned)__cvta_generic_to_shared(&staged[32 + lane % 16])));
  float2 top = {}, bottom = {};
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 " DEEP ";"
      : "+f"(top.x), "+f"(top.y), "+f"(bottom.x), "+f"(bottom.y)
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
  out[lane] = top;
  out[32 + lane] = bottom;
}

// The rest are wrong. Each runs as one block of 64 threads, with 256 integers in `in`, and `one` equal to 1.
#define WRONG(name) KERNEL name(int* out, int* in, int one)
#define THREAD static_cast<int>(threadIdx.x)

WRONG(past_the_end) { out[THREAD] = in[THREAD + 193]; }
WRONG(before_the_start) { out[THREAD - one] = 0; }
WRONG(null_pointer) { out[THREAD] = *reinterpret_cast<int*>(one - 1); }
WRONG(misaligned_vector) { *reinterpret_cast<int4*>(out) = *reinterpret_cast<int4*>(in + 2 * one); }
WRONG(unwritten_global) { in[THREAD] = out[THREAD]; }
WRONG(trapping) {
  if (THREAD == 40) __trap();
}

WRONG(past_a_shared_array) {
  volatile __shared__ int first[64], second[64];
  second[THREAD] = 0;
  first[THREAD + one] = 0;
}

WRONG(past_dynamic_shared_memory) {
  extern __shared__ int4 staged[];
  staged[THREAD] = {};
}

WRONG(past_a_local_array) {
  volatile int own[4];
  own[THREAD / 16 + one] = 0;
}

WRONG(unwritten_local) {
  volatile int own[4];
  own[one] = 1;
  out[THREAD] = own[THREAD == 9 ? 2 : one];
}

WRONG(unwritten_shared) {
  volatile __shared__ char staged[64];
  if (THREAD != 5) staged[THREAD] = 1;
  __syncthreads();
  out[THREAD] = staged[63 - THREAD];
}

// In these races the warps happen to run in the lucky order, so the values alone would not show them.
WRONG(read_after_write) {
  volatile __shared__ int staged[64];
  staged[THREAD] = THREAD;
  __syncwarp();
  out[THREAD] = staged[THREAD % 32];
}

WRONG(global_read_after_write) {
  volatile int* cells = out;
  cells[THREAD] = THREAD;
  __syncwarp();
  cells[64 + THREAD] = cells[THREAD % 32];
}

WRONG(global_write_after_write) { out[THREAD % 32] = THREAD; }

// It is right in one block.
WRONG(block_number) { out[THREAD] = blockIdx.x; }

// Lanes read shared memory `one` words apart, where that is the last argument.
WRONG(strided) {
  volatile __shared__ int staged[32 * 32];
  staged[THREAD * one] = THREAD;
  out[THREAD] = staged[THREAD * one];
}

WRONG(write_after_read) {
  volatile __shared__ int cell;
  if (THREAD == 0) cell = 1;
  __syncthreads();
  out[THREAD] = cell;
  __syncwarp();
  if (THREAD == 63) cell = 2;
}

WRONG(write_after_write) {
  volatile __shared__ int staged[32];
  staged[THREAD % 32] = THREAD;
}

WRONG(race_within_a_warp) {
  volatile __shared__ int staged[64];
  staged[THREAD] = THREAD;
  out[THREAD] = staged[THREAD ^ 1];
}

WRONG(copy_not_waited_for) {
  if (THREAD < 32) copy_in_two_groups<1>(reinterpret_cast<int4*>(out), reinterpret_cast<int4*>(in));
}

WRONG(divergent_barrier) {
  if (THREAD % 2 == one) {
    asm volatile("bar.sync 0; // odd");
  } else {
    asm volatile("bar.sync 0; // even");
  }
}

WRONG(different_barriers) {
  if (THREAD / 32 == one) {
    asm volatile("bar.sync 0; // second");
  } else {
    asm volatile("bar.sync 0; // first");
  }
}

WRONG(outside_the_mask) { out[THREAD] = __shfl_sync(0xffff, THREAD, 0); }
