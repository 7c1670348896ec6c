#pragma once

#include "llvm/ADT/StringRef.h"

#include <array>
#include <cstdint>

namespace ridge::autotune {

/// A kind of arithmetic that has its own peak rate. Dots are charged to the pipe of their operand
/// type; a device that lacks that pipe runs them on an ordinary one.
enum class Pipe : uint8_t {
  TensorF16,
  /// f16 operands with an f16 accumulator, which some cards run twice as fast.
  TensorF16Acc16,
  TensorBF16,
  TensorTF32,
  TensorF8,
  /// Both operands in 4-bit floats, with block scales.
  TensorF4,
  TensorI8,
  TensorF64,
  F32,
  F64,
  /// Exponentials, logarithms, roots, reciprocals and trigonometry.
  Special,
  /// Integer arithmetic, comparisons, selections and conversions. These are not FLOPs.
  Integer,
};

inline constexpr std::array kAllPipes = {Pipe::TensorF16,  Pipe::TensorF16Acc16, Pipe::TensorBF16,
                                         Pipe::TensorTF32, Pipe::TensorF8,       Pipe::TensorF4,
                                         Pipe::TensorI8,   Pipe::TensorF64,      Pipe::F32,
                                         Pipe::F64,        Pipe::Special,        Pipe::Integer};

inline bool isTensor(Pipe pipe) { return pipe < Pipe::F32; }

/// The spelling in device files and reports: "tensor_fp16", "fp32", "special".
llvm::StringRef toString(Pipe pipe);

/// One value for each pipe.
template <typename T>
class PerPipe {
public:
  T &operator[](Pipe pipe) { return values[static_cast<size_t>(pipe)]; }
  const T &operator[](Pipe pipe) const { return values[static_cast<size_t>(pipe)]; }

private:
  std::array<T, kAllPipes.size()> values = {};
};

} // namespace ridge::autotune
