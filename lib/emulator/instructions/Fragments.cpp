#include "lib/emulator/instructions/Fragments.h"

#include <cmath>
#include <mutex>

namespace ridge::emulator {

MatrixShape MatrixShape::take(Decoder &decoder) {
  MatrixShape shape;
  auto parse = [&](llvm::StringRef text) {
    return text.consume_front("m") && !text.consumeInteger(10, shape.m) &&
           text.consume_front("n") && !text.consumeInteger(10, shape.n) &&
           text.consume_front("k") && !text.consumeInteger(10, shape.k) && text.empty();
  };
  if (decoder.takeIf(parse).empty())
    decoder.reject("expected a shape such as .m16n8k16");
  return shape;
}

static llvm::ArrayRef<float> tabulate(const Type &type) {
  static std::mutex mutex;
  static llvm::StringMap<std::vector<float>> tables;
  std::lock_guard lock(mutex);
  std::vector<float> &table = tables[type.name];
  for (uint64_t bits = table.size(); bits >> type.bits == 0; ++bits)
    table.push_back(type.isFloat() ? type.format->decode(bits)
                                   : static_cast<int64_t>(type.extend(bits)));
  return table;
}

MatrixElement::MatrixElement(Type type) : type(type) {
  if (type.bits <= 16)
    values = tabulate(type);
}

Fragment Fragment::takeSource(Decoder &decoder, Type type, unsigned numElements) {
  MatrixElement element(type);
  return {element,
          decoder.sources(numElements / kWarpSize / element.perRegister(), element.registerBits())};
}

Fragment Fragment::takeResult(Decoder &decoder, Type type, unsigned numElements) {
  MatrixElement element(type);
  return {element,
          decoder.results(numElements / kWarpSize / element.perRegister(), element.registerBits())};
}

void MatrixElement::padToByte() {
  static const std::vector<float> padded = [&] {
    std::vector<float> table(1 << CHAR_BIT);
    for (auto [byte, value] : llvm::enumerate(table))
      value = read<float>(byte >> 2);
    return table;
  }();
  values = padded;
  type.bits = CHAR_BIT;
}

unsigned takeScaleBlockSize(Decoder &decoder, unsigned depth) {
  if (decoder.take("block16") || (depth == 64 && decoder.take("scale_vec::4X")))
    return 16;
  decoder.takeAny({"block32", depth == 64 ? "scale_vec::2X" : "scale_vec::1X"});
  return 32;
}

float readScale(uint8_t bits, bool isPowerOfTwo) {
  if (!isPowerOfTwo)
    return kE4M3.decode(bits & kE4M3.canonicalNan());
  return bits == 0xFF ? NAN : std::ldexp(1.0F, bits - 127);
}

/// Reads a register that holds eight lines of a matrix, each a run along k that four lanes share.
template <typename T>
static void readLines(const LaneValues &bits, const MatrixElement &element, unsigned lineStride,
                      unsigned kStride, T *first) {
  unsigned count = element.perRegister(), width = element.type.bits;
  for (unsigned j = 0; j < count; ++j)
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      first[lane / 4 * lineStride + (lane % 4 * count + j) * kStride] =
          element.read<T>(bits[lane] >> j * width);
}

template <typename T>
void readA(const Warp &warp, const Fragment &fragment, MatrixShape shape, T *a) {
  unsigned halves = shape.m / 8, run = 4 * fragment.element.perRegister();
  for (auto [r, row] : llvm::enumerate(fragment.rows))
    readLines(warp[row], fragment.element, shape.k, 1,
              a + r % halves * 8 * shape.k + r / halves * run);
}

template <typename T>
void readB(const Warp &warp, const Fragment &fragment, MatrixShape shape, T *b) {
  unsigned run = 4 * fragment.element.perRegister();
  for (auto [r, row] : llvm::enumerate(fragment.rows))
    readLines(warp[row], fragment.element, 1, shape.n, b + r * run * shape.n);
}

template <typename T>
void multiply(const T *a, const T *b, MatrixShape shape, T *product) {
  // Every shape is a multiple of this tile, which fits in the host's vector registers.
  constexpr unsigned kRows = 4, kColumns = 8;
  for (size_t top = 0; top < shape.m; top += kRows) {
    for (size_t left = 0; left < shape.n; left += kColumns) {
      T sums[kRows][kColumns] = {};
      for (size_t k = 0; k < shape.k; ++k)
        for (size_t i = 0; i < kRows; ++i)
          for (size_t j = 0; j < kColumns; ++j)
            sums[i][j] += a[(top + i) * shape.k + k] * b[k * shape.n + left + j];
      for (size_t i = 0; i < kRows; ++i)
        std::copy_n(sums[i], kColumns, product + (top + i) * shape.n + left);
    }
  }
}

/// Where element `i` of a lane's share of the accumulator lies in the product.
static size_t locateSum(MatrixShape shape, unsigned i, unsigned lane) {
  return (i / 2 % 2 * 8 + lane / 4) * shape.n + i / 4 * 8 + lane % 4 * 2 + i % 2;
}

void readSums(const Warp &warp, const Fragment &fragment, MatrixShape shape, float *sums) {
  for (auto [i, row] : llvm::enumerate(fragment.rows))
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      sums[locateSum(shape, i, lane)] =
          std::bit_cast<float>(static_cast<uint32_t>(warp[row][lane]));
}

/// Calls `combine(addend's bits, term)` for each element of the accumulator.
template <typename T, typename Combine>
static void combineElements(Warp &warp, const T *product, MatrixShape shape, const Fragment *addend,
                            const Fragment &result, Combine combine) {
  static constexpr LaneValues kZeros = {};
  // The result may be in the addend's registers, in any order.
  llvm::SmallVector<LaneValues, 4> sums(result.rows.size());
  unsigned perResult = result.element.perRegister();
  unsigned perAddend = addend ? addend->element.perRegister() : 1;
  for (unsigned i = 0; i < shape.m * shape.n / kWarpSize; ++i) {
    const LaneValues &old = addend ? warp[addend->rows[i / perAddend]] : kZeros;
    LaneValues &sum = sums[i / perResult];
    unsigned from = i % perAddend * 16, to = i % perResult * 16;
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      sum[lane] |= uint64_t{combine(old[lane] >> from, product[locateSum(shape, i, lane)])} << to;
  }
  for (auto [row, sum] : llvm::zip_equal(result.rows, sums))
    warp[row] = sum;
}

template <typename T>
void accumulate(Warp &warp, const T *product, MatrixShape shape, const Fragment *addend,
                const Fragment &result, bool saturates) {
  const FloatFormat *to = result.element.type.format;
  const FloatFormat *from = addend ? addend->element.type.format : to;
  auto apply = [&](auto combine) {
    combineElements(warp, product, shape, addend, result, combine);
  };
  if (from == &kSingle && to == &kSingle)
    apply([](uint32_t old, float term) {
      return std::bit_cast<uint32_t>(std::bit_cast<float>(old) + term);
    });
  else if (to)
    apply([&](uint64_t old, T term) { return to->encode(from->decode(old) + term); });
  else
    apply([&](int32_t old, T term) -> uint32_t {
      int64_t sum = old + static_cast<int64_t>(term);
      return saturates ? std::clamp<int64_t>(sum, INT32_MIN, INT32_MAX) : sum;
    });
}

template void readA(const Warp &, const Fragment &, MatrixShape, float *);
template void readA(const Warp &, const Fragment &, MatrixShape, double *);
template void readB(const Warp &, const Fragment &, MatrixShape, float *);
template void readB(const Warp &, const Fragment &, MatrixShape, double *);
template void multiply(const float *, const float *, MatrixShape, float *);
template void multiply(const double *, const double *, MatrixShape, double *);
template void accumulate(Warp &, const float *, MatrixShape, const Fragment *, const Fragment &,
                         bool);
template void accumulate(Warp &, const double *, MatrixShape, const Fragment *, const Fragment &,
                         bool);

} // namespace ridge::emulator
