#pragma once

#include "lib/cpu/lowering/Arena.h"
#include "lib/cpu/planning/KernelPlan.h"

namespace ridge::cpu {

/// Carries out a `KernelPlan`: emits the function that runs one program, and holds what all parts
/// of the lowering share. The kernel itself is only read. Its scalars map to values of the new
/// function, its stored tiles to buffers in the arena, and its fused tiles to nothing until a nest
/// evaluates them.
class ProgramEmitter {
public:
  /// `function` is an empty `EntryPoint`.
  ProgramEmitter(const KernelPlan &plan, mlir::LLVM::LLVMFuncOp function);

  void emit();

  bool isEnabled(const std::string &optimisation) const {
    return plan.options.isEnabled(optimisation);
  }

  mlir::Value getScalar(mlir::Value scalar) const { return scalars.at(scalar); }
  /// An integer scalar as an i64.
  mlir::Value getIndex(mlir::Value scalar) { return code.resize(getScalar(scalar), 64); }
  void setScalar(mlir::Value scalar, mlir::Value lowered) { scalars[scalar] = lowered; }
  /// Null unless the scalar has been lowered already.
  mlir::Value findScalar(mlir::Value scalar) const { return scalars.lookup(scalar); }

  const TileBuffer &getBuffer(mlir::Value tile) const { return plan.arena.buffers.at(tile); }
  /// Null unless the tile is stored.
  const TileBuffer *findBuffer(mlir::Value tile) const;

  /// Applies the combiner of a reduction or a scan; to vectors only if it is elementwise.
  Values combine(mlir::Region &combiner, mlir::ValueRange earlier, mlir::ValueRange later);

  /// Emits only the scalars of one iteration of `loop`, given its counter as an i64 and the scalars
  /// that it carries. Returns those of the next.
  Values emitScalars(mlir::scf::ForOp loop, mlir::Value counter, mlir::ValueRange carried);
  /// Ends the program if the launch has been interrupted.
  void emitStopCheck() { emitStopCheck(stopFlag); }

  /// These read the field at `offset` of an `Argument`, or of the `ProgramInfo`.
  mlir::Value readArgument(unsigned parameter, size_t offset);
  mlir::Value readProgramInfo(size_t offset, unsigned axis);
  /// For a field of another type than i32, which no program changes.
  mlir::Value readLaunchInfo(size_t offset, mlir::Type type);
  mlir::Value locateProgramInfo(size_t offset, unsigned axis);

  /// Memory that is always mapped, at which accesses that are masked off may aim. It is not the
  /// arena, since LLVM must be able to tell that no other pointer leads there.
  mlir::Value getDummyPointer() { return locateProgramInfo(0, 0); }

  const KernelPlan &plan;
  const Machine &machine;
  VectorBuilder code;
  Arena arena;
  /// While this is set, the tiles that its ops define count as fused, whatever the plan says.
  mlir::Block *wholeFusedBlock = nullptr;
  /// The fused tiles that count as stored for now.
  llvm::DenseMap<mlir::Value, TileBuffer> staged;

  /// Within the loop over programs: the fields of the `ProgramInfo` that it keeps in registers, by
  /// their offsets.
  llvm::DenseMap<size_t, mlir::Value> heldInfo;

private:
  mlir::Value readConstant(unsigned parameter, size_t offset, mlir::Type type);
  void emitBody(mlir::Block &block);
  void emitSteps(llvm::ArrayRef<ScheduleStep> steps);
  void emitOp(mlir::Operation *op);
  void emitFor(mlir::scf::ForOp loop);
  void emitIf(mlir::scf::IfOp branch);
  void emitWhile(mlir::scf::WhileOp loop);
  void emitStopCheck(mlir::Value flag);
  Values pass(mlir::ValueRange sources, mlir::ValueRange destinations);
  void receive(mlir::ValueRange values, mlir::ValueRange lowered);
  Values getScalars(mlir::ValueRange values) const;

  mlir::LLVM::LLVMFuncOp function;
  /// Never null at run time.
  mlir::Value stopFlag, failureFlag;
  llvm::DenseMap<mlir::Value, mlir::Value> scalars;
};

} // namespace ridge::cpu
