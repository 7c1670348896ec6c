// CUDA C++ kernels whose PTX test_emulator_nvcc.py runs in the emulator.

#include <cuda/barrier>
#include <cuda_fp16.h>
#include <mma.h>

#include <cassert>
#include <cstdint>
#include <cstdio>

#define KERNEL extern "C" __global__ void

constexpr unsigned kFullMask = ~0u;

template <int Padding>
__device__ void transposeTile(const float *in, float *out, int rows, int columns) {
  __shared__ float tile[32][32 + Padding];
  int x = blockIdx.x * 32 + threadIdx.x, top = blockIdx.y * 32;
  for (int y = threadIdx.y; y < 32; y += blockDim.y)
    if (x < columns && top + y < rows)
      tile[y][threadIdx.x] = in[(top + y) * columns + x];
  __syncthreads();
  for (int y = threadIdx.y; y < 32; y += blockDim.y)
    if (top + threadIdx.x < rows && blockIdx.x * 32 + y < columns)
      out[(blockIdx.x * 32 + y) * rows + top + threadIdx.x] = tile[threadIdx.x][y];
}

KERNEL transpose(const float *in, float *out, int rows, int columns) {
  transposeTile<1>(in, out, rows, columns);
}

KERNEL transpose_unpadded(const float *in, float *out, int rows, int columns) {
  transposeTile<0>(in, out, rows, columns);
}

KERNEL warp_reduction(const int *in, int *total, int n) {
  __shared__ int partial[32];
  int sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    sum += in[i];
  for (int step = 16; step; step /= 2)
    sum += __shfl_down_sync(kFullMask, sum, step);
  if (threadIdx.x % 32 == 0)
    partial[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x >= 32)
    return;
  sum = __reduce_add_sync(kFullMask, threadIdx.x < blockDim.x / 32 ? partial[threadIdx.x] : 0);
  if (threadIdx.x == 0)
    atomicAdd(total, sum);
}

KERNEL collatz(int *steps, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  int count = 0;
  for (unsigned long long x = i + 1; x != 1; ++count)
    x = x % 2 ? 3 * x + 1 : x / 2;
  __syncthreads();
  steps[i] = count;
}

KERNEL histogram(const unsigned char *in, unsigned *counts, int n) {
  extern __shared__ unsigned bins[];
  for (int i = threadIdx.x; i < 256; i += blockDim.x)
    bins[i] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    atomicAdd(&bins[in[i]], 1);
  __syncthreads();
  for (int i = threadIdx.x; i < 256; i += blockDim.x)
    atomicAdd(&counts[i], bins[i]);
}

KERNEL warp_exchanges(const int *in, int *out) {
  int x = in[threadIdx.x];
  int results[] = {__shfl_up_sync(kFullMask, x, 3, 8),
                   __shfl_down_sync(kFullMask, x, 3, 16),
                   __shfl_xor_sync(kFullMask, x, 5),
                   __shfl_sync(kFullMask, x, 2, 4),
                   int(__ballot_sync(kFullMask, x > 2)),
                   __any_sync(kFullMask, x > 6),
                   __all_sync(kFullMask, x > 0),
                   int(__match_any_sync(kFullMask, x)),
                   __reduce_max_sync(threadIdx.x < 16 ? 0xFFFF : 0xFFFF0000, x - int(threadIdx.x)),
                   __syncthreads_count(x > 2)};
  for (int r = 0; r < 10; ++r)
    out[r * 32 + threadIdx.x] = results[r];
}

__device__ __noinline__ int fibonacci(int n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}
__device__ __noinline__ int cube(int n) { return n * n * n; }
__device__ __noinline__ void reverse(int *values, int n) {
  for (int i = 0; i < n / 2; ++i) {
    int first = values[i];
    values[i] = values[n - 1 - i];
    values[n - 1 - i] = first;
  }
}
__device__ int (*functions[])(int) = {fibonacci, cube};
__constant__ int kPrimes[] = {2, 3, 5, 7, 11, 13, 17, 19};

KERNEL calls(int *out) {
  int values[8];
  for (int i = 0; i < 8; ++i)
    values[i] = kPrimes[i];
  reverse(values, threadIdx.x % 8 + 1);
  out[threadIdx.x] = functions[threadIdx.x % 2](threadIdx.x % 11) + 1000 * values[threadIdx.x % 3];
}

KERNEL bit_tricks(const unsigned *xs, const unsigned *ys, unsigned *out) {
  unsigned x = xs[threadIdx.x], y = ys[threadIdx.x];
  unsigned long long both = (unsigned long long)x << 32 | y;
  unsigned results[] = {__brev(x),
                        unsigned(__clz(x >> y % 32)),
                        unsigned(__popcll(both)),
                        unsigned(__ffs(x << y % 32)),
                        __byte_perm(x, y, 0x5027),
                        __funnelshift_l(x, y, y),
                        __funnelshift_rc(x, y, y % 64),
                        __umulhi(x, y),
                        unsigned(__mulhi(x, y)),
                        unsigned(__mul24(x, y)),
                        __sad(x, y, 1),
                        unsigned(__dp4a(int(x), int(y), 1)),
                        unsigned(__umul64hi(both, both) >> 16),
                        unsigned(((unsigned __int128)both * x + both * both) >> 64)};
  for (int r = 0; r < 14; ++r)
    out[r * blockDim.x + threadIdx.x] = results[r];
}

template <typename T>
__device__ void takeRemainder(const T *xs, const T *ys, T *out) {
  out[threadIdx.x] = xs[threadIdx.x] % ys[threadIdx.x];
}

KERNEL remainder_uint32(const uint32_t *x, const uint32_t *y, uint32_t *out) {
  takeRemainder(x, y, out);
}
KERNEL remainder_int64(const int64_t *x, const int64_t *y, int64_t *out) {
  takeRemainder(x, y, out);
}
KERNEL remainder_uint64(const uint64_t *x, const uint64_t *y, uint64_t *out) {
  takeRemainder(x, y, out);
}

KERNEL roundings(const float *xs, const float *ys, float *out) {
  float x = xs[threadIdx.x], y = ys[threadIdx.x];
  int big = __float_as_int(x);
  float results[] = {__fadd_rd(x, y),
                     __fadd_ru(x, y),
                     __fmul_rd(x, y),
                     __fmul_ru(x, y),
                     __fdiv_rd(x, y),
                     __fdiv_ru(x, y),
                     __int2float_rd(big),
                     __int2float_ru(big),
                     __half2float(__float2half_rd(x)),
                     __half2float(__float2half_ru(x))};
  for (int r = 0; r < 10; ++r)
    out[r * blockDim.x + threadIdx.x] = results[r];
}

template <typename T>
__device__ void evaluateLibrary(const T *xs, T *out) {
  T x = xs[threadIdx.x];
  T results[] = {tan(x * T(1 << 30)),
                 atan2(x, T(2)),
                 asin(x / 32),
                 tanh(x),
                 pow(x, T(1.5)),
                 log1p(x),
                 expm1(x),
                 cbrt(x),
                 lgamma(x + 3),
                 fmod(x, T(0.75)),
                 round(x),
                 T(1) / x,
                 sqrt(x),
                 ceil(x)};
  for (int r = 0; r < 14; ++r)
    out[r * blockDim.x + threadIdx.x] = results[r];
}

KERNEL library_f32(const float *xs, float *out) { evaluateLibrary(xs, out); }
KERNEL library_f64(const double *xs, double *out) { evaluateLibrary(xs, out); }

KERNEL pairs(const __half2 *xs, const __half2 *ys, __half2 *out) {
  __half2 x = xs[threadIdx.x], y = ys[threadIdx.x];
  __half2 results[] = {__hfma2(x, y, x), __hfma2_relu(x, y, x), __hadd2_sat(x, y),
                       __hmax2(x, y),    __hlt2(x, y),          __hneg2(__habs2(x))};
  for (int r = 0; r < 6; ++r)
    out[r * blockDim.x + threadIdx.x] = results[r];
}

/// The first warp copies tiles in, and the second doubles them, through a buffer that both reuse.
KERNEL producer_consumer(const float *in, float *out, int numTiles) {
  __shared__ float tile[32];
  using Barrier = cuda::barrier<cuda::thread_scope_block>;
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ Barrier full, empty;
  if (threadIdx.x == 0) {
    init(&full, 64);
    init(&empty, 64);
  }
  __syncthreads();
  int lane = threadIdx.x % 32;
  for (int t = 0; t < numTiles; ++t) {
    if (threadIdx.x < 32) {
      empty.arrive_and_wait();
      cuda::memcpy_async(&tile[lane], &in[t * 32 + lane], cuda::aligned_size_t<4>(4), full);
      (void)full.arrive();
    } else {
      (void)empty.arrive();
      full.arrive_and_wait();
      out[t * 32 + lane] = 2 * tile[31 - lane];
    }
  }
}

/// c = a @ b + 2c, with b column-major.
template <int M, int N, typename Operand, typename Sum>
__device__ void multiplyTile(const Operand *a, const Operand *b, Sum *c) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, M, N, 16, Operand, row_major> left;
  fragment<matrix_b, M, N, 16, Operand, col_major> right;
  fragment<accumulator, M, N, 16, Sum> sum;
  load_matrix_sync(sum, c, N, mem_row_major);
  for (int i = 0; i < sum.num_elements; ++i)
    sum.x[i] += sum.x[i];
  for (int k = 0; k < 32; k += 16) {
    load_matrix_sync(left, a + k, 32);
    load_matrix_sync(right, b + k, 32);
    mma_sync(sum, left, right, sum);
  }
  store_matrix_sync(c, sum, N, mem_row_major);
}

KERNEL wmma_f32(const __half *a, const __half *b, float *c) { multiplyTile<16, 16>(a, b, c); }
KERNEL wmma_f16(const __half *a, const __half *b, __half *c) { multiplyTile<8, 32>(a, b, c); }
KERNEL wmma_s32(const signed char *a, const signed char *b, int *c) {
  multiplyTile<32, 8>(a, b, c);
}

KERNEL speak(int limit) {
  printf("%s %d: %5.2f %#llx%%\n", "thread", threadIdx.x, threadIdx.x / 4.0, 1ull << 40);
  assert(threadIdx.x < limit);
}
