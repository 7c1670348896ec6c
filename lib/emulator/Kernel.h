// An entry and the functions it calls, decoded once so that running them looks nothing up.

#pragma once

#include "lib/emulator/Counters.h"
#include "lib/emulator/Lanes.h"
#include "lib/emulator/ptx/Syntax.h"

#include "llvm/ADT/FunctionExtras.h"

namespace ridge::emulator {

class Warp;

/// An index into a kernel's code.
using Pc = uint32_t;
using Dim3 = std::array<uint32_t, 3>;

inline uint64_t volumeOf(Dim3 size) { return uint64_t{size[0]} * size[1] * size[2]; }
/// The `index`-th point in a box; axis 0 varies fastest.
inline Dim3 pointIn(Dim3 size, uint64_t index) {
  return {static_cast<uint32_t>(index % size[0]), static_cast<uint32_t>(index / size[0] % size[1]),
          static_cast<uint32_t>(index / size[0] / size[1])};
}

/// Carries an instruction out for some lanes, of which there is at least one.
using Action = llvm::unique_function<void(Warp &, LaneMask) const>;

/// How an instruction's results relate to its sources, for the checks that follow values.
enum class Flow : uint8_t {
  Opaque,
  Move,       ///< the same bits, perhaps packed or unpacked
  Choice,     ///< one of the sources that are not predicates
  Sum,        ///< a pointer among the sources stays a pointer to the same buffer
  Difference, ///< the first source minus the second
  Wgmma,      ///< written some time before the matching wait
};

/// The part that an instruction plays in synchronising blocks.
enum class Sync : uint8_t { None, VolatileLoad, Atomic, Fence };

struct Predicate {
  Row row = 0;
  bool isNegated = false;
};

struct Instruction {
  Action run;
  std::optional<Predicate> guard;
  Flow flow = Flow::Opaque;
  Sync sync = Sync::None;
  /// Of an atomic or a fence.
  bool releases = false, acquires = false;
  Pipe pipe = Pipe::Integer;
  /// Of its accesses to global memory.
  Width width = Width::B4;
  uint32_t flopsPerLane = 0;
  /// The kernel parameter that it loads whole.
  std::optional<unsigned> parameter;
  llvm::SmallVector<Row, 2> results;
  llvm::SmallVector<Row, 4> sources;
  const ptx::Statement *statement = nullptr;
};

/// A parameter or result of a call.
struct Slot {
  /// Holds the value, or with `isInMemory` its local address.
  Row row = 0;
  unsigned bytes = 0;
  bool isInMemory = false;
};

struct Function {
  Pc entry = 0;
  std::vector<Slot> parameters, results;
  /// Each call gets this much of its thread's local memory.
  uint64_t frameBytes = 0;
  unsigned frameAlignment = 16;
  /// The rows that hold the addresses of local variables, and their offsets in the frame.
  std::vector<std::pair<Row, uint64_t>> locals;
  /// The rows that a recursive call has to save.
  std::vector<Row> registers;
};

/// Where a thread is in its launch.
struct ThreadPlace {
  Dim3 gridSize, blockSize, blockId;
  unsigned thread = 0;
  uint64_t dynamicSharedBytes = 0;
  Dim3 clusterSize = {1, 1, 1};
  unsigned rank = 0;

  Dim3 threadId() const { return pointIn(blockSize, thread); }
  unsigned numWarps() const { return llvm::divideCeil(volumeOf(blockSize), kWarpSize); }
  Dim3 clusterId() const { return inClusters(blockId); }
  Dim3 numClusters() const { return inClusters(gridSize); }
  Dim3 inClusters(Dim3 blocks) const {
    return {blocks[0] / clusterSize[0], blocks[1] / clusterSize[1], blocks[2] / clusterSize[2]};
  }
  void moveTo(Dim3 cluster, unsigned rankThere) {
    blockId = pointIn(clusterSize, rank = rankThere);
    for (unsigned axis = 0; axis < 3; ++axis)
      blockId[axis] += cluster[axis] * clusterSize[axis];
  }
};

using SpecialRegister = uint64_t (*)(const ThreadPlace &);

/// Shared addresses start here, as on sm_90, so that a null or absolute address is caught.
inline constexpr uint32_t kSharedBase = 1024;
/// As on the hardware, the upper bits of a shared address are the rank of its block in the cluster.
inline constexpr unsigned kRankShift = 24;
/// The `.param` address of a kernel's first parameter. Lower ones are in a call's frame.
inline constexpr uint32_t kParameterBase = 1 << 24;
inline constexpr uint64_t kMaxLocalBytes = 512 * 1024;
/// The address of a file's first function; the others follow it one apart.
inline constexpr uint64_t kFunctionBase = uint64_t{0xF0} << 56;

struct Kernel {
  struct Parameter {
    llvm::StringRef name;
    uint64_t offset = 0, bytes = 0;
  };

  const ptx::File *file = nullptr;
  const ptx::Function *syntax = nullptr;
  std::vector<Instruction> code;
  /// By index in the file; only those that the entry can reach are present.
  std::map<unsigned, Function> functions;
  unsigned entryIndex = 0;

  std::vector<Parameter> parameters;
  uint64_t parameterBytes = 0;
  /// Includes the padding that aligns dynamic shared memory, which follows.
  uint64_t staticSharedBytes = 0;

  Row numRows = 0;
  std::vector<std::pair<Row, uint64_t>> constants;
  /// The addresses of shared variables in the block of rank 0.
  std::vector<std::pair<Row, uint64_t>> sharedAddresses;
  std::vector<std::pair<Row, SpecialRegister>> specialRegisters;
  bool usesWgmma = false;
};

} // namespace ridge::emulator
