#pragma once

#include "autotune/roofline/Expression.h"
#include "lib/analysis/Access.h"
#include "lib/core/ByteRange.h"
#include "lib/core/Launch.h"

#include "llvm/ADT/DenseMap.h"

#include <map>

namespace ridge::autotune {

class IndexArrays;

/// The position of an element in a tile; empty for a scalar.
using TileIndex = llvm::SmallVector<Expression, 3>;

/// The iteration space of one loop.
struct LoopModel {
  /// The coordinate that counts its iterations, and how many values that takes.
  Coordinate coordinate;
  int64_t maxTripCount = 0;
  Expression iteration = nullptr;
  Expression tripCount = nullptr;
  /// Whether iteration `iteration` happens.
  Expression isRunning = nullptr;
  /// If so, `maxTripCount` is only an assumption.
  bool isUnbounded = false;
  /// It runs while `lower + step * iteration < upper`. They are null if it has no such counter.
  Expression lower = nullptr, upper = nullptr, step = nullptr;
};

/// Turns an element of any integer, pointer or mask value into an expression, by following the
/// slice of the kernel that computes it.
///
/// - A sum or a product is taken not to overflow until its value is compared, divided or narrowed,
///   so that offsets in 32 bits serve for a problem of any size.
/// - An integer that is loaded from an array at hand, which the kernel does not write, is that
///   array's element.
/// - Any other is guessed to equal its own position in its buffer. That keeps two loads of one
///   index equal, and the rows that different indices gather distinct.
class Slicer {
public:
  /// A loop whose bounds are data is assumed to cover this many elements.
  static constexpr int64_t kAssumedLoopExtent = 1024;

  /// Both must outlive the slicer.
  Slicer(ExpressionBuilder &builder, const Launch &launch) : builder(builder), launch(&launch) {}
  /// The same with the contents of `arrays`, which must outlive the expressions.
  Slicer(ExpressionBuilder &builder, const Launch &launch, mlir::func::FuncOp kernel,
         IndexArrays &arrays);
  /// For any launch: arguments and the grid are symbols, and nothing wraps in 32 bits or more. A
  /// loaded integer is known by its address, and any other data by a symbol of its own.
  explicit Slicer(ExpressionBuilder &builder) : builder(builder) {}

  ExpressionBuilder &getBuilder() const { return builder; }

  Expression get(mlir::Value value, llvm::ArrayRef<Expression> index = {});
  /// For an `scf.for` or an `scf.while`.
  LoopModel getLoop(mlir::Operation *loop);
  Expression getProgramId(unsigned axis);
  Expression getGridSize(unsigned axis);
  /// The coordinates that run over every element of `shape`.
  TileIndex getIndex(llvm::ArrayRef<int64_t> shape);

  /// In bytes.
  Expression getAddress(const Access &access, llvm::ArrayRef<Expression> index);
  /// Whether the bounds and the mask leave the element on.
  Expression getMask(const Access &access, llvm::ArrayRef<Expression> index);

  /// If `result` is made by an op that only moves the elements of one operand: that operand, and
  /// the index in it that `index` comes from.
  std::optional<std::pair<mlir::Value, TileIndex>> getSource(mlir::OpResult result,
                                                             llvm::ArrayRef<Expression> index);

private:
  using Index = llvm::ArrayRef<Expression>;

  Expression translate(mlir::BlockArgument argument, Index index);
  Expression translate(mlir::OpResult result, Index index);
  Expression translateArithmetic(mlir::Operation *op, Index index);
  Expression translateLoad(LoadOp load, Index index);
  /// Null if it is not at hand.
  Expression getElement(LoadOp load, const Access &access, Index index);
  Expression compare(mlir::arith::CmpIOp op, Index index);
  Expression getSigned(mlir::Value value, Index index = {});
  Expression getUnsigned(mlir::Value value, Index index);
  /// The same, only to be compared with `rival`.
  Expression getComparable(mlir::Value value, mlir::Value rival, Index index);
  Expression getUnknown(mlir::Value value, Index index);
  TileIndex getReshapedIndex(ReshapeOp reshape, Index index);

  /// The value of a loop-carried `argument` after `iterations` iterations.
  Expression getCarried(mlir::BlockArgument argument, Expression iterations, Index index);
  void findCounter(mlir::scf::WhileOp loop, LoopModel &model);
  bool matchCounter(mlir::scf::WhileOp loop, mlir::Value condition, LoopModel &model);

  /// For one pass through the regions of `unrolled`.
  Slicer(Slicer &outer, mlir::Operation *unrolled, int64_t pass);
  Slicer &getIteration(mlir::Operation *loop, int64_t number);
  Expression translateUnrolled(mlir::BlockArgument argument, Index index);
  /// These give null without index arrays, or if the result is too long or not at hand.
  Expression unrollCarried(mlir::BlockArgument argument, Expression count, Index index);
  Expression unrollReduction(ReduceOp reduce, Index index);
  Expression unrollScan(ScanOp scan, Index index);
  /// Applies the combiner of a reduction or a scan.
  Expression combine(mlir::Operation *op, Expression earlier, Expression later);
  /// The number of iterations.
  Expression unrollTests(mlir::scf::WhileOp loop);
  /// Whether unrolling may go on from `value`.
  bool canContinue(Expression value) const;

  ExpressionBuilder &builder;
  const Launch *launch = nullptr;
  IndexArrays *arrays = nullptr;
  /// The spans of the arguments that the kernel may write.
  llvm::SmallVector<ByteRange, 4> written;
  Slicer *outer = nullptr, *root = this;
  /// In the root: the passes through all unrolled regions.
  int64_t numPasses = 0;
  mlir::Operation *unrolled = nullptr;
  int64_t pass = 0;
  std::map<std::pair<mlir::Operation *, int64_t>, std::unique_ptr<Slicer>> passes;
  unsigned numUnknowns = 0;
  llvm::BumpPtrAllocator indices;
  llvm::DenseMap<std::pair<mlir::Value, Index>, Expression> expressions;
  llvm::DenseMap<mlir::Operation *, LoopModel> loops;
};

} // namespace ridge::autotune
