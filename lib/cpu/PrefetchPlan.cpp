#include "lib/cpu/PrefetchPlan.h"

#include "lib/analysis/Access.h"
#include "lib/cpu/TileFormat.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace ridge::cpu {

/// A larger tile would push the one in use out of the second level of cache.
static constexpr int64_t kMaxPrefetchedBytes = 256 << 10;

namespace {

struct Sweep {
  Operation *op;
  ArrayRef<int64_t> shape;
  Expression expression;
};

} // namespace

static std::optional<Sweep> describeSweep(const Step &step, const Fusion &fusion) {
  auto roots = step.fills;
  for (ReduceOp reduce : step.reductions)
    llvm::append_range(roots, reduce.getSources());
  if (auto store = dyn_cast<StoreOp>(step.op))
    roots.push_back(store.getValue());
  if (roots.empty())
    return std::nullopt;
  return Sweep{step.op, getShape(roots[0].getType()), fusion.collect(roots, step.fills)};
}

/// The pointer that `base` is a constant distance from.
static Value stripConstantSteps(Value base) {
  auto step = base.getDefiningOp<AddPtrOp>();
  APInt distance;
  bool isNear = step && matchPattern(step.getOffset(), m_ConstantInt(&distance)) &&
                distance.abs().ult(kCacheLineBytes);
  return isNear ? stripConstantSteps(step.getPointer()) : base;
}

static bool isWorthPrefetching(LoadOp load, ArrayRef<int64_t> shape, bool isInLaterPass) {
  Access access = *Access::of(load);
  int axis = getVectorAxis(shape);
  int64_t bytes = getElementBytes(access.type);
  return access.shape() == shape && !access.offsets && access.constantStride(axis) == 1 &&
         shape[axis] * bytes >= kCacheLineBytes &&
         (!isInLaterPass || ShapedType::getNumElements(shape) * bytes <= kMaxPrefetchedBytes);
}

PrefetchPlan::PrefetchPlan(func::FuncOp kernel, const Fusion &fusion, const Schedule &schedule) {
  kernel.walk([&](Block *block) { planBlock(schedule.getSteps(*block), fusion); });
}

void PrefetchPlan::planBlock(ArrayRef<Step> steps, const Fusion &fusion) {
  SmallVector<Sweep, 4> sweeps;
  for (const Step &step : steps)
    if (std::optional<Sweep> sweep = describeSweep(step, fusion))
      sweeps.push_back(std::move(*sweep));

  // Neighbours in a row, as in a stencil, share their lines.
  DenseSet<Value> bases;
  for (const Sweep &first : sweeps) {
    const Sweep *heaviest = &first;
    for (const Sweep *later = &first + 1; later != sweeps.end(); ++later)
      if (later->shape == first.shape &&
          (heaviest == &first || later->expression.cost > heaviest->expression.cost))
        heaviest = later;

    for (const TileRef &tile : first.expression.loads) {
      auto load = tile.value.getDefiningOp<LoadOp>();
      bool isInLaterPass = heaviest != &first;
      if (isWorthPrefetching(load, first.shape, isInLaterPass) &&
          bases.insert(stripConstantSteps(Access::of(load)->base)).second)
        prefetches[heaviest->op].push_back({load, isInLaterPass});
    }
  }
}

ArrayRef<PrefetchPlan::Prefetch> PrefetchPlan::get(Operation *op) const {
  auto found = prefetches.find(op);
  return found == prefetches.end() ? ArrayRef<Prefetch>() : found->second;
}

} // namespace ridge::cpu
