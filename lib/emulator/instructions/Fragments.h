// How `mma` and `wgmma` spread matrices over the registers of a warp.
//
// Lane `4g + t` holds parts of rows `g` and `g + 8` of A and of the accumulator, and of column `g`
// of B. With `e` elements in a register, element `j` of register `r` is
//
//   A, 16 rows     row g + 8 (r % 2)   k = 4e (r / 2) + te + j
//   A, 8 rows      row g               k = 4e r + te + j
//   B              column g            k = 4e r + te + j
//
// and element `i` of the accumulator is in row `g + 8 (i / 2 % 2)`, column `8 (i / 4) + 2t + i %
// 2`.

#pragma once

#include "lib/emulator/decode/Decoder.h"
#include "lib/emulator/machine/Warp.h"

namespace ridge::emulator {

/// A product as one warp sees it.
struct MatrixShape {
  unsigned m = 0, n = 0, k = 0;

  /// Takes `.m16n8k16` or the like.
  static MatrixShape take(Decoder &decoder);
};

/// The type of a matrix operand. Its values are exact in `double`, and all but f64's in `float`.
class MatrixElement {
public:
  explicit MatrixElement(Type type);

  /// Makes this `e2m1` a byte, with two bits of padding on either side.
  void padToByte();

  unsigned registerBits() const { return std::max(type.bits, 32u); }
  unsigned perRegister() const { return registerBits() / type.bits; }

  /// Ignores the bits above the element.
  template <typename T>
  T read(uint64_t bits) const {
    if (!values.empty())
      return values[bits & (values.size() - 1)];
    if (type.bits == 64)
      return std::bit_cast<double>(bits);
    // Tensor cores drop the low bits of a tf32 operand without rounding.
    return std::bit_cast<float>(
        static_cast<uint32_t>(bits >> kTensorFloatShift << kTensorFloatShift));
  }

  Type type;

private:
  /// Every value of a type of at most 16 bits.
  llvm::ArrayRef<float> values;
};

struct Fragment {
  MatrixElement element;
  Rows rows;

  /// Takes the registers that hold a lane's share of `numElements`.
  static Fragment takeSource(Decoder &decoder, Type type, unsigned numElements);
  static Fragment takeResult(Decoder &decoder, Type type, unsigned numElements);
};

/// Of a block-scaled product that is `depth` deep, how many elements along k share a scale.
unsigned takeScaleBlockSize(Decoder &decoder, unsigned depth);
/// A scale is a power of two in `ue8m0`, or else a `ue4m3`.
float readScale(uint8_t bits, bool isPowerOfTwo);

/// All matrices are row-major: A is m by k, B is k by n and the product is m by n.
template <typename T>
void readA(const Warp &warp, const Fragment &fragment, MatrixShape shape, T *a);
template <typename T>
void readB(const Warp &warp, const Fragment &fragment, MatrixShape shape, T *b);
template <typename T>
void multiply(const T *a, const T *b, MatrixShape shape, T *product);

/// Reads an accumulator of fp32.
void readSums(const Warp &warp, const Fragment &fragment, MatrixShape shape, float *sums);

/// Sets `result` to the product plus `addend`, if there is one.
template <typename T>
void accumulate(Warp &warp, const T *product, MatrixShape shape, const Fragment *addend,
                const Fragment &result, bool saturates);

} // namespace ridge::emulator
