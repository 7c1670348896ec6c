#pragma once

#include "autotune/roofline/Domain.h"
#include "autotune/roofline/Padding.h"
#include "autotune/roofline/WorkCounts.h"
#include "lib/analysis/AxisAnalysis.h"

#include "llvm/ADT/SmallBitVector.h"

#include <map>

namespace ridge::autotune {

/// The arithmetic of one op over a whole launch.
struct ComputeWork {
  /// For the arithmetic in a combiner, the op inside it.
  mlir::Operation *op = nullptr;
  Pipe pipe = Pipe::Integer;
  /// In one execution, padding included.
  double operations = 0;
  Count executions;
  /// The operations of all executions that are not padding.
  Count useful;
  /// Whether every program executes it equally often.
  bool isUniform = false;

  Count issued() const { return executions * operations; }
};

/// The traffic of one load, store or atomic over a whole launch.
struct AccessWork {
  mlir::Operation *op = nullptr;
  bool reads = false, writes = false;
  int64_t elementBytes = 0;
  /// In one execution, padding included.
  int64_t elements = 0;
  Count executions;
  /// Of all executions, within the masks.
  Count bytes;

  /// The tile's axis along which addresses are adjacent, if there is one.
  std::optional<unsigned> contiguousAxis;
  /// A typical tile lies in runs of `runBytes`, which start `pitchBytes` apart; 0 for one run.
  int64_t runBytes = 0, pitchBytes = 0;
  /// Whether an index array says where runs start. `pitchBytes` does not show that.
  bool isGathered = false;
  /// A power of two of which every run's start is a multiple.
  int64_t alignment = 1;
  /// The most that one aligned, singly predicated instruction could move.
  int64_t vectorBytes = 0;
};

/// How much of one axis of a tile is not padding. A share `fullShare` of the executions use its
/// whole length; the others are ragged tiles at an edge.
struct Extent {
  double length = 0;
  double fullShare = 1;
  /// The mean useful length of the ragged tiles.
  double raggedLength = 0;

  double mean() const { return std::lerp(raggedLength, length, fullShare); }
  /// Less than `length` only if no execution is full.
  double longest() const { return fullShare > 0 ? length : raggedLength; }
};

/// What some programs touch.
struct Footprint {
  Count read, written;
  /// The bytes that they ask for, repeats included.
  double loaded = 0, stored = 0;
};

/// Counts the work of every op of a launch, by finding the domain on which it runs.
class WorkAnalysis {
public:
  /// `kernel` must outlive the analysis, unchanged, and so must `arrays`, which make the counts
  /// follow the data. Throws `Error` if the arguments do not suit the kernel.
  WorkAnalysis(mlir::func::FuncOp kernel, const Launch &launch, IndexArrays *arrays = nullptr);
  WorkAnalysis(const WorkAnalysis &) = delete;
  WorkAnalysis &operator=(const WorkAnalysis &) = delete;

  mlir::func::FuncOp getKernel() const { return kernel; }
  const Launch &getLaunch() const { return launch; }
  IndexArrays *getIndexArrays() const { return arrays; }
  const WorkCounts &getCounts() const { return counts; }
  llvm::ArrayRef<ComputeWork> getComputeWork() const { return computeWork; }
  llvm::ArrayRef<AccessWork> getAccessWork() const { return accessWork; }
  /// The reductions and scans that run.
  llvm::ArrayRef<mlir::Operation *> getCombiningOps() const { return combiningOps; }
  /// Hands all of the above to `addDot`, `addElementwise`, `addCombining` and `addAccess`, in turn.
  template <typename Estimator>
  void addAllTo(Estimator &estimator) const {
    for (const ComputeWork &compute : computeWork) {
      if (auto dot = mlir::dyn_cast<DotOp>(compute.op))
        estimator.addDot(dot, compute);
      else
        estimator.addElementwise(compute);
    }
    for (mlir::Operation *op : combiningOps)
      estimator.addCombining(op);
    for (const AccessWork &access : accessWork)
      estimator.addAccess(access);
  }
  /// How often the ops of `block` run, in all programs together.
  double getExecutions(mlir::Block *block) const;
  /// Of a tile that is defined in a block that runs.
  Extent getExtent(mlir::Value tile, unsigned axis);
  /// The share of the executions in which `tile` is useful at `position` of an axis; without one,
  /// in the mean over that axis.
  double getUsefulShare(mlir::Value tile, unsigned axis, std::optional<int64_t> position);

  /// The footprint of the first `programs` programs in launch order, which is taken as typical of
  /// any that many that run together.
  const Footprint &getFootprint(int64_t programs);
  /// The distinct bytes that one load or store touches in so many programs.
  double getDistinctBytes(mlir::Operation *access, int64_t programs);

private:
  /// The points at which a block runs.
  struct Scope {
    Domain domain;
    bool isUniform = true;
    /// The results of `weigh`.
    std::map<Expression, Count> shares;
  };

  /// The elements that one op accesses.
  struct AccessDomain {
    Domain domain;
    /// Null if it takes too many indices to follow.
    Expression address = nullptr;
    /// None for an address that is made from an integer.
    llvm::SmallBitVector origins;
  };

  /// Starts afresh, and follows the data if there are `arrays`.
  void countOps();
  void visit(mlir::Block &block, Scope entry);
  void visitLoop(mlir::Operation *loop, const Scope &outer);
  void visitIf(mlir::scf::IfOp branch, const Scope &outer);
  void visitAccess(mlir::Operation *op, const Access &access, const Scope &scope);
  void visitCompute(mlir::Operation *op, Scope &scope);
  Scope narrow(Scope scope, Expression condition);
  Domain getElements(const Scope &scope, llvm::ArrayRef<int64_t> shape, Expression condition);
  /// The executions of a scope, each weighted by the share of a tile at which `condition` holds.
  Count weigh(Scope &scope, llvm::ArrayRef<int64_t> shape, Expression condition);
  void assume(mlir::Operation *op, const llvm::Twine &sentence);

  /// The distinct bytes that the chosen accesses touch in the first `programs` programs, and the
  /// bytes that they request.
  std::pair<Count, double> measure(llvm::function_ref<bool(const AccessWork &)> isChosen,
                                   int64_t programs);
  double getBufferBytes(const llvm::SmallBitVector &origins) const;

  mlir::func::FuncOp kernel;
  std::vector<Argument> arguments;
  Launch launch;
  ExpressionBuilder builder;
  IndexArrays *arrays = nullptr;
  std::optional<Slicer> slicer;
  std::optional<PaddingAnalysis> padding;
  AxisAnalysis axes;
  Partitioner partitioner;

  WorkCounts counts;
  std::vector<ComputeWork> computeWork;
  std::vector<mlir::Operation *> combiningOps;
  std::vector<AccessWork> accessWork;
  /// Parallel to `accessWork`.
  std::vector<AccessDomain> accessDomains;
  std::map<mlir::Block *, Scope> scopes;
  std::map<int64_t, Footprint> footprints;
};

} // namespace ridge::autotune
