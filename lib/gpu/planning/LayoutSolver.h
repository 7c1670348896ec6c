// Chooses the layouts of a kernel's tiles, once.
//
// A tile is *flexible* if it can be computed in any layout for the same price: a range, a splat, a
// broadcast, and whatever is made of those alone. The others fall into classes, joined by loop
// edges and by ops that treat each element where it lies. A class has one layout. Dots choose
// first, then accesses to memory, from the largest down. Each choice spreads to the classes behind
// permutes, reductions and broadcasts that have none yet.

#pragma once

#include "lib/gpu/planning/Coalescing.h"

#include "llvm/ADT/EquivalenceClasses.h"

namespace ridge::gpu {

/// Whether a value of this type gets a layout: a tile or a view.
inline bool needsLayout(mlir::Type type) { return !getShape(type).empty(); }

/// The layout in which `op` has its results if it has its operands in `operands`, and the reverse.
Layout getResultLayout(mlir::Operation *op, const Layout &operands);
Layout getOperandLayout(mlir::Operation *op, const Layout &results);

/// Whether the op can take this operand in any layout, because it goes through shared memory.
bool takesAnyLayout(mlir::OpOperand &operand);

/// A tile that control flow passes on, and the arguments and results that receive it.
struct TileEdge {
  mlir::OpOperand *operand;
  llvm::SmallVector<mlir::Value, 2> inputs;
};
llvm::SmallVector<TileEdge> getTileEdges(mlir::Operation *op);

class LayoutSolver {
public:
  LayoutSolver(mlir::func::FuncOp kernel, const CompileOptions &options);

  bool isFlexible(mlir::Operation *op) const { return flexible.contains(op); }
  bool isFlexible(mlir::Value value) const { return isFlexible(value.getDefiningOp()); }

  /// The layout of a value's class.
  Layout get(mlir::Value value) const;
  /// The layout in which an op takes its operands; nothing if it has no tiles or is control flow.
  std::optional<Layout> get(mlir::Operation *op) const;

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
  Layout keepLinesInWarps(mlir::Operation *op, const Coalescing &access) const;
  void spread();
  void assign(Node node, const Layout &layout);
  void demand(mlir::Value value, const Layout &layout);
  const Layout *find(Node node) const;

  const CompileOptions &options;
  AxisAnalysis analysis;
  llvm::DenseSet<mlir::Operation *> flexible;
  /// The ops that are nodes, in order, and the values that control flow defines.
  llvm::SetVector<mlir::Operation *> ops;
  llvm::SmallVector<mlir::Value> carried;
  llvm::DenseMap<mlir::Operation *, Coalescing> accesses;
  llvm::EquivalenceClasses<Node> classes;

  /// By the leader of each class.
  llvm::DenseMap<Node, Layout> layouts;
  llvm::DenseMap<Node, llvm::SmallVector<mlir::Operation *>> neighbours;
  /// Ops next to a class that has just got its layout.
  llvm::SmallVector<mlir::Operation *> worklist;
  llvm::DenseSet<mlir::Value> demanded;
};

/// The layout of a tile for which nothing has a preference.
Layout getDefaultLayout(mlir::Type tile, int numWarps);

} // namespace ridge::gpu
