// The lowering for NVIDIA's GPUs: TargetInstructions as NVVM ops and inline PTX.

#pragma once

#include "lib/core/TensorMapRecipe.h"
#include "lib/gpu/lowering/KernelLowering.h"
#include "lib/gpu/nvidia/InstructionKind.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace ridge::gpu {

/// Ends inline assembly in which each thread acts for itself, and not for the whole program. The
/// emulator's checks of tile programs pass over it.
inline constexpr char kPerThreadComment[] = " // per thread";

/// A late map has several copies in the program's slot. They are used in rotation, so that none is
/// rewritten while TMA may still read it.
struct LateMap {
  /// The number of its first copy in the slot.
  int64_t first = 0;
  int64_t numCopies = 1;
  /// The addresses of local variables: the current copy, and 1 if a copy by TMA has used that.
  mlir::Value current, isUsed;
};

/// The maps of a kernel that uses TMA.
struct TensorMaps {
  /// For those that are known at launch: whether the arguments allow them all.
  mlir::Value exist;
  llvm::MapVector<TensorMapAttr, mlir::Value> addresses;
  llvm::MapVector<TensorMapAttr, LateMap> late;
  /// The program's slot in the module's pool and the lock on it, if it makes any map itself. Only
  /// the first warp of a role may use such a map.
  mlir::Value slot, lock;
};

/// The addresses of two local variables, which LLVM moves to registers.
struct RingCursor {
  mlir::Value stage, parity;
};

/// A producer's part in the rounds of its cluster.
struct ClusterState {
  ClusterJoinOp join;
  /// The addresses of local variables: a bit for each other program that has not left, and the
  /// number of rounds so far.
  mlir::Value peers, round;
  /// How many ops have taken a tag for their messages.
  int numLoads = 0;
};

/// Both are null unless the blocks work in pairs. The second is the address of a local variable.
struct PairState {
  mlir::Value mbarriers, numDots;
};

class NvidiaLowering final : public KernelLowering {
public:
  NvidiaLowering(mlir::func::FuncOp kernel, mlir::LLVM::LLVMFuncOp function,
                 const CompileOptions &options);

  Value programId(unsigned axis) override;
  Value numPrograms(unsigned axis) override;
  void barrier() override;
  Value shuffleWord(Value word, Value lane, ShuffleKind kind) override;
  Value permuteBytes(Value first, Value second, unsigned selector) override;
  Value advanceWide(Value pointer, Value count, int64_t bytes) override;
  Value computeMath(mlir::Operation *op, ValueRange operands) override;
  Registers convertFloat8(mlir::Operation *op) override;
  Registers widenFloat8(Value tile) override;
  Registers loadGlobal(LoadOp op, Value address, Value predicate,
                       llvm::ArrayRef<Value> otherwise) override;
  void storeGlobal(StoreOp op, Value address, Value predicate,
                   llvm::ArrayRef<Value> elements) override;
  Registers loadMatrices(Value address, unsigned count, bool isTransposed) override;
  void storeMatrices(Value address, llvm::ArrayRef<Value> words, bool isTransposed) override;
  void fenceSharedWrite(mlir::Operation *writer, ValueRange buffers) override;
  bool lowerTargetOp(mlir::Operation *op) override;

  /// Inline PTX, with LLVM's `$n` operands and constraints.
  Registers ptx(const llvm::Twine &text, llvm::StringRef constraints, mlir::TypeRange results,
                ValueRange operands, InstructionKind kind = InstructionKind::Other);
  /// Calls `llvm.nvvm.<name>`, whose result has the type of its first operand.
  Value intrinsic(llvm::StringRef name, ValueRange operands);
  void label(mlir::Operation *op, InstructionKind kind);
  /// Records on the module that the code needs at least this `.version` of PTX, times ten, and
  /// whether it needs a `.target` such as `sm_90a`, which later cards cannot run.
  void requirePtx(int version, bool isArchSpecific = false);

  TensorMaps tensorMaps;
  ClusterState cluster;
  PairState pair;
  /// The role that is being lowered, if any, and its place in each ring by the ring's mbarriers.
  RoleOp role;
  llvm::DenseMap<Value, RingCursor> cursors;
  /// The address of a local variable that counts the groups of `tcgen05.mma` so far.
  Value numCommits;
};

/// The constraint for a register that holds `type` in inline PTX.
char getConstraint(mlir::Type type);
/// `{$first, $first+1, ...}`.
std::string formatOperandList(unsigned first, unsigned count);
/// The name in PTX of the elements of `type`, which are 8-bit floats.
llvm::StringRef getFloat8Name(mlir::Type type);

// TensorMaps.cpp
/// Goes at the start of a kernel, and sets `b.tensorMaps`.
void obtainTensorMaps(NvidiaLowering &b, mlir::func::FuncOp kernel,
                      mlir::LLVM::LLVMFuncOp function);
/// All of a map that is known at launch, and the box of a late one.
TensorMapRecipe getRecipe(TensorMapAttr map);
/// The address of a map for a copy that may start now. All threads of the role run it.
mlir::Value useTensorMap(NvidiaLowering &b, TensorMapAttr map);
void lower(NvidiaLowering &b, HasTensorMapsOp op);

// MapPool.cpp
/// Takes a slot with room for the late maps, and makes `maps` there.
void makeTensorMaps(NvidiaLowering &b, mlir::func::FuncOp kernel, mlir::LLVM::LLVMFuncOp function,
                    llvm::ArrayRef<TensorMapAttr> maps);
bool isInPool(NvidiaLowering &b, TensorMapAttr map);
mlir::Value locateLateMap(NvidiaLowering &b, const LateMap &map);
/// Lets a role use the maps that another's first warp has made.
void acquireTensorMaps(NvidiaLowering &b);
/// Goes at the end of the kernel, and of each role that helps.
void releaseTensorMaps(NvidiaLowering &b);
void lower(NvidiaLowering &b, MakeTensorMapOp op);

// Tma.cpp
/// The address of a buffer in shared memory, or of the place `bytes` into it.
mlir::Value locateBuffer(NvidiaLowering &b, mlir::Value buffer, mlir::Value bytes = nullptr);
mlir::Value getMbarrier(NvidiaLowering &b, mlir::Value mbarriers, mlir::Value stage);
void waitForPhase(NvidiaLowering &b, mlir::Value mbarrier, mlir::Value parity);
void waitForPhase(NvidiaLowering &b, mlir::Value mbarriers, mlir::Value stage, mlir::Value parity);
mlir::Value isFirstWarp(NvidiaLowering &b);
/// Runs `body` in one elected thread of the first warp. ptxas knows that an elected thread is
/// alone, and so keeps its operands in uniform registers.
void inOneThread(NvidiaLowering &b, mlir::Value condition, llvm::function_ref<void()> body);
void lower(NvidiaLowering &b, MbarrierInitOp op);
void lower(NvidiaLowering &b, MbarrierInvalOp op);
void lower(NvidiaLowering &b, MbarrierWaitOp op);
/// Puts a role at the start of each ring that it waits on.
void startRings(NvidiaLowering &b, RoleOp role);
void lower(NvidiaLowering &b, RingWaitOp op);
void lower(NvidiaLowering &b, MbarrierArriveOp op);
void lower(NvidiaLowering &b, AsyncArriveOp op);
void lower(NvidiaLowering &b, FallbackArriveOp op);
void lower(NvidiaLowering &b, TmaLoadOp op);
void lower(NvidiaLowering &b, TmaGatherOp op);
void lower(NvidiaLowering &b, TmaStoreOp op);
void lower(NvidiaLowering &b, TmaStoreWaitOp op);

// Clusters.cpp
void lower(NvidiaLowering &b, ClusterJoinOp op);
void lower(NvidiaLowering &b, ClusterLeaveOp op);
/// Sets up mbarriers of one arrival, and waits until all blocks of the cluster have.
void initialiseForCluster(NvidiaLowering &b, mlir::ValueRange mbarriers);
mlir::Value getRank(NvidiaLowering &b);
/// This program's bit in a mask of its cluster.
mlir::Value getRankBit(NvidiaLowering &b);
/// For each memdesc, the mask of the other programs that want its tile too. A whole warp runs it.
Registers findSharers(NvidiaLowering &b, TmaLoadOp op);

// Pairs.cpp
void lower(NvidiaLowering &b, PairJoinOp op);
/// Runs `issue` in one thread: in a pair, of the first block, once both blocks have come this far.
void inLeader(NvidiaLowering &b, llvm::function_ref<void()> issue);
/// In a pair, one warp of each block waits for the other's. It can do so only once.
void meetOtherBlock(NvidiaLowering &b);

// Roles.cpp
void lower(NvidiaLowering &b, RoleOp op);
void lower(NvidiaLowering &b, TakeTurnOp op);
void lower(NvidiaLowering &b, PassTurnOp op);

// FallbackCopies.cpp
void lower(NvidiaLowering &b, FallbackLoadOp op);
void lower(NvidiaLowering &b, FallbackStoreOp op);

// GlobalAccesses.cpp
void lower(NvidiaLowering &b, AsyncCopyOp op);
void lower(NvidiaLowering &b, AsyncWaitOp op);

// Atomics.cpp
void lower(NvidiaLowering &b, AtomicRMWOp op);
void lower(NvidiaLowering &b, AtomicCASOp op);

// Mma.cpp
void lower(NvidiaLowering &b, MmaOp op);

// Wgmma.cpp
void lower(NvidiaLowering &b, AsyncDotOp op);
void lower(NvidiaLowering &b, DotWaitOp op);

// Tcgen05.cpp
void lower(NvidiaLowering &b, TmemAllocOp op);
void lower(NvidiaLowering &b, TmemFreeOp op);
void lower(NvidiaLowering &b, TmemStoreOp op);
void lower(NvidiaLowering &b, TmemLoadOp op);
void lower(NvidiaLowering &b, Tcgen05MmaOp op);
void lower(NvidiaLowering &b, Tcgen05CommitOp op);
void lower(NvidiaLowering &b, Tcgen05WaitOp op);

// InlineAssembly.cpp
void lower(NvidiaLowering &b, InlineAsmOp op);

// Debugging.cpp
void lower(NvidiaLowering &b, AssertOp op);
void lower(NvidiaLowering &b, PrintOp op);

} // namespace ridge::gpu
