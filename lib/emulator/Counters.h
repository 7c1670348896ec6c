// What a launch did, counted exactly. The emulator predicts no times.

#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/JSON.h"

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace ridge::emulator {

/// The kind of unit that runs an instruction.
enum class Pipe : uint8_t { Integer, Float, Double, Special, Tensor, Memory, Shuffle, Control };
inline constexpr size_t kNumPipes = 8;

/// Bytes that one thread moves in one instruction; `Bulk` is a TMA copy.
enum class Width : uint8_t { B1, B2, B4, B8, B16, Bulk };
inline constexpr size_t kNumWidths = 6;

struct Counters {
  /// PTX instructions, each counted once per warp that issues it.
  uint64_t instructions = 0;
  /// The same, counted once per thread whose guard is true.
  uint64_t threadInstructions = 0;
  /// Two for a multiply-add and one for other arithmetic on floats. Includes `tensorFlops`.
  uint64_t flops = 0;
  /// Two for each multiply-add of a matrix instruction, on integers too.
  uint64_t tensorFlops = 0;
  uint64_t globalBytesLoaded = 0;
  uint64_t globalBytesStored = 0;
  /// The distinct 32-byte sectors of each warp's request, summed over requests.
  uint64_t sectorsLoaded = 0;
  uint64_t sectorsStored = 0;
  uint64_t sharedBytesLoaded = 0;
  uint64_t sharedBytesStored = 0;
  /// The extra passes that requests need because their lanes want different words of one bank.
  uint64_t bankConflicts = 0;

  std::array<uint64_t, kNumPipes> instructionsByPipe = {};
  std::array<uint64_t, kNumWidths> globalBytesLoadedByWidth = {};
  std::array<uint64_t, kNumWidths> globalBytesStoredByWidth = {};

  Counters &operator+=(const Counters &other);
};

struct LineCounters {
  /// From `.loc`. Empty, with line 0, for instructions that have none.
  std::string file;
  unsigned line = 0;
  Counters counters;
};

struct Profile {
  Counters total;
  /// The lines that ran, ordered by file and line.
  std::vector<LineCounters> lines;
};

/// The totals under snake-case keys, and the same for each line under "lines".
llvm::json::Object toJson(const Profile &profile);
/// The totals and a table of the lines, for a terminal.
std::string formatProfile(const Profile &profile);

} // namespace ridge::emulator
