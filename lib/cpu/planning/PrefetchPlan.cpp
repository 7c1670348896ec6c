#include "lib/cpu/planning/PrefetchPlan.h"

#include "lib/analysis/Access.h"
#include "lib/analysis/Nesting.h"
#include "lib/analysis/PointerOrigins.h"
#include "lib/cpu/ir/Ops.h"
#include "lib/cpu/planning/Stencil.h"
#include "lib/cpu/planning/TileFormat.h"
#include "lib/cpu/transforms/ParallelAxis.h"

using namespace mlir;

namespace ridge::cpu {

/// The time of a pass is taken to be this plus the cost of its expression. A pass that stores
/// counts only this much, since it keeps memory busy already.
static constexpr int kBaseLength = 4;

namespace {

/// A step of the schedule that visits every element of a tile.
struct TileTraversal {
  Operation *op;
  ArrayRef<int64_t> shape;
  FusedExpression expression;
};

/// One such traversal of the data that `load` has read. `length` is its relative time.
struct LoadPass {
  Operation *op;
  LoadOp load;
  int64_t length;
  bool hasPolynomial;
};
using LoadPasses = SmallVector<LoadPass, 3>;

} // namespace

static std::optional<TileTraversal> describeTraversal(const ScheduleStep &step,
                                                      const FusionPlan &fusion) {
  auto roots = step.fills;
  for (ReduceOp reduce : step.reductions)
    llvm::append_range(roots, reduce.getSources());
  if (auto store = dyn_cast<StoreOp>(step.op)) {
    roots.append({store.getValue(), store.getAddress()});
    if (store.getMask())
      roots.push_back(store.getMask());
  }
  if (isTransposition(step.op) || isa<ScanOp, HistogramOp>(step.op))
    roots.push_back(step.op->getOperand(0));
  if (isa<JoinOp>(step.op))
    llvm::append_range(roots, step.op->getOperands());
  if (roots.empty())
    return std::nullopt;
  return TileTraversal{step.op, getShape(roots[0].getType()), fusion.collect(roots, step.fills)};
}

static bool hasLongRows(const Access &access, ArrayRef<int64_t> shape, const FusionPlan &fusion) {
  if (access.shape() != shape)
    return false;
  int axis = getVectorAxis(shape);
  std::optional<int64_t> stride = access.constantStride(axis);
  // Several rows with the same runs move from tile to tile as plain ones do.
  if (stride == 0 && access.isView() && findUsualStep(access.offsets, axis) == 1) {
    int rowAxis = getVectorAxis(shape.take_front(axis));
    return rowAxis >= 0 && shape[rowAxis] > 1 && isUniformAlong(access.offsets, rowAxis);
  }
  return (!access.offsets || fusion.hasGatheredRows(access)) && (stride == 1 || stride == 2) &&
         getRowBytes(access.type) >= kCacheLineBytes;
}

static bool hasShortRows(const Access &access) {
  if (!access.isView() || access.offsets)
    return false;
  int axis = getVectorAxis(access.shape());
  int64_t bytes = getRowBytes(access.type);
  return access.constantStride(axis) == 1 && bytes >= kCacheLineBytes &&
         bytes < PrefetchPlan::kMinStreamBytes &&
         ShapedType::getNumElements(access.shape()) > access.shape()[axis];
}

/// For each load of a block: the traversal that performs it, and the later ones of the same shape,
/// up to the next store.
static SmallVector<LoadPasses> findPasses(ArrayRef<ScheduleStep> steps, const FusionPlan &fusion,
                                          const Machine &machine) {
  SmallVector<TileTraversal, 4> traversals;
  for (const ScheduleStep &step : steps)
    if (std::optional<TileTraversal> traversal = describeTraversal(step, fusion))
      traversals.push_back(std::move(*traversal));

  SmallVector<LoadPasses> all;
  Stencil stencil;
  for (const TileTraversal &first : traversals) {
    for (const TileRef &tile : first.expression.loads) {
      auto load = tile.value.getDefiningOp<LoadOp>();
      Access access = *Access::of(load);
      auto isCovered = [&](const LoadPasses &earlier) {
        return stencil.areNeighbours(access, *Access::of(earlier.front().load));
      };
      auto leads = [&](const TileRef &other) {
        return stencil.trails(access, *Access::of(other.value.getDefiningOp()));
      };
      if (!hasLongRows(access, first.shape, fusion) || llvm::any_of(all, isCovered) ||
          llvm::any_of(first.expression.loads, leads))
        continue;
      int64_t bytes = ShapedType::getNumElements(first.shape) * getElementBytes(access.type);
      // Prefetching all of a larger tile would push the one in use out of L2.
      // The next tile's gathered rows are not known yet.
      bool isAlone = bytes > machine.l2Bytes / 2 || access.offsets;
      LoadPasses &passes = all.emplace_back();
      for (const TileTraversal &traversal :
           ArrayRef(&first, isAlone ? &first + 1 : traversals.end())) {
        if (traversal.shape != first.shape)
          continue;
        bool stores = isa<StoreOp>(traversal.op);
        passes.push_back({traversal.op, load,
                          kBaseLength + (stores ? 0 : traversal.expression.cost),
                          traversal.expression.hasPolynomial});
        if (stores)
          break;
      }
    }
  }
  return all;
}

/// Consecutive loops that load tiles of one shape from one buffer, as in a layer norm, most likely
/// read the same data.
static bool walkTheSameRow(LoadOp earlier, LoadOp later) {
  auto first = dyn_cast<scf::ForOp>(earlier->getParentOp());
  auto second = dyn_cast<scf::ForOp>(later->getParentOp());
  return first && second && first != second && first.getUpperBound() != second.getLowerBound() &&
         !Access::of(earlier)->offsets && !Access::of(later)->offsets &&
         first->getBlock() == second->getBlock() &&
         !first->getParentOfType<LoopLikeOpInterface>() && earlier.getType() == later.getType() &&
         getOrigins(earlier.getAddress()) == getOrigins(later.getAddress());
}

PrefetchPlan::PrefetchPlan(func::FuncOp kernel, const Machine &machine, const FusionPlan &fusion,
                           const NestSchedule &schedule) {
  if (!containsOp<DotOp>(kernel))
    kernel.walk([&](StoreOp store) {
      if (hasShortRows(*Access::of(store)))
        stores.insert(store);
    });

  SmallVector<LoadPasses> all;
  kernel.walk([&](Block *block) {
    for (const LoadPasses &passes : findPasses(schedule.getSteps(*block), fusion, machine)) {
      auto *same = llvm::find_if(all, [&](const LoadPasses &earlier) {
        return walkTheSameRow(earlier.back().load, passes[0].load);
      });
      (same == all.end() ? all.emplace_back() : *same).append(passes);
    }
  });

  for (LoadPasses &passes : all) {
    PrefetchTarget target = passes.size() == 1 ? PrefetchTarget::Near
                            : passes.front().load == passes.back().load
                                ? PrefetchTarget::NextTile
                                : PrefetchTarget::NextProgram;
    if (fusion.hasGatheredRows(*Access::of(passes[0].load)))
      target = PrefetchTarget::LaterRow;
    if (target == PrefetchTarget::Near && all.size() == 1 && !isa<StoreOp>(passes[0].op) &&
        machine.needsSeveralStreams)
      target = PrefetchTarget::NearSoleStream;
    // Where a polynomial takes most of the time, the other passes are too brief to hide a cache
    // miss, so they prefetch nothing.
    if (machine.isBoundByPolynomials() &&
        llvm::any_of(passes, std::mem_fn(&LoadPass::hasPolynomial)))
      llvm::erase_if(passes, std::not_fn(&LoadPass::hasPolynomial));
    int64_t total = 0, done = 0, first = 0;
    for (const LoadPass &pass : passes)
      total += pass.length;
    for (const LoadPass &pass : passes) {
      done += pass.length;
      int64_t end = passes.size() == 1 ? kShares : llvm::divideNearest(done * kShares, total);
      if (end > first)
        prefetches[pass.op].push_back(
            {pass.load, target, first, end - first,
             passes.size() == 1 && isa<StoreOp>(pass.op) && !pass.hasPolynomial});
      first = end;
    }
  }
}

ArrayRef<PrefetchPlan::Prefetch> PrefetchPlan::get(Operation *op) const {
  auto found = prefetches.find(op);
  return found == prefetches.end() ? ArrayRef<Prefetch>() : found->second;
}

} // namespace ridge::cpu
