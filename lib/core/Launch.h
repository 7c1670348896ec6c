#pragma once

#include "llvm/ADT/ArrayRef.h"

#include <array>
#include <cstdint>
#include <string>

namespace ridge {

struct Inspection;

using ProgramId = std::array<int32_t, 3>;

/// "program (4, 1, 0)"
inline std::string describeProgram(ProgramId id) {
  return "program (" + std::to_string(id[0]) + ", " + std::to_string(id[1]) + ", " +
         std::to_string(id[2]) + ")";
}

/// How many programs run along each axis.
struct Grid {
  std::array<int32_t, 3> size = {1, 1, 1};

  int64_t numPrograms() const { return int64_t{size[0]} * size[1] * size[2]; }

  /// The ids of the `index`-th program; axis 0 varies fastest.
  ProgramId programId(int64_t index) const {
    return {static_cast<int32_t>(index % size[0]), static_cast<int32_t>(index / size[0] % size[1]),
            static_cast<int32_t>(index / size[0] / size[1])};
  }
};

/// The value of one `KernelParameter`.
struct Argument {
  /// An address, or a scalar's bit pattern in the low bits.
  uint64_t bits = 0;
  /// For a pointer, the addresses [begin, end) that may be reached through it. Devices that check
  /// accesses trap any outside it.
  uint64_t begin = 0;
  uint64_t end = 0;

  static Argument ofBuffer(uint64_t address, uint64_t bytes) {
    return {address, address, address + bytes};
  }
};

struct Launch {
  Grid grid;
  llvm::ArrayRef<Argument> arguments;
  /// The `CUstream` to launch on; other devices ignore it.
  void *stream = nullptr;
  /// What else the reference interpreter or the emulator is to look for; other devices ignore it.
  const Inspection *inspection = nullptr;
};

} // namespace ridge
