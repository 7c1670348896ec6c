// What the planning passes decided for each block of a kernel. The cost model reads this, so that
// it need not guess what the back end does.

#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace ridge::gpu {

/// How a load, a store or an atomic moves its tile.
struct CopySummary {
  enum class Kind : uint8_t { Registers, CpAsync, Tma };

  Kind kind = Kind::Registers;
  /// The vectors that each thread moves. For TMA, the 16-byte vectors that it is spared.
  int64_t vectors = 1, vectorBytes = 0;
  /// How many threads load each element.
  int64_t readers = 1;
  /// Those of a pipeline's prologue, if that has plain loads in place of the copy; else 0.
  int64_t prologueReaders = 0;
  /// Whether the address comes from another load of the same block.
  bool isIndirect = false;
};

/// `Async` is `wgmma` or `tcgen05.mma`, which are planned alike until the accumulator is placed.
enum class DotInstruction : uint8_t { Fma, Mma, Async };

struct DotSummary {
  DotInstruction instruction = DotInstruction::Fma;
  /// The warp tile: the part of the result that one warp computes, with the padding of a tile that
  /// is smaller than an instruction's.
  int64_t warpRows = 0, warpColumns = 0;
  /// Of one warp, and how many of them must follow one another on a tensor core.
  int64_t instructions = 0, dependentSteps = 0;
  /// Whether the instruction applies block scales, and whether a role of its own starts it.
  bool isScaled = false, hasIssuer = false;
};

/// Amounts are for one execution of the block by one program.
struct BlockSummary {
  /// By the ops of the kernel as it was before planning.
  llvm::SmallDenseMap<mlir::Operation *, CopySummary, 4> copies;
  llvm::SmallDenseMap<mlir::Operation *, DotSummary, 2> dots;
  /// The integers that each thread turns into floats. Several warps may convert the same.
  llvm::SmallDenseMap<mlir::Operation *, int64_t, 2> widenings;
  /// The depth of the software pipeline, or 1 if the block is not the body of a pipelined loop.
  int stages = 1;
  /// Whether the warps of a producer start its asynchronous copies, and not those that compute.
  bool hasProducer = false;
  /// The fewest accumulators through which the issuer passes on a sum of this block; 0 if none.
  int accumulators = 0;
  int barriers = 0;
  /// Of one warp, and how many of them must follow one another.
  int64_t shuffles = 0, dependentShuffles = 0;
  /// One warp's loads and stores of shared memory.
  int64_t sharedAccesses = 0;
  /// The registers that each thread loads from tensor memory, and stores there.
  int64_t tensorMemoryLoads = 0, tensorMemoryStores = 0;
  /// All that passes through the banks of shared memory. Bank conflicts are left out.
  int64_t sharedBytes = 0;
  /// The part of that which threads write to and read from buffers, and which `wgmma` reads. It is
  /// without asynchronous copies, and without what layout conversions and reductions exchange.
  int64_t operandBytes = 0;
};

using BlockSummaries = llvm::SmallDenseMap<mlir::Block *, BlockSummary, 2>;

/// A clone in which each op's location also points to the original op. The ops that passes derive
/// from it inherit that location, which lets `summariseBlocks` trace them back.
mlir::ModuleOp cloneWithOrigins(mlir::ModuleOp original);

/// Takes such a clone after planning and with its barriers. The keys are blocks of the original.
BlockSummaries summariseBlocks(mlir::ModuleOp planned);

} // namespace ridge::gpu
