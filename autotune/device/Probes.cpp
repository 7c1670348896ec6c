#include "autotune/device/Probes.h"

namespace ridge::autotune {

namespace {

template <typename T, int Bits>
struct VectorOf {
  // GCC ignores the attribute on a dependent type in an alias declaration.
  typedef T Type __attribute__((vector_size(Bits / 8)));
};

} // namespace

/// Enough independent dependency chains to fill two FMA ports with a latency of six clocks, and few
/// enough to fit in 16 vector registers.
static constexpr int kChains = 12;
static constexpr int kSteps = 8192;

/// Makes the compiler treat `value` as read and changed, at no cost.
template <typename T>
[[gnu::always_inline]] static inline void escape(T &value) {
  asm volatile("" : "+m"(value));
}

template <typename T, int Bits>
[[gnu::always_inline]] static inline double multiplyAdd() {
  using Vector = typename VectorOf<T, Bits>::Type;
  // Operands with many bits set make the processor draw as much power, and so run at the same
  // clock, as real data does.
  Vector inputs[kChains + 2];
  for (int i = 0; i < kChains + 2; ++i)
    inputs[i] = Vector{} + T(1) / T(3 + i);
  escape(inputs);

  Vector chains[kChains];
#pragma GCC unroll 12
  for (int i = 0; i < kChains; ++i)
    chains[i] = inputs[i];
  for (int step = 0; step < kSteps; ++step)
#pragma GCC unroll 12
    for (Vector &chain : chains)
      chain = chain * inputs[kChains] + inputs[kChains + 1];
#pragma GCC unroll 12
  for (int i = 0; i < kChains; ++i)
    inputs[i] = chains[i];
  escape(inputs);
  return 2.0 * kSteps * kChains * sizeof(Vector) / sizeof(T);
}

template <int Bits, bool Writes, size_t Streams>
[[gnu::always_inline]] static inline double sweep(std::byte *data, size_t bytes) {
  using Vector = typename VectorOf<uint32_t, Bits>::Type;
  auto *vectors = reinterpret_cast<volatile Vector *>(data);
  size_t length = bytes / sizeof(Vector) / Streams;
#pragma GCC unroll 4
  for (size_t i = 0; i < length; ++i) {
#pragma GCC unroll 4
    for (size_t stream = 0; stream < Streams; ++stream) {
      Vector value = vectors[stream * length + i];
      if constexpr (Writes)
        vectors[stream * length + i] = value + 1;
    }
  }
  return (Writes ? 2.0 : 1.0) * bytes;
}

#define RIDGE_DEFINE_PROBES(BITS, ATTRIBUTE)                                                       \
  ATTRIBUTE static double multiplyAddF32x##BITS() { return multiplyAdd<float, BITS>(); }           \
  ATTRIBUTE static double multiplyAddF64x##BITS() { return multiplyAdd<double, BITS>(); }          \
  template <bool Writes, size_t Streams>                                                           \
  ATTRIBUTE static double sweep##BITS(std::byte *data, size_t bytes) {                             \
    return sweep<BITS, Writes, Streams>(data, bytes);                                              \
  }                                                                                                \
  static constexpr Probes kProbes##BITS = {                                                        \
      multiplyAddF32x##BITS,                                                                       \
      multiplyAddF64x##BITS,                                                                       \
      {sweep##BITS<true, 1>, sweep##BITS<true, 4>, sweep##BITS<false, 1>, sweep##BITS<false, 4>}};

RIDGE_DEFINE_PROBES(128, )

#ifdef __x86_64__
RIDGE_DEFINE_PROBES(256, [[gnu::target("avx2,fma")]])
RIDGE_DEFINE_PROBES(512, [[gnu::target("avx512f")]])

const Probes &getProbes(int vectorBits) {
  return vectorBits == 512 ? kProbes512 : vectorBits == 256 ? kProbes256 : kProbes128;
}
#else

const Probes &getProbes(int) { return kProbes128; }
#endif

double countClocks() {
  static constexpr int kLength = 1 << 16;
  uint64_t value = 1;
  // A register operand, since some processors fold additions of constants while renaming.
  uint64_t addend = 3;
  asm volatile("" : "+r"(addend));
#pragma GCC unroll 16
  for (int i = 0; i < kLength; ++i) {
    value += addend;
    asm volatile("" : "+r"(value));
  }
  return kLength;
}

} // namespace ridge::autotune
