// Chooses the linear layouts of a kernel's tiles, once. No later pass removes layout conversions.
//
// A tile can be *rematerialised* if it costs the same to compute in any layout: a range, a splat, a
// broadcast, and whatever is made of those alone. It is computed again in each layout that needs
// it. The other tiles fall into equivalence classes, joined by control flow and by elementwise ops,
// and each class gets one layout. Dots choose first, then accesses to memory, from the largest
// down. Each choice propagates through permutes, reductions and broadcasts to the classes that have
// no layout yet.

#pragma once

#include "lib/gpu/planning/Coalescing.h"

#include "llvm/ADT/EquivalenceClasses.h"

namespace ridge::gpu {

/// Whether a value of this type gets a layout: a tile or a view.
inline bool needsLayout(mlir::Type type) { return !getShape(type).empty(); }

/// The layout in which `op` has its results if it has its operands in `operands`, and the reverse.
LinearLayout getResultLayout(mlir::Operation *op, const LinearLayout &operands);
LinearLayout getOperandLayout(mlir::Operation *op, const LinearLayout &results);

/// Whether each element of the op's result needs only one element of each operand, or none.
bool isLocalToEachElement(mlir::Operation *op);

/// Puts a copy of `op` before it, whose only result has `type`. Its operands are still the same.
mlir::Operation *cloneInLayout(mlir::Operation *op, mlir::Type type);

/// Whether the op can take this operand in any layout, because it goes through shared memory.
bool takesAnyLayout(mlir::OpOperand &operand);

/// Whether several threads would each load the same elements, with many instructions.
bool takesManyLoads(const LinearLayout &layout, VectorAttr vector);

/// A tile that control flow passes on, and the arguments and results that receive it.
struct TileEdge {
  mlir::OpOperand *operand;
  llvm::SmallVector<mlir::Value, 2> inputs;
};
llvm::SmallVector<TileEdge> getTileEdges(mlir::Operation *op);

class LayoutSolver {
public:
  LayoutSolver(mlir::func::FuncOp kernel, const CompileOptions &options);

  bool isRematerialisable(mlir::Operation *op) const { return rematerialisable.contains(op); }
  bool isRematerialisable(mlir::Value value) const {
    return isRematerialisable(value.getDefiningOp());
  }

  /// The layout of a value's class.
  LinearLayout get(mlir::Value value) const;
  /// The layout in which an op takes its operands; nothing if it has no tiles or is control flow.
  std::optional<LinearLayout> get(mlir::Operation *op) const;

  /// The layout in which to rematerialise a value for an op that takes any.
  LinearLayout getFreeLayout(mlir::Value value) const;

  const AxisAnalysis &getAnalysis() const { return analysis; }
  /// Null unless `op` accesses a tile in global memory.
  const Coalescing *getCoalescing(mlir::Operation *op) const;

private:
  /// A value, or an op where it stands for the layout of its operands.
  using Node = const void *;

  void addOp(mlir::Operation *op);
  void addControlFlow(mlir::Operation *op);
  void join(Node node, mlir::Value value);

  void seedDots();
  void seedRest();
  bool keepsRowsWhole(DotOp dot) const;
  LinearLayout keepLinesInWarps(mlir::Operation *op, const Coalescing &access) const;
  std::optional<LinearLayout> followBroadcast(mlir::Value value) const;
  void spread();
  void assign(Node node, const LinearLayout &layout);
  void demand(mlir::Value value, const LinearLayout &layout);
  const LinearLayout *find(Node node) const;

  const CompileOptions &options;
  AxisAnalysis analysis;
  llvm::DenseSet<mlir::Operation *> rematerialisable;
  /// The ops that are nodes, in order, and the values that control flow defines.
  llvm::SetVector<mlir::Operation *> ops;
  llvm::SmallVector<mlir::Value> carried;
  llvm::DenseMap<mlir::Operation *, Coalescing> accesses;
  llvm::EquivalenceClasses<Node> classes;

  /// By the leader of each class.
  llvm::DenseMap<Node, LinearLayout> layouts;
  llvm::DenseMap<Node, llvm::SmallVector<mlir::Operation *>> neighbours;
  /// Ops next to a class that has just got its layout.
  llvm::SmallVector<mlir::Operation *> worklist;
  llvm::DenseSet<mlir::Value> demanded;
};

/// The layout of a tile for which nothing has a preference.
LinearLayout getDefaultLayout(mlir::Type tile, ThreadBlock block);

} // namespace ridge::gpu
