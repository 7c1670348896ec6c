#include "dialect/ridge/CacheHints.h"
#include "lib/analysis/AxisAnalysis.h"
#include "lib/gpu/Passes.h"
#include "lib/gpu/planning/AsyncLoads.h"
#include "lib/gpu/planning/SharedBuffers.h"
#include "lib/transforms/Scalars.h"
#include "lib/transforms/StridedForm.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace ridge::gpu {

#define GEN_PASS_DEF_SHRINKLOADS
#include "lib/gpu/Passes.h.inc"

/// Shorter runs of equal addresses are not worth a tile of another shape.
static constexpr int64_t kMinRun = 4;

namespace {

/// Computes every `run`th element of tiles along an axis, by repeating their ops on smaller tiles.
class Sampler {
public:
  explicit Sampler(int64_t run) : run(run) {}

  RankedTensorType shrink(Type type, unsigned axis) const {
    SmallVector<int64_t> shape(getShape(type));
    shape[axis] /= run;
    return RankedTensorType::get(shape, getElementTypeOrSelf(type));
  }

  /// Null unless the tile is made of ranges and scalars along that axis. Each new op goes beside
  /// its original, and so stays out of the loops that that is out of.
  Value sample(Value tile, unsigned axis) {
    if (getShape(tile.getType()).empty() || getShape(tile.getType())[axis] == 1)
      return tile;
    if (auto found = known.find({tile, axis}); found != known.end())
      return found->second;
    Value result = tile.getDefiningOp() ? build(tile.getDefiningOp(), axis) : nullptr;
    return known[{tile, axis}] = result;
  }

private:
  Value build(Operation *op, unsigned axis) {
    ImplicitLocOpBuilder b(op->getLoc(), op);
    Value tile = op->getResult(0);
    RankedTensorType type = shrink(tile.getType(), axis);
    if (isSplat(tile))
      return SplatOp::create(b, type, getSplatScalar(b, tile));
    if (isa<ArangeOp>(op))
      return arith::MulIOp::create(b, ArangeOp::create(b, type), makeInteger(b, type, run));
    if (isa<AssumeOp>(op))
      return sample(op->getOperand(0), axis);

    int sourceAxis = axis;
    if (isa<ReshapeOp, PermuteOp>(op)) {
      std::optional<SmallVector<int>> axes = getSourceAxes(op);
      sourceAxis = axes ? (*axes)[axis] : -1;
    } else if (!isa<BroadcastOp>(op) && !(op->hasTrait<OpTrait::Elementwise>() && isPure(op))) {
      return nullptr;
    }
    if (sourceAxis < 0 || op->getNumResults() != 1)
      return nullptr;
    IRMapping operands;
    for (Value operand : op->getOperands()) {
      Value smaller = sample(operand, sourceAxis);
      if (!smaller)
        return nullptr;
      operands.map(operand, smaller);
    }
    Value result = b.clone(*op, operands)->getResult(0);
    result.setType(type);
    return result;
  }

  int64_t run;
  DenseMap<std::pair<Value, unsigned>, Value> known;
};

/// The length of the runs along `axis` in which address, mask and fill are all constant.
int64_t findRun(LoadOp load, unsigned axis, const AxisAnalysis &facts) {
  Access access = *Access::of(load);
  if (access.constantStride(axis) != 0)
    return 1;
  int64_t run = facts.getRuns(access, axis).uniformlyMasked;
  for (Value tile : {access.offsets, load.getOther()})
    if (tile)
      run = std::min(run, facts.get(tile, axis).constancy);
  return run;
}

void shrink(LoadOp load, unsigned axis, int64_t run) {
  auto view = load.getAddress().getDefiningOp<ViewOp>();
  Sampler sampler(run);
  IRMapping smaller;
  for (Value tile : std::array<Value, 3>{view.getOffsets(), load.getMask(), load.getOther()}) {
    if (!tile)
      continue;
    Value sampled = sampler.sample(tile, axis);
    if (!sampled)
      return;
    smaller.map(tile, sampled);
  }

  ImplicitLocOpBuilder b(load.getLoc(), load);
  RankedTensorType type = sampler.shrink(load.getType(), axis);
  auto divide = [&](Value bound) {
    return b.createOrFold<arith::DivUIOp>(bound, makeInteger(b, bound.getType(), run));
  };
  Value lower = divide(view.getLower()[axis]), upper = divide(view.getUpper()[axis]);
  auto smallView = cast<ViewOp>(b.clone(*view, smaller));
  smallView.getLowerMutable()[axis].set(lower);
  smallView.getUpperMutable()[axis].set(upper);
  smallView.getResult().setType(ViewType::get(b.getContext(), type));
  Value tile = b.clone(*load, smaller)->getResult(0);
  tile.setType(type);

  SmallVector<int64_t> shape(type.getShape());
  shape.insert(shape.begin() + axis + 1, 1);
  tile = ReshapeOp::create(b, type.clone(shape), tile);
  shape[axis + 1] = run;
  tile = BroadcastOp::create(b, type.clone(shape), tile);
  load.replaceAllUsesWith(ReshapeOp::create(b, load.getType(), tile).getResult());
  load.erase();
}

/// Moves the scalars that each iteration would load again, such as a tensor's scale, ahead of a
/// loop with dots. A loop that is not entered must still load nothing.
void hoistScalars(scf::ForOp loop) {
  if (loop.getOps<DotOp>().empty())
    return;
  auto isOutside = [&](Value value) { return loop.isDefinedOutsideOfLoop(value); };
  for (LoadOp load : llvm::make_early_inc_range(loop.getOps<LoadOp>())) {
    if (!getShape(load.getType()).empty() || !llvm::all_of(load->getOperands(), isOutside) ||
        CacheHints::of(load).bypassesL1() || !mayReadEarly(loop, load))
      continue;
    load->moveBefore(loop);
    OpBuilder before(load);
    maskOff(load, isEntered(before, loop));
  }
}

struct ShrinkLoads : impl::ShrinkLoadsBase<ShrinkLoads> {
  void runOnOperation() override {
    getOperation().walk(hoistScalars);
    SmallVector<LoadOp> loads;
    getOperation().walk([&](LoadOp load) {
      auto view = load.getAddress().getDefiningOp<ViewOp>();
      if (view && !load.getIsVolatile() && llvm::any_of(view.getStrides(), isZeroInteger))
        loads.push_back(load);
    });
    if (loads.empty())
      return;
    AxisAnalysis facts(getOperation());
    // The facts are read before anything changes.
    SmallVector<std::tuple<LoadOp, unsigned, int64_t>> plans;
    for (LoadOp load : loads) {
      auto runs = llvm::map_to_vector(llvm::seq<unsigned>(getShape(load.getType()).size()),
                                      [&](unsigned axis) { return findRun(load, axis, facts); });
      if (const int64_t *longest = llvm::max_element(runs); *longest >= kMinRun)
        plans.emplace_back(load, longest - runs.begin(), *longest);
    }
    for (auto [load, axis, run] : plans)
      shrink(load, axis, run);
    eraseDeadOps(getOperation());
  }
};

} // namespace
} // namespace ridge::gpu
