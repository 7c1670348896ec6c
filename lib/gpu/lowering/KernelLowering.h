// One walk over a planned kernel that writes the code of a thread into a new function.

#pragma once

#include "dialect/gpu/Ops.h"
#include "lib/analysis/AxisAnalysis.h"
#include "lib/gpu/Features.h"
#include "lib/gpu/lowering/ThreadBuilder.h"

namespace ridge::gpu {

/// The builder, and what each of the kernel's values has become.
class KernelLowering : public ThreadBuilder {
public:
  KernelLowering(mlir::func::FuncOp kernel, mlir::LLVM::LLVMFuncOp function,
                 const CompileOptions &options)
      : ThreadBuilder(function, getThreadBlock(options)), options(options), facts(kernel) {}

  /// A scalar has one register.
  llvm::ArrayRef<Value> get(Value value) const { return registers.at(value); }
  Value getScalar(Value value) const { return get(value).front(); }
  void set(Value value, llvm::ArrayRef<Value> contents) {
    registers[value].assign(contents.begin(), contents.end());
  }

  /// Lowers all but the terminator.
  void lowerBlock(mlir::Block &block);

  /// Reports that the kernel's author must change `op`. The walk goes on, with zeros for its
  /// results.
  void refuse(mlir::Operation *op, const llvm::Twine &message);
  /// The same for an op that an earlier pass should not have left, which is a bug in Ridge.
  void reportBug(mlir::Operation *op, const llvm::Twine &message);
  bool hasFailed() const { return failed; }

  const CompileOptions &options;
  const AxisAnalysis facts;

private:
  void lowerOp(mlir::Operation *op);

  /// Unlike a SmallVector's, the elements of a std::vector keep their address when the map grows.
  llvm::DenseMap<Value, std::vector<Value>> registers;
  bool failed = false;
};

/// The source line of `loc`. Line tables cannot show inlined calls without full debug information.
mlir::Location getLine(mlir::Location loc);

// Arithmetic.cpp
void lowerElementwise(KernelLowering &b, mlir::Operation *op);
/// Converts between any two float types, rounding once.
mlir::Value convertFloat(ThreadBuilder &b, mlir::Value value, mlir::Type type);

// PackedIntegers.cpp
/// The result of an elementwise op on narrow integers, if it can be computed a word at a time; else
/// empty.
Registers computePacked(KernelLowering &b, mlir::Operation *op);

// Shapes.cpp
void lower(KernelLowering &b, mlir::arith::ConstantOp op);
void lower(KernelLowering &b, ArangeOp op);
void lower(KernelLowering &b, SplatOp op);
void lower(KernelLowering &b, BroadcastOp op);
void lower(KernelLowering &b, ReshapeOp op);
void lower(KernelLowering &b, PermuteOp op);
void lower(KernelLowering &b, JoinOp op);
void lower(KernelLowering &b, SplitOp op);
void lower(KernelLowering &b, SliceOp op);

// ControlFlow.cpp
void lower(KernelLowering &b, mlir::scf::ForOp op);
void lower(KernelLowering &b, mlir::scf::WhileOp op);
void lower(KernelLowering &b, mlir::scf::IfOp op);

// GlobalMemory.cpp
void lower(KernelLowering &b, LoadOp op);
void lower(KernelLowering &b, StoreOp op);

// SharedMemory.cpp
void lower(KernelLowering &b, LocalStoreOp op);
void lower(KernelLowering &b, LocalLoadOp op);

// ConvertLayout.cpp
void lower(KernelLowering &b, ConvertLayoutOp op);

// Collectives.cpp
void lower(KernelLowering &b, ReduceOp op);
void lower(KernelLowering &b, ScanOp op);
void lower(KernelLowering &b, GatherOp op);

// FmaDots.cpp
void lower(KernelLowering &b, DotOp op);

} // namespace ridge::gpu
